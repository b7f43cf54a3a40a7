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

/* The bytes of a buffer that fits every size. `count_of` is one of the two functions above. */
static inline size_t buffer_bytes(const struct work *work, struct call call,
                                  size_t (*count_of)(struct call))
{
    size_t largest = 1;
    for (int i = 0; i < work->size_count; i++) {
        call.count = work->counts[i];
        if (count_of(call) > largest)
            largest = count_of(call);
    }
    return largest * sizeof(float);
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
