/* The operators, each on two vectors. */
#ifndef RONDO_BASE_REDUCE_COMBINE_H
#define RONDO_BASE_REDUCE_COMBINE_H

#include "base/reduce/vector.h"

INLINE vector and_bits(vector a, vector b)
{
    return a & b;
}

INLINE vector or_bits(vector a, vector b)
{
    return a | b;
}

INLINE vector xor_bits(vector a, vector b)
{
    return a ^ b;
}

#define DEFINE_ARITHMETIC(type)                             \
    INLINE vector sum_##type(vector a, vector b)            \
    {                                                       \
        return (vector)((type##_lanes)a + (type##_lanes)b); \
    }                                                       \
    INLINE vector product_##type(vector a, vector b)        \
    {                                                       \
        return (vector)((type##_lanes)a * (type##_lanes)b); \
    }

#define DEFINE_INTEGER_ORDER(type)                              \
    INLINE vector min_##type(vector a, vector b)                \
    {                                                           \
        return CHOOSE((type##_lanes)a < (type##_lanes)b, a, b); \
    }                                                           \
    INLINE vector max_##type(vector a, vector b)                \
    {                                                           \
        return CHOOSE((type##_lanes)a > (type##_lanes)b, a, b); \
    }

/* Where neither is below the other, this is a | b: -0 if either zero is, and NaN if either is. */
#define DEFINE_FLOAT_ORDER(type)                                                             \
    INLINE vector min_##type(vector a, vector b)                                             \
    {                                                                                        \
        type##_lanes x = (type##_lanes)a, y = (type##_lanes)b;                               \
        return (a & ~(vector)(y < x)) | (b & ~(vector)(x < y));                              \
    }                                                                                        \
    INLINE vector max_##type(vector a, vector b)                                             \
    {                                                                                        \
        vector negated = min_##type((vector)(-(type##_lanes)a), (vector)(-(type##_lanes)b)); \
        return (vector)(-(type##_lanes)negated);                                             \
    }

/* (a + bi)(c + di) is (ac - bd) + (ad + bc)i. The even lanes hold the real parts. */
#define DEFINE_COMPLEX_PRODUCT(type, part, bits)                                              \
    INLINE part##_lanes swap_##type(part##_lanes value)                                       \
    {                                                                                         \
        part##_lanes swapped = value;                                                         \
        _Pragma("GCC unroll 16") for (int lane = 0; lane < VECTOR_BYTES * 8 / (bits); lane++) \
            swapped[lane] = value[lane ^ 1];                                                  \
        return swapped;                                                                       \
    }                                                                                         \
    INLINE vector product_##type(vector left, vector right)                                   \
    {                                                                                         \
        part##_lanes ac_bd = (part##_lanes)left * (part##_lanes)right;                        \
        part##_lanes ad_bc = (part##_lanes)left * swap_##type((part##_lanes)right);           \
        static const int##bits##_t even[] = {-1, 0, -1, 0, -1, 0, -1, 0,                      \
                                             -1, 0, -1, 0, -1, 0, -1, 0};                     \
        return choose(load_plain(even), (vector)(ac_bd - swap_##type(ac_bd)),                 \
                      (vector)(swap_##type(ad_bc) + ad_bc));                                  \
    }

/* Signed integers wrap to the same bits as unsigned ones. */
DEFINE_ARITHMETIC(uint8)
DEFINE_ARITHMETIC(uint16)
DEFINE_ARITHMETIC(uint32)
DEFINE_ARITHMETIC(uint64)
DEFINE_ARITHMETIC(float32)
DEFINE_ARITHMETIC(float64)
DEFINE_INTEGER_ORDER(int8)
DEFINE_INTEGER_ORDER(int16)
DEFINE_INTEGER_ORDER(int32)
DEFINE_INTEGER_ORDER(int64)
DEFINE_INTEGER_ORDER(uint8)
DEFINE_INTEGER_ORDER(uint16)
DEFINE_INTEGER_ORDER(uint32)
DEFINE_INTEGER_ORDER(uint64)
DEFINE_FLOAT_ORDER(float32)
DEFINE_FLOAT_ORDER(float64)
DEFINE_COMPLEX_PRODUCT(complex64, float32, 32)
DEFINE_COMPLEX_PRODUCT(complex128, float64, 64)

#endif
