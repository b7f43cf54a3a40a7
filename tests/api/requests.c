/* Many collectives are under way on one communicator, and persistent ones run in any order. */
#include "tests/support/pattern.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

#include <stdlib.h>

enum { CALLS = 2 * TRIAL_OPERATIONS, LONGEST_BLOCK = 300 << 10 };

static void describe(const struct run *run)
{
    char text[TRIAL_TEXT_BYTES];
    expect_context("%s", trial_describe(&run->trial, text));
}

/* Makes the calls. Messages match in the order started, so a persistent shift becomes a barrier. */
static struct run *open_runs(const struct rank *self, rondo_comm *comm, enum trial_mode mode)
{
    struct run *runs = calloc(CALLS, sizeof *runs);
    EXPECT(runs);
    for (size_t i = 0; i < CALLS; i++) {
        struct trial trial = random_trial(mode, i, self->rank, self->size, &host_memory);
        trial.mode = mode;
        trial.count = min_size(trial.count, LONGEST_BLOCK / trial_element_bytes(&trial));
        if (trial.operation == SHIFT && mode == PERSISTENT)
            trial.operation = BARRIER;
        run_open(&runs[i], &trial, comm, &host_memory);
        describe(&runs[i]);
        EXPECT_OK(run_call(&runs[i]));
    }
    return runs;
}

/* Each rank has its own order, and another each time. */
static void in_any_order(struct run *runs, void (*step)(struct run *run))
{
    static _Thread_local unsigned turn;
    unsigned state = CALLS * (MOST_RANKS * turn++ + (unsigned)runs->rank);
    size_t order[CALLS] = {0};
    for (size_t i = 0; i < CALLS; i++) {
        size_t place = draw(&state, i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    for (size_t i = 0; i < CALLS; i++) {
        describe(&runs[order[i]]);
        step(&runs[order[i]]);
    }
}

static void close_runs(struct run *runs)
{
    in_any_order(runs, run_close);
    free(runs);
}

static void wait_and_check(struct run *run)
{
    run_wait(run);
    run_check(run);
}

static void many_under_way(struct rank *self)
{
    struct run *runs = open_runs(self, self->comm, ASYNC);
    in_any_order(runs, wait_and_check);
    close_runs(runs);
}

static void started_in_any_order(struct rank *self)
{
    struct run *runs = open_runs(self, self->comm, PERSISTENT);
    struct trial between = {.operation = ALL_REDUCE, .type = RONDO_INT64, .count = 5000};
    for (int round = 0; round < 3; round++) {
        in_any_order(runs, run_refill);
        in_any_order(runs, run_start);
        run_described(&between, self->comm, &host_memory);
        in_any_order(runs, wait_and_check);
    }
    close_runs(runs);
}

static rondo_comm *duplicate(const struct rank *self)
{
    rondo_comm *comm;
    EXPECT_OK(rondo_comm_duplicate(self->comm, &comm, rondo_now()));
    return comm;
}

static void free_request(struct run *run)
{
    EXPECT_OK(rondo_request_free(&run->requests[0]));
    EXPECT(!run->requests[0]);
}

/* Freeing the communicator is what waits for them. */
static void freed_while_running(struct rank *self)
{
    rondo_comm *comm = duplicate(self);
    struct run *runs = open_runs(self, comm, PERSISTENT);
    in_any_order(runs, run_start);
    in_any_order(runs, free_request);
    EXPECT_OK(rondo_comm_free(&comm));
    in_any_order(runs, run_check);
    close_runs(runs);
}

static void expect_no_start(struct run *run)
{
    EXPECT_REFUSED(rondo_start(run->requests[0]), "freed");
}

static void outlives_communicator(struct rank *self)
{
    rondo_comm *comm = duplicate(self);
    struct run *runs = open_runs(self, comm, PERSISTENT);
    in_any_order(runs, run_start);
    EXPECT_OK(rondo_comm_free(&comm));
    in_any_order(runs, wait_and_check);
    in_any_order(runs, expect_no_start);
    close_runs(runs);
}

#define EACH_PATH "3 threads; 4 processes; 3 processes" UCX

static const struct test tests[] = {
    {"many different collectives are under way at once, and end in any order", many_under_way,
     EACH_PATH},
    {"persistent collectives start in a different order on each rank", started_in_any_order,
     EACH_PATH},
    {"a persistent collective that is freed while it runs still finishes", freed_while_running,
     EACH_PATH},
    {"a persistent collective that outlives its communicator finishes, and starts no more",
     outlives_communicator, EACH_PATH},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
