/* The survivors of a failure agree on a new communicator, however many more die meanwhile. */
#include "base/clock.h"
#include "base/util.h"
#include "tests/support/ranks.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* Gives a bit for each of the job's ranks in it, once it has seen that they are in order. */
static rondo_status find_members(const struct rank *self, rondo_comm *comm, unsigned *members)
{
    int ranks[MOST_RANKS];
    rondo_status status = rondo_all_gather(&self->rank, ranks, 1, RONDO_INT32, comm, rondo_now());
    *members = 0;
    for (int i = 0; i < rondo_size(comm) && !status; i++) {
        EXPECT(i == 0 || ranks[i] > ranks[i - 1]);
        *members |= 1U << ranks[i];
    }
    return status;
}

static unsigned everyone(const struct rank *self)
{
    return (1U << self->size) - 1;
}

static void after_death(struct rank *self)
{
    rondo_comm *rest;
    rondo_request *request = NULL;
    unsigned members;
    rank_barrier(self);
    if (self->rank == 0 || self->rank == 3)
        rank_die(self);
    EXPECT_STATUS(find_members(self, self->comm, &members), RONDO_ERROR_PEER_LOST);
    EXPECT_OK(rondo_comm_shrink(self->comm, NULL, 0, &rest,
                                self->rank % 2 ? rondo_async(&request) : rondo_now()));
    EXPECT_OK(rondo_wait(&request));
    EXPECT_OK(find_members(self, rest, &members));
    EXPECT(members == (everyone(self) & ~9U));
    EXPECT_OK(rondo_comm_free(&rest));
}

/* The blocks are large enough to be lent, so UCX's connections to the stopped rank are cut. */
static void after_stop(struct rank *self)
{
    static char blocks[4][MIB];
    const int stopped = 2;
    rondo_comm *rest;
    unsigned members;
    EXPECT_OK(find_members(self, self->comm, &members));
    EXPECT_OK(rondo_comm_set(self->comm, "timeout", "0.8"));
    rank_barrier(self);
    if (self->rank == stopped) {
        raise(SIGSTOP);
        EXPECT_STATUS(await_failure(self->comm), RONDO_ERROR_TIMEOUT);
        return;
    }
    EXPECT_STATUS(
        rondo_all_gather(blocks[self->rank], blocks, MIB, RONDO_BYTE, self->comm, rondo_now()),
        RONDO_ERROR_TIMEOUT);
    EXPECT_MESSAGE("pid %d) does not answer", rank_pid(stopped));
    EXPECT_OK(rondo_comm_set(self->comm, "timeout", "30"));
    EXPECT_OK(rondo_comm_shrink(self->comm, &stopped, 1, &rest, rondo_now()));
    EXPECT_OK(find_members(self, rest, &members));
    EXPECT(members == (everyone(self) & ~(1U << stopped)));
    EXPECT_OK(rondo_comm_free(&rest));
    if (self->rank == 0)
        rank_signal(stopped, SIGCONT);
}

static void excluded(struct rank *self)
{
    const int exclude[] = {2, 0};
    rondo_comm *rest;
    unsigned members;
    EXPECT_REFUSED(rondo_comm_shrink(self->comm, &self->rank, 1, &rest, rondo_now()), "exclude");
    EXPECT_REFUSED(rondo_comm_shrink(self->comm, &self->size, 1, &rest, rondo_now()), "exclude");
    EXPECT_REFUSED(rondo_comm_shrink(self->comm, NULL, 1, &rest, rondo_now()), "exclude");
    EXPECT_REFUSED(rondo_comm_shrink(NULL, NULL, 0, &rest, rondo_now()), "parent");
    if (self->rank != 0 && self->rank != 2) {
        EXPECT_OK(rondo_comm_shrink(self->comm, exclude, 2, &rest, rondo_now()));
        EXPECT_OK(find_members(self, rest, &members));
        EXPECT(members == (everyone(self) & ~5U));
        EXPECT_OK(rondo_comm_free(&rest));
    }
    EXPECT_OK(find_members(self, self->comm, &members));
    EXPECT(members == everyone(self));
}

