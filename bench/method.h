/* How the peers' programs time a call and print it, which is as src/tools/bench/timing.c does. */
#ifndef RONDO_BENCH_METHOD_H
#define RONDO_BENCH_METHOD_H

#include "bench/arguments.h"

#include <time.h>

enum {
    WARM_UP_CALLS = 2,
    PROBE_CALLS = 2,
    BATCHES = 7,
    BATCH_MICROSECONDS = 20000,
    MAX_CALLS = 100000,
    MAX_STREAM_CALLS = 200
};

static inline double clock_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Makes calls back to back, and gives every rank the slowest rank's time for one. */
typedef double batch_function(void *context, int calls);

static inline int calls_in_batch(batch_function *run_batch, void *context, int most_calls)
{
    run_batch(context, WARM_UP_CALLS);
    double fitting = BATCH_MICROSECONDS / run_batch(context, PROBE_CALLS);
    int calls = fitting > most_calls ? most_calls : (int)fitting;
    return calls < 1 ? 1 : calls;
}

static inline double median_of_batches(batch_function *run_batch, void *context, int calls)
{
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        times[i] = run_batch(context, calls);
    qsort(times, BATCHES, sizeof *times, ascending);
    return times[BATCHES / 2];
}

static inline double median_time(batch_function *run_batch, void *context, int most_calls)
{
    return median_of_batches(run_batch, context, calls_in_batch(run_batch, context, most_calls));
}

/* It stands above an operation's times. */
static inline void print_heading(const char *operation)
{
    puts(operation);
    fflush(stdout);
}

/* The first two columns of rondo-bench's table: bytes and microseconds. */
static inline void print_time(size_t count, double microseconds)
{
    printf("%12zu %12.3f\n", count * sizeof(float), microseconds);
    fflush(stdout);
}

#endif
