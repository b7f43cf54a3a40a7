/* Vectors of VECTOR_BYTES, in the extension that GCC and Clang share. The including file defines
 * that, and TARGET as the attribute that allows its instructions. */
#ifndef RONDO_BASE_REDUCE_VECTOR_H
#define RONDO_BASE_REDUCE_VECTOR_H

#include <stdint.h>

#define INLINE static inline TARGET
#define VECTOR_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(int8_t) int8_lanes;
typedef VECTOR_OF(int16_t) int16_lanes;
typedef VECTOR_OF(int32_t) int32_lanes;
typedef VECTOR_OF(int64_t) int64_lanes;
typedef VECTOR_OF(uint8_t) uint8_lanes;
typedef VECTOR_OF(uint16_t) uint16_lanes;
typedef VECTOR_OF(uint32_t) uint32_lanes;
typedef VECTOR_OF(uint64_t) uint64_lanes;
typedef VECTOR_OF(float) float32_lanes;
typedef VECTOR_OF(double) float64_lanes;

/* What functions pass around. A cast to other lanes keeps the bits. */
typedef uint32_lanes vector;
typedef vector unaligned_vector __attribute__((aligned(1), may_alias));

INLINE vector load_plain(const void *from)
{
    return *(const unaligned_vector *)from;
}

INLINE void store_plain(void *to, vector value)
{
    *(unaligned_vector *)to = value;
}

INLINE vector broadcast(uint32_t value)
{
    return (vector){0} + value;
}

/* `mask` is the result of a comparison, in lanes of any width. */
#define CHOOSE(mask, yes, no) choose((vector)(mask), yes, no)

INLINE vector choose(vector mask, vector yes, vector no)
{
    return (mask & yes) | (~mask & no);
}

#endif
