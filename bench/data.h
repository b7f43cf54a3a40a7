/* The sizes of the peers' buffers, their inputs, and what their outputs must then hold. */
#ifndef RONDO_BENCH_PEER_DATA_H
#define RONDO_BENCH_PEER_DATA_H

#include "bench/method.h"

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

enum { MAX_WINDOW = 64, WINDOW_BYTES = 64 << 20, ROOT = 0 };

/* A float made of this byte is a NaN, which equals no expected value. */
enum { POISON = 0xff };

/* What --rewrite writes, and the steps of --rotate, as in src/tools/bench/between.c. */
enum { FILLER = 0x3c, STEP_ALIGNMENT = 128 };

/* One rank's call at one size. */
struct call {
    enum operation operation;
    int rank, ranks;
    size_t count;
};

/* The messages that `bandwidth` has under way, as in src/tools/bench/trial.c. */
static inline int window_for(size_t count)
{
    size_t fitting = WINDOW_BYTES / (count * sizeof(float));
    if (fitting > MAX_WINDOW)
        return MAX_WINDOW;
    return fitting < 2 ? 2 : (int)fitting;
}

static inline size_t input_count(struct call call)
{
    if (call.operation == BANDWIDTH)
        return call.rank == 0 ? call.count * window_for(call.count) : 0;
    if (call.operation == BROADCAST && call.rank != ROOT)
        return 0;
    bool has_blocks = call.operation == REDUCE_SCATTER || call.operation == ALL_TO_ALL;
    return has_blocks ? call.count * call.ranks : call.count;
}

static inline size_t output_count(struct call call)
{
    switch (call.operation) {
    case ALL_GATHER:
    case ALL_TO_ALL:
        return call.count * call.ranks;
    case REDUCE:
        return call.rank == ROOT ? call.count : 0;
    case PING_PONG:
        return call.rank < 2 ? call.count : 0;
    case BANDWIDTH:
        return call.rank == 1 ? call.count * window_for(call.count) : 0;
    default:
        return call.count;
    }
}

/* The bytes of a buffer that fits every call. `count_of` is one of the two functions above. */
static inline size_t buffer_bytes(const struct work *work, struct call call,
                                  size_t (*count_of)(struct call))
{
    size_t largest = 1;
    for (int listed = 0; listed < work->operation_count; listed++) {
        call.operation = work->operations[listed];
        for (int i = 0; i < sizes_of(work, call.operation); i++) {
            call.count = count_at(work, call.operation, i);
            if (count_of(call) > largest)
                largest = count_of(call);
        }
    }
    return largest * sizeof(float) + work->rotate;
}

/* Where the calls have got to in a buffer of `room` bytes. */
struct rotation {
    char *base;
    size_t room, offset, step;
};

/* Gives the next place for that many floats. */
static inline float *rotate(struct rotation *rotation, size_t count)
{
    rotation->offset += rotation->step;
    rotation->step = (count * sizeof(float) + STEP_ALIGNMENT - 1) / STEP_ALIGNMENT * STEP_ALIGNMENT;
    if (rotation->offset + rotation->step > rotation->room)
        rotation->offset = 0;
    return (float *)(rotation->base + rotation->offset);
}

/* If so, the timed calls leave nothing to check, and one more call is made for that. */
static inline bool spoils_input(const struct work *work)
{
    return work->rotate || work->rewrite;
}

/* Small whole numbers, so that a sum is exact in any order. */
static inline HOST_AND_DEVICE float input_value(int rank, size_t count, size_t index)
{
    return (float)(rank + 1 + (count + index) % 251);
}

static inline HOST_AND_DEVICE float sum_of_inputs(struct call call, size_t index)
{
    float sum = 0;
    for (int rank = 0; rank < call.ranks; rank++)
        sum += input_value(rank, call.count, index);
    return sum;
}

static inline HOST_AND_DEVICE float expected_value(struct call call, size_t index)
{
    size_t count = call.count, own_block = call.rank * count;
    switch (call.operation) {
    case ALL_GATHER:
        return input_value((int)(index / count), count, index % count);
    case ALL_TO_ALL:
        return input_value((int)(index / count), count, own_block + index % count);
    case BROADCAST:
        return input_value(ROOT, count, index);
    case SEND_RECV:
        return input_value((call.rank + call.ranks - 1) % call.ranks, count, index);
    case PING_PONG:
    case BANDWIDTH:
        return input_value(1 - call.rank, count, index);
    case REDUCE_SCATTER:
        return sum_of_inputs(call, own_block + index);
    default:
        return sum_of_inputs(call, index);
    }
}

#endif
