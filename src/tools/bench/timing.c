/* Times an operation, alone and beside a computation. bench/method.h times the peers in the same
 * way. */
#include "tools/bench/timing.h"

#include "tools/bench/modes.h"

#include <stdlib.h>
#include <time.h>

enum {
    WARM_UP_RUNS = 2,
    PROBE_RUNS = 3,
    BATCHES = 7,
    BATCH_MICROSECONDS = 20000,
    MIN_RUNS = 2,
    MAX_CALLS = 100000,
    MAX_STREAM_CALLS = 200, /* well within what a stream queues without blocking the host */
    CALIBRATION_STEPS = 100000
};

/* What one run does. */
struct work {
    bool calls;
    long steps; /* of computation, between the start of the calls and the wait for them */
};

double clock_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* It counts steps and not time, so that a progress thread which takes its core makes it longer. */
static void compute(long steps)
{
    uint64_t state = 1;
    for (long i = 0; i < steps; i++) {
        state = state * state + 1;
        __asm__ volatile("" : "+r"(state)); /* or the compiler would drop the loop */
    }
}

/* Makes runs back to back, and gives the slowest rank's time for one. */
static bool run_batch(struct rank *self, struct work work, int runs, double *microseconds)
{
    if (!meet(self))
        return false;
    double start = clock_microseconds();
    for (int i = 0; i < runs; i++) {
        if (work.calls && !mode_start(self))
            return false;
        compute(work.steps);
        if (work.calls && !mode_finish(self))
            return false;
    }
    if (!mode_drain(self))
        return false;
    *microseconds = (clock_microseconds() - start) / runs;
    return take_maximum(self, microseconds);
}

static int runs_in_batch(const struct rank *self, double microseconds)
{
    int most_calls = self->options->mode == MODE_STREAM ? MAX_STREAM_CALLS : MAX_CALLS;
    int most = most_calls / operation_calls(self->options->operation, &self->trial);
    if (microseconds * most < BATCH_MICROSECONDS)
        return most;
    int runs = (int)(BATCH_MICROSECONDS / microseconds);
    return runs < MIN_RUNS ? MIN_RUNS : runs;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool median_time(struct rank *self, struct work work, double *median)
{
    double probe, times[BATCHES];
    if (!run_batch(self, work, WARM_UP_RUNS, &probe) || !run_batch(self, work, PROBE_RUNS, &probe))
        return false;
    int runs = runs_in_batch(self, probe);
    for (int i = 0; i < BATCHES; i++)
        if (!run_batch(self, work, runs, &times[i]))
            return false;
    qsort(times, BATCHES, sizeof *times, ascending);
    *median = times[BATCHES / 2];
    return true;
}

static bool measure_overlap(struct rank *self, struct times *times)
{
    double calibration;
    if (!median_time(self, (struct work){.steps = CALIBRATION_STEPS}, &calibration))
        return false;
    long steps = 1 + (long)(CALIBRATION_STEPS * times->call / calibration);
    return median_time(self, (struct work){.steps = steps}, &times->computation) &&
           median_time(self, (struct work){.calls = true, .steps = steps}, &times->together);
}

bool measure(struct rank *self, struct times *times)
{
    *times = (struct times){0};
    if (!median_time(self, (struct work){.calls = true}, &times->call) ||
        (self->options->overlap && !measure_overlap(self, times)))
        return false;
    int transfers = operation_transfers(self->options->operation, &self->trial);
    times->call /= transfers;
    times->computation /= transfers;
    times->together /= transfers;
    return true;
}
