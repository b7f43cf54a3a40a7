/* Ranks whose calls differ get a mismatch that says how, and nothing is written out of bounds. */
#include "tests/support/run.h"

enum { CULPRIT = 1 };

static const size_t counts[] = {16, 100000};

static rondo_comm *open_ring(const struct rank *self)
{
    rondo_comm *ring;
    EXPECT_OK(rondo_ring_create(self->comm, RONDO_NO_RING, NULL, 0, &ring, rondo_now()));
    rank_barrier(self);
    return ring;
}

/* A rank that needed nothing from the culprit may finish, but only with the right result. It then
 * hears with no further call. */
static void expect_mismatch(const struct rank *self, struct run *run)
{
    rondo_status status = run_call(run);
    if (status == RONDO_OK && self->rank != CULPRIT)
        run_check(run);
    EXPECT_STATUS(status ? status : await_failure(run->comm), RONDO_ERROR_MISMATCH);
}

/* After the barrier no rank is left that could still write past a buffer. */
static void close_ring(const struct rank *self, struct run *run)
{
    rank_barrier(self);
    run_check_guards(run);
    run_close(run);
    EXPECT_OK(rondo_comm_free(&run->comm));
}

static void expect_trials_to_clash(const struct rank *self, struct trial usual, struct trial odd,
                                   const char *usual_words, const char *odd_words)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        char text[TRIAL_TEXT_BYTES];
        struct trial *mine = self->rank == CULPRIT ? &odd : &usual;
        mine->count = counts[i];
        mine->type = RONDO_FLOAT32;
        expect_context("%s against %s: %s", usual_words, odd_words, trial_describe(mine, text));
        struct run run;
        run_open(&run, mine, open_ring(self), &host_memory);
        expect_mismatch(self, &run);
        EXPECT_MESSAGE("%s", usual_words);
        EXPECT_MESSAGE("%s", odd_words);
        close_ring(self, &run);
    }
}

static void operators_differ(struct rank *self)
{
    for (enum trial_operation operation = REDUCE; operation <= EXCLUSIVE_SCAN; operation++)
        expect_trials_to_clash(self, (struct trial){.operation = operation, .op = RONDO_SUM},
                               (struct trial){.operation = operation, .op = RONDO_MAX}, "sum",
                               "max");
    expect_trials_to_clash(self, (struct trial){.operation = ALL_REDUCE, .op = RONDO_SUM},
                           (struct trial){.operation = ALL_REDUCE, .op = USER_ORDERED}, "sum",
                           "user's");
}

/* Which of two calls that differ shows first is not fixed, so only one root is sure to be named. */
static void roots_differ(struct rank *self)
{
    for (enum trial_operation operation = GATHER; operation <= REDUCE; operation++)
        expect_trials_to_clash(self, (struct trial){.operation = operation, .root = 0},
                               (struct trial){.operation = operation, .root = CULPRIT}, "root",
                               shapes[operation].name);
}

static void operations_differ(struct rank *self)
{
    static const enum trial_operation pairs[][2] = {{ALL_REDUCE, ALL_GATHER},
                                                    {ALL_TO_ALL, REDUCE_SCATTER},
                                                    {SCAN, ALL_REDUCE},
                                                    {ALL_REDUCE, BARRIER}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        expect_trials_to_clash(self, (struct trial){.operation = pairs[i][0]},
                               (struct trial){.operation = pairs[i][1]}, shapes[pairs[i][0]].name,
                               shapes[pairs[i][1]].name);
}

static void settings_differ(struct rank *self)
{
    expect_trials_to_clash(self, (struct trial){.operation = ALL_REDUCE},
                           (struct trial){.operation = ALL_REDUCE, .reproducible = true},
                           "all_reduce", "reproducible");
}

/* The culprit has one element too few in the block that it shares with rank 0, or none. */
static void expect_counts_to_clash(const struct rank *self, struct trial trial, bool none)
{
    while (trial_count(&trial, 0, CULPRIT) != trial.count ||
           trial_count(&trial, CULPRIT, 0) != trial.count)
        trial.seed++;
    char text[TRIAL_TEXT_BYTES];
    expect_context("%s: %s", none ? "none" : "one too few", trial_describe(&trial, text));
    struct run run;
    run_open(&run, &trial, open_ring(self), &host_memory);
    if (self->rank == CULPRIT) {
        bool input = trial.operation == GATHER_V || trial.operation == REDUCE_SCATTER_V;
        struct side *side = &run.sides[input ? FOR_INPUT : FOR_OUTPUT];
        side->counts[0] = none ? 0 : trial.count - 1;
        if (side->blocks == 1)
            side->extent = side->counts[0];
    }
    expect_mismatch(self, &run);
    EXPECT_MESSAGE("%s", shapes[trial.operation].name);
    close_ring(self, &run);
}

static void uneven_counts_differ(struct rank *self)
{
    for (enum trial_operation operation = ALL_GATHER_V; operation < SHIFT; operation++) {
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            struct trial trial = {
                .operation = operation, .type = RONDO_INT32, .count = counts[i], .scattered = true};
            expect_counts_to_clash(self, trial, false);
            expect_counts_to_clash(self, trial, true);
        }
    }
}

#define EACH_PATH "3 threads; 3 processes; 2 processes" UCX

static const struct test tests[] = {
    {"an operator that differs is a mismatch", operators_differ, EACH_PATH},
    {"a root that differs is a mismatch", roots_differ, EACH_PATH},
    {"an operation that differs is a mismatch", operations_differ, EACH_PATH},
    {"a reproducible setting that differs is a mismatch that names it", settings_differ, EACH_PATH},
    {"one count that differs in an uneven call is a mismatch", uneven_counts_differ, EACH_PATH},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
