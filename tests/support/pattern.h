/* The data that tests send, and their random choices. Kernels include this too. */
#ifndef RONDO_TESTS_SUPPORT_PATTERN_H
#define RONDO_TESTS_SUPPORT_PATTERN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

enum { GUARD_BYTES = 512, GUARD_VALUE = 0xa5 };

/* Word `index` of a rank's data. It depends on all three, so that data that is stale, shifted or
 * another rank's shows. */
ANYWHERE static inline uint64_t pattern_word(unsigned seed, int rank, size_t index)
{
    uint64_t word = (((uint64_t)seed << 40) + ((uint64_t)rank << 32) + index + 1);
    word *= 0x9e3779b97f4a7c15U;
    word = (word ^ (word >> 32)) * 0x9e3779b97f4a7c15U;
    return word ^ (word >> 32);
}

/* A number below `limit`. Ranks that start from the same state draw the same numbers. */
static inline size_t draw(unsigned *state, size_t limit)
{
    return pattern_word(++*state, 0, 0) % limit;
}

#endif