static void lists_differ(struct rank *self)
{
    const int last = self->size - 1;
    rondo_comm *rest;
    if (self->rank == last)
        return;
    EXPECT_STATUS(rondo_comm_shrink(self->comm, &last, self->rank != 1, &rest, rondo_now()),
                  RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("exclude different ranks");
    EXPECT_OK(rondo_comm_free(&rest));
}

/* Rank 1 leaves out the rank that the others take for their chair, and so presides itself. */
static void chairs_differ(struct rank *self)
{
    const int first = 0;
    rondo_comm *rest;
    EXPECT_STATUS(rondo_comm_shrink(self->comm, &first, self->rank == 1, &rest, rondo_now()),
                  RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("exclude different ranks");
    EXPECT_OK(rondo_comm_free(&rest));
}

/* Among eight ranks, set-up does not connect rank 3 with the chair. */
static void freed_and_alive(struct rank *self)
{
    rondo_comm *rest;
    unsigned members;
    if (self->rank == 3)
        rank_leave(self);
    rank_barrier(self);
    if (self->comm) {
        EXPECT_OK(rondo_comm_shrink(self->comm, NULL, 0, &rest, rondo_now()));
        EXPECT_OK(find_members(self, rest, &members));
        EXPECT(members == (everyone(self) & ~(1U << 3)));
        EXPECT_OK(rondo_comm_free(&rest));
    }
    rank_barrier(self);
}

static uint64_t seed_of_job(void)
{
    const char *chosen = getenv("TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 10) : 1;
    for (const char *letter = job_words(); *letter; letter++)
        seed = hash_mix(seed, (uint64_t)*letter);
    return seed;
}

static void *die_soon(void *self)
{
    uint64_t draw = hash_mix(seed_of_job(), (uint64_t)((struct rank *)self)->rank);
    clock_sleep(1e-6 * (double)(draw % (200 << (draw >> 32) % 8)));
    rank_die(self);
    return NULL;
}

/* The first ranks, which preside in turn, and one more die at any moment of the recovery. */
static void deaths_meanwhile(struct rank *self)
{
    const unsigned doomed = 1U << 0 | 1U << 1 | 1U << 2 | 1U << 5;
    pthread_t killer;
    rank_barrier(self);
    if (doomed >> self->rank & 1)
        EXPECT(pthread_create(&killer, NULL, die_soon, self) == 0);
    rondo_comm *comm = self->comm, *rest;
    for (unsigned members = doomed; members & doomed; comm = rest) {
        EXPECT_OK(rondo_comm_shrink(comm, NULL, 0, &rest, rondo_now()));
        rondo_status status = find_members(self, rest, &members);
        EXPECT(status == RONDO_OK || status == RONDO_ERROR_PEER_LOST);
        EXPECT(status || (members | doomed) == everyone(self));
        members = status ? doomed : members;
        if (comm != self->comm)
            EXPECT_OK(rondo_comm_free(&comm));
    }
    EXPECT_OK(rondo_comm_free(&comm));
}

static const struct test tests[] = {
    {"the survivors get a communicator, in order", after_death,
     "5 processes keep-going; 5 processes keep-going" UCX},
    {"so they do without a stopped rank, after its timeout", after_stop,
     "4 processes; 4 processes" UCX " UCX_TLS=tcp"},
    {"the listed ranks are left out, and the parent goes on", excluded, "5 threads; 4 processes"},
    {"lists that differ are a mismatch", lists_differ, "4 threads"},
    {"so they are where the ranks take different chairs", chairs_differ, "3 threads"},
    {"a rank that has freed the parent is left out", freed_and_alive,
     "8 processes RONDO_NODE_SIZE=1"},
    {"ranks may die during a shrink", deaths_meanwhile,
     "7 processes keep-going; 7 processes keep-going again; 7 processes keep-going" UCX},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
