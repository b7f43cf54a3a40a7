/* Differences that no message of the calls need show. The chaos test draws these too, and here the
 * words are checked. */
#include "base/clock.h"
#include "tests/device/cpu_device.h"
#include "tests/support/run.h"

enum { CULPRIT = 1 };

static rondo_status gather_ranks(const struct rank *self)
{
    int ranks[MOST_RANKS];
    return rondo_all_gather(&self->rank, ranks, 1, RONDO_INT32, self->comm, rondo_now());
}

static void skips(struct rank *self)
{
    EXPECT_OK(gather_ranks(self));
    rank_barrier(self);
    EXPECT_STATUS(self->rank == CULPRIT ? rondo_barrier(self->comm, rondo_now())
                                        : gather_ranks(self),
                  RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("call 2 on ring 0 differs");
    EXPECT_MESSAGE("called barrier");
    EXPECT_MESSAGE("called all_gather(1 x int32)");
}

static void algorithms_differ(struct rank *self)
{
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", self->rank == CULPRIT ? "tree" : "ring"));
    EXPECT_STATUS(gather_ranks(self), RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("RONDO_ALGORITHM");
    EXPECT_MESSAGE("tree");
}

/* The leaves of a reduction only send. They call one after another, each when its neighbours have
 * long compared what they had, and the root never does. */
static void all_finish_in_turn(struct rank *self)
{
    const int root = self->size - 1;
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "direct"));
    clock_sleep(0.25 * self->rank);
    rondo_status status = self->rank == root
                              ? RONDO_OK
                              : rondo_reduce(&root, NULL, 1, RONDO_INT32,
                                             self->rank == CULPRIT ? RONDO_MAX : RONDO_SUM, root,
                                             self->comm, rondo_now());
    EXPECT_STATUS(status ? status : await_failure(self->comm), RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("max");
}

static void stream_against_host(struct rank *self)
{
    struct memory memory = cpu_memory_open(self);
    struct trial trial = {.operation = BARRIER, .mode = ON_STREAM};
    run_trial(&trial, self->comm, &memory);
    rank_barrier(self);
    if (self->rank == CULPRIT) {
        EXPECT_OK(rondo_comm_set(self->comm, "timeout", "0.6"));
        EXPECT_STATUS(gather_ranks(self), RONDO_ERROR_TIMEOUT);
    } else {
        rondo_status status = rondo_barrier(self->comm, rondo_on(memory.stream));
        EXPECT_STATUS(status ? status : rondo_comm_sync(self->comm), RONDO_ERROR_TIMEOUT);
    }
    EXPECT_MESSAGE("all_gather, call 1 on ring 0");
    EXPECT_MESSAGE("it waits in barrier, call 2 on a stream");
    cpu_memory_close(&memory);
}

/* Rank 0 waits for a message from rank 1, which waits in a collective for the last rank. */
static void message_behind_collective(struct rank *self)
{
    const int last = self->size - 1;
    char byte;
    rondo_status status;
    if (self->rank == 0) {
        EXPECT_OK(rondo_comm_set(self->comm, "timeout", "0.5"));
        status = rondo_recv(&byte, 1, RONDO_BYTE, 1, 0, NULL, self->comm, rondo_now());
    } else {
        status = self->rank == last ? await_failure(self->comm) : gather_ranks(self);
    }
    EXPECT_STATUS(status, RONDO_ERROR_TIMEOUT);
    EXPECT_MESSAGE("that may lead to rank %d", last);
}

static const struct test tests[] = {
    {"a skipped call is a mismatch that shows both", skips,
     "3 unattached processes; 3 unattached threads" UCX},
    {"algorithms that differ are a mismatch that names the setting", algorithms_differ,
     "4 unattached processes; 4 unattached threads" UCX},
    {"calls that differ are found although they have finished", all_finish_in_turn,
     "4 unattached threads"},
    {"a call on a stream against one from the host shows both", stream_against_host,
     "2 processes; 2 processes" UCX},
    {"a timeout looks past a rank that waits in a collective", message_behind_collective,
     "4 unattached threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
