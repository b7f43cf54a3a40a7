/* The second node's link is cut, with no reset sent. failures.sh runs these on two nodes. */
#include "base/clock.h"
#include "tests/api/gather.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Off the bridge it keeps its carrier, so neither side's kernel learns anything. */
static void set_link(const char *state)
{
    char command[128];
    snprintf(command, sizeof command,
             "nsenter --net=\"$CLUSTER_DIR/proc/1/ns/net\" ip link set node2 %s", state);
    EXPECT(system(command) == 0); // NOLINT(cert-env33-c): the words are this file's own
}

static void cut(const struct rank *self)
{
    rank_barrier(self);
    if (self->rank == 0)
        set_link("nomaster");
    rank_barrier(self);
}

static void *mend_later(void *unused)
{
    clock_sleep(3);
    set_link("master br0");
    return unused;
}

/* Ranks 0 and 2 have a UCX connection by then. The others make theirs during the cut. */
static void short_cut(struct rank *self)
{
    pthread_t mender;
    char byte = 0;
    if (self->rank == 0)
        EXPECT_OK(rondo_send(&byte, 1, RONDO_BYTE, 2, 0, self->comm, rondo_now()));
    if (self->rank == 2)
        EXPECT_OK(rondo_recv(&byte, 1, RONDO_BYTE, 0, 0, NULL, self->comm, rondo_now()));
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "direct"));
    cut(self);
    double began = clock_now();
    rank_barrier(self);
    if (self->rank == 0)
        EXPECT(pthread_create(&mender, NULL, mend_later, NULL) == 0);
    EXPECT_OK(gather_bytes(self->comm, MIB, 1));
    EXPECT(clock_now() - began >= 3);
    EXPECT_OK(gather_bytes(self->comm, 8, 2));
    if (self->rank == 0)
        pthread_join(mender, NULL);
}

/* Each side blames the other, and can leave while the link is still cut. */
static void long_cut(struct rank *self)
{
    bool has_deadline = job_says("deadline");
    int other_node = self->rank < self->size / 2 ? 2 : 1;
    if (!job_says("unconnected"))
        EXPECT_OK(gather_bytes(self->comm, MIB, 1));
    EXPECT_OK(rondo_comm_set(self->comm, "timeout", has_deadline ? "0.5" : "0"));
    cut(self);
    double began = clock_now();
    EXPECT_STATUS(gather_bytes(self->comm, MIB, 2),
                  has_deadline ? RONDO_ERROR_TIMEOUT : RONDO_ERROR_PEER_LOST);
    printf("after %.1f s: %s\n", clock_now() - began, rondo_last_error());
    EXPECT_MESSAGE("node%d", other_node);
    rank_leave(self);
    printf("finalized after %.1f s\n", clock_now() - began);
    rank_barrier(self);
    if (self->rank == 0)
        set_link("master br0");
}

static const struct test tests[] = {
    {"short", short_cut, "4 processes"},
    {"long", long_cut,
     "4 processes deadline; 4 processes deadline unconnected;"
     "4 processes patient; 4 processes patient unconnected"},
};

int main(int argc, char **argv)
{
    return ranks_main(argc, argv, &(struct suite){tests, COUNT_OF(tests), .time_limit = 300});
}
