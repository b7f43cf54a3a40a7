/* On CPU devices, a stream-ordered call that goes wrong ends with the cause, and its stream goes
 * on.
 */
#include "base/clock.h"
#include "tests/device/cpu_device.h"
#include "tests/support/run.h"

enum { CULPRIT = 1, COUNT = 5000 };

static struct trial gather_of(size_t count)
{
    return (struct trial){.operation = ALL_GATHER,
                          .type = RONDO_INT32,
                          .count = count,
                          .mode = ON_STREAM,
                          .kind = {DEVICE_MEMORY, DEVICE_MEMORY}};
}

/* A call that waits for the threads of its process may give the error itself. */
static rondo_status outcome(struct run *run)
{
    rondo_status status = run_call(run);
    return status ? status : rondo_comm_sync(run->comm);
}

/* One good call connects the ranks, so that it is a stream that waits in the next. */
static void open_gather(const struct rank *self, struct memory *memory, struct run *run,
                        size_t count)
{
    *memory = cpu_memory_open(self);
    struct trial good = gather_of(COUNT), trial = gather_of(count);
    run_trial(&good, self->comm, memory);
    run_open(run, &trial, self->comm, memory);
    rank_barrier(self);
}

static void close_gather(const struct rank *self, struct memory *memory, struct run *run,
                         rondo_status failure)
{
    EXPECT_STATUS(await_failure(self->comm), failure);
    EXPECT_STATUS(run_call(run), failure);
    cpu_stream_wait(memory->stream);
    rank_barrier(self);
    run_check_guards(run);
    run_close(run);
    cpu_memory_close(memory);
}

static void expect_both_counts_named(void)
{
    EXPECT_MESSAGE("all_gather(%d x int32)", COUNT);
    EXPECT_MESSAGE("all_gather(%d x int32)", COUNT - 1);
}

static void counts_differ(struct rank *self)
{
    struct memory memory;
    struct run run;
    open_gather(self, &memory, &run, COUNT - (self->rank == CULPRIT));
    EXPECT_STATUS(outcome(&run), RONDO_ERROR_MISMATCH);
    expect_both_counts_named();
    close_gather(self, &memory, &run, RONDO_ERROR_MISMATCH);
}

static void *capture(struct run *run)
{
    void *graph;
    size_t nodes;
    EXPECT_OK(cpu_table()->graph_begin(run->memory->stream));
    EXPECT_OK(run_call(run));
    EXPECT_OK(cpu_table()->graph_end(run->memory->stream, &graph, &nodes));
    return graph;
}

/* No host code of Rondo's runs at a replay, so only a task's checks can find this. */
static void graphs_differ(struct rank *self)
{
    struct memory memory;
    struct run runs[2];
    struct trial shorter = gather_of(COUNT - 1);
    open_gather(self, &memory, &runs[0], COUNT);
    run_open(&runs[1], &shorter, self->comm, &memory);
    void *graphs[2];
    graphs[0] = capture(&runs[0]);
    cpu_table()->graph_free(capture(&runs[0])); /* so that the other two use the same slots */
    graphs[1] = capture(&runs[1]);
    rank_barrier(self);
    EXPECT_OK(cpu_table()->graph_run(graphs[self->rank == CULPRIT], memory.stream));
    cpu_stream_wait(memory.stream);
    EXPECT_STATUS(rondo_comm_sync(self->comm), RONDO_ERROR_MISMATCH);
    expect_both_counts_named();
    for (int i = 0; i < 2; i++)
        cpu_table()->graph_free(graphs[i]);
    run_check_guards(&runs[1]);
    run_close(&runs[1]);
    close_gather(self, &memory, &runs[0], RONDO_ERROR_MISMATCH);
}

static void never_calls(struct rank *self)
{
    struct memory memory;
    struct run run;
    open_gather(self, &memory, &run, COUNT);
    EXPECT_OK(rondo_comm_set(self->comm, "timeout", "0.1"));
    if (self->rank != CULPRIT) {
        EXPECT_STATUS(outcome(&run), RONDO_ERROR_TIMEOUT);
        EXPECT_MESSAGE("rank %d", CULPRIT);
    }
    close_gather(self, &memory, &run, RONDO_ERROR_TIMEOUT);
}

static void aborted(struct rank *self)
{
    struct memory memory;
    struct run run;
    open_gather(self, &memory, &run, COUNT);
    if (self->rank == CULPRIT) {
        clock_sleep(0.02);
        EXPECT_OK(rondo_comm_abort(self->comm, "the loss is not a number"));
    } else {
        EXPECT_STATUS(outcome(&run), RONDO_ERROR_ABORTED);
        EXPECT_MESSAGE("the loss is not a number");
    }
    close_gather(self, &memory, &run, RONDO_ERROR_ABORTED);
}

static void killed(struct rank *self)
{
    struct memory memory;
    struct run run;
    open_gather(self, &memory, &run, COUNT);
    if (self->rank == CULPRIT) {
        clock_sleep(0.02);
        rank_die(self);
    }
    EXPECT_STATUS(outcome(&run), RONDO_ERROR_PEER_LOST);
    EXPECT_MESSAGE("rank %d", CULPRIT);
    EXPECT_MESSAGE("pid %d", rank_pid(CULPRIT));
    close_gather(self, &memory, &run, RONDO_ERROR_PEER_LOST);
}

static const struct test tests[] = {
    {"a count that differs is a mismatch", counts_differ, "3 processes; 2 processes" UCX},
    {"graphs that differ are a mismatch", graphs_differ, "2 threads; 2 threads" UCX},
    {"a rank that never calls is named in a timeout", never_calls, "2 processes; 2 processes" UCX},
    {"an abort ends a waiting call", aborted, "2 threads; 2 processes; 2 processes" UCX},
    {"a killed rank is named with its pid", killed,
     "3 processes keep-going; 2 processes keep-going" UCX},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
