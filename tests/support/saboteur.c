/* Jobs that each go wrong in one way, for verdicts.sh to see the harness fail them. */
#include "tests/support/guarded.h"
#include "tests/support/run.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void expects_too_much(struct rank *self)
{
    EXPECT(self->rank == 0);
}

static void vanishes(struct rank *self)
{
    if (self->rank == 1)
        _exit(0);
}

static void hangs(struct rank *self)
{
    (void)self;
    pause();
}

static void die_at_exit(void)
{
    raise(SIGKILL);
}

static void spoils_exit(struct rank *self)
{
    if (self->rank == 1 && job_says("keep-going"))
        rank_die(self);
    if (self->rank == 0 && !job_says("sound"))
        EXPECT(atexit(die_at_exit) == 0);
}

static void wants_other_words(struct rank *self)
{
    (void)self;
    EXPECT_REFUSED(rondo_comm_status(NULL), job_says("sound") ? "comm" : "com");
}

static void refuses_in_silence(struct rank *self)
{
    (void)self;
    EXPECT_REFUSED(rondo_comm_status(NULL), "comm");
    EXPECT_REFUSED(RONDO_ERROR_ARGUMENT, "comm");
}

static void spoils_run(struct rank *self)
{
    const struct trial trial = {
        .operation = ALL_REDUCE, .type = RONDO_BYTE, .op = RONDO_XOR, .count = 100};
    struct run run;
    run_open(&run, &trial, self->comm, &host_memory);
    if (!job_says("undone"))
        run_execute(&run);
    run.sides[FOR_INPUT].data[0] ^= job_says("input");
    run.sides[FOR_OUTPUT].data[trial.count - 1] ^= job_says("output");
    run.sides[FOR_OUTPUT].data[trial.count] ^= job_says("guard");
    run_check(&run);
    run_close(&run);
}

static void spoils_pattern(struct rank *self)
{
    enum { BYTES = 21 };
    struct guarded buffer = guarded_new(BYTES, 0);
    pattern_fill(buffer.data, BYTES, 1, self->rank);
    buffer.data[BYTES - 1] ^= job_says("tail");
    buffer.data[BYTES] ^= job_says("guard");
    pattern_expect(buffer.data, BYTES, 1 + job_says("stale"), self->rank);
    guarded_free(&buffer);
}

static const struct test tests[] = {
    {"expects", expects_too_much, "2 bare threads; 2 bare processes"},
    {"vanishes", vanishes, "2 bare processes"},
    {"hangs", hangs, "1 bare thread"},
    {"exit", spoils_exit,
     "2 bare processes; 2 bare processes keep-going; 2 bare processes keep-going sound"},
    {"words", wants_other_words, "1 bare thread; 1 bare thread sound"},
    {"silence", refuses_in_silence, "1 bare thread"},
    {"run", spoils_run,
     "2 threads undone; 2 threads input; 2 threads output; 2 threads guard; 2 threads sound"},
    {"pattern", spoils_pattern,
     "1 bare thread tail; 1 bare thread guard; 1 bare thread stale; 1 bare thread sound"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
