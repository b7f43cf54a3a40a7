/* What the peers' programs share, in C and in CUDA: their arguments, their data, and the way that
 * they time a call, which is that of src/tools/bench/rank.c. */
#ifndef RONDO_BENCH_METHOD_H
#define RONDO_BENCH_METHOD_H

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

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

/* A float made of this byte is a NaN, which equals no expected value. */
enum { POISON = 0xff };

enum operation { ALL_GATHER, ALL_REDUCE };

struct work {
    enum operation operation;
    size_t counts[MAX_SIZES]; /* floats in one rank's contribution */
    size_t largest_count;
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

/* Gives false once it has printed what is wrong. */
static inline bool parse_work(struct work *work, const char *operation, char *sizes)
{
    memset(work, 0, sizeof *work);
    work->operation = strcmp(operation, "all_reduce") == 0 ? ALL_REDUCE : ALL_GATHER;
    if (work->operation == ALL_GATHER && strcmp(operation, "all_gather") != 0) {
        fprintf(stderr, "the operation is all_gather or all_reduce, not '%s'\n", operation);
        return false;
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
        size_t count = bytes / sizeof(float);
        work->counts[work->size_count++] = count;
        if (count > work->largest_count)
            work->largest_count = count;
    } while (*next++);
    return true;
}

static inline size_t output_count(enum operation operation, int ranks, size_t count)
{
    return operation == ALL_GATHER ? count * ranks : count;
}

/* Small whole numbers, so that a sum is exact in any order. */
static inline HOST_AND_DEVICE float input_value(int rank, size_t count, size_t index)
{
    return (float)(rank + 1 + (count + index) % 251);
}

static inline HOST_AND_DEVICE float expected_value(enum operation operation, int ranks,
                                                   size_t count, size_t index)
{
    if (operation == ALL_GATHER)
        return input_value((int)(index / count), count, index % count);
    float sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += input_value(rank, count, index);
    return sum;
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

/* `run_batch` makes calls back to back, and gives every rank the slowest rank's time for one. */
static inline double median_time(double (*run_batch)(void *context, int calls), void *context,
                                 int most_calls)
{
    run_batch(context, WARM_UP_CALLS);
    double fitting = BATCH_MICROSECONDS / run_batch(context, PROBE_CALLS);
    int calls = fitting > most_calls ? most_calls : (int)fitting;
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        times[i] = run_batch(context, calls < MIN_CALLS ? MIN_CALLS : calls);
    qsort(times, BATCHES, sizeof *times, ascending);
    return times[BATCHES / 2];
}

/* The first two columns of rondo-bench's table: bytes and microseconds. */
static inline void print_time(size_t count, double microseconds)
{
    printf("%12zu %12.2f\n", count * sizeof(float), microseconds);
    fflush(stdout);
}

#endif
