/* What the peers' programs share, in C and in CUDA: their arguments, and the way that
 * they time a call, which is that of src/tools/bench/timing.c. */
#ifndef RONDO_BENCH_METHOD_H
#define RONDO_BENCH_METHOD_H

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WARM_UP_CALLS = 2,
    PROBE_CALLS = 3,
    BATCHES = 7,
    BATCH_MICROSECONDS = 20000,
    MIN_CALLS = 2,
    MAX_CALLS = 100000,
    MAX_STREAM_CALLS = 200
};

enum { MAX_SIZES = 256, MAX_BYTES = 1 << 30, EXIT_USAGE = 2 };

/* Each is what rondo-bench means by that name. */
enum operation {
    ALL_GATHER,
    ALL_REDUCE,
    BROADCAST,
    REDUCE,
    REDUCE_SCATTER,
    ALL_TO_ALL,
    BARRIER,
    SEND_RECV,
    PING_PONG,
    BANDWIDTH,
    OPERATIONS
};

static const char *const operation_names[OPERATIONS] = {
    "all_gather", "all_reduce", "broadcast", "reduce",    "reduce_scatter",
    "all_to_all", "barrier",    "send_recv", "ping_pong", "bandwidth"};

struct work {
    enum operation operation;
    size_t counts[MAX_SIZES]; /* floats in one block or message */
    int size_count;
};

/* Reads one size, such as 32K, and moves `text` past it. Gives 0 for a bad one. */
static inline size_t read_size(char **text)
{
    static const char units[] = "KMG";
    size_t number = strtoul(*text, text, 10);
    const char *unit = **text ? strchr(units, toupper((unsigned char)**text)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    *text += unit != NULL;
    return number > (size_t)MAX_BYTES >> shift ? 0 : number << shift;
}

static inline bool parse_operation(struct work *work, const char *name)
{
    for (int i = 0; i < OPERATIONS; i++)
        if (strcmp(name, operation_names[i]) == 0) {
            work->operation = (enum operation)i;
            return true;
        }
    fprintf(stderr, "there is no operation '%s'; choose from", name);
    for (int i = 0; i < OPERATIONS; i++)
        fprintf(stderr, " %s", operation_names[i]);
    fputc('\n', stderr);
    return false;
}

/* Gives false once it has printed what is wrong. A barrier ignores the sizes, and has one of 0. */
static inline bool parse_work(struct work *work, const char *operation, char *sizes)
{
    memset(work, 0, sizeof *work);
    if (!parse_operation(work, operation))
        return false;
    if (work->operation == BARRIER) {
        work->size_count = 1;
        return true;
    }
    char *next = sizes;
    do {
        size_t bytes = read_size(&next);
        if (!bytes || bytes % sizeof(float) || (*next && *next != ',') ||
            work->size_count == MAX_SIZES) {
            fprintf(stderr, "'%s' is not a list, such as 8,1K,1M, of multiples of 4 up to 1G\n",
                    sizes);
            return false;
        }
        work->counts[work->size_count++] = bytes / sizeof(float);
    } while (*next++);
    return true;
}

/* Says whether the last argument is --graph, and if so takes it away. */
static inline bool take_graph_option(int *argc, char **argv)
{
    bool given = *argc > 1 && strcmp(argv[*argc - 1], "--graph") == 0;
    *argc -= given;
    return given;
}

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
    return calls < MIN_CALLS ? MIN_CALLS : calls;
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

/* The first two columns of rondo-bench's table: bytes and microseconds. */
static inline void print_time(size_t count, double microseconds)
{
    printf("%12zu %12.2f\n", count * sizeof(float), microseconds);
    fflush(stdout);
}

#endif
