/* One narrow float to and from float32, for the host and for GPUs that lack the instructions. */
#ifndef RONDO_BASE_CONVERT_NARROW_H
#define RONDO_BASE_CONVERT_NARROW_H

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define NARROW_INLINE __device__ __forceinline__
#else
#define NARROW_INLINE static inline __attribute__((always_inline))
#endif

struct narrow_format {
    int bits, mantissa, bias;
    uint32_t first_special; /* this magnitude and those above it are infinity or NaN */
    uint32_t overflow;      /* the magnitude that anything too large becomes */
};

/* Initialisers, since a kernel cannot read the host's constants. */
/* clang-format off */
#define NARROW_E4M3 {8, 3, 7, 0x7f, 0x7e}
#define NARROW_E5M2 {8, 2, 15, 0x7c, 0x7b}
#define NARROW_FLOAT16 {16, 10, 15, 0x7c00, 0x7c00}
/* clang-format on */

NARROW_INLINE uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

NARROW_INLINE float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

NARROW_INLINE uint32_t bits_of_power(int exponent)
{
    return (uint32_t)(127 + exponent) << 23;
}

NARROW_INLINE uint32_t shift_to_nearest_even(uint32_t bits, int dropped)
{
    return (bits + ((1U << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped;
}

NARROW_INLINE float narrow_widen(uint32_t narrow, struct narrow_format format)
{
    uint32_t sign = 1U << (format.bits - 1), magnitude = narrow & (sign - 1);
    uint32_t normal = (magnitude << (23 - format.mantissa)) + bits_of_power(-format.bias);
    float unit = float_of_bits(bits_of_power(1 - format.bias - format.mantissa));
    uint32_t subnormal = bits_of_float((float)magnitude * unit);
    uint32_t wide = magnitude >> format.mantissa ? normal : subnormal;
    wide |= magnitude >= format.first_special ? bits_of_power(128) : 0;
    return float_of_bits(wide | (narrow & sign) << (32 - format.bits));
}

NARROW_INLINE uint32_t narrow_round(float value, struct narrow_format format)
{
    uint32_t sign = 1U << (format.bits - 1), wide = bits_of_float(value);
    uint32_t magnitude = wide & INT32_MAX;
    int dropped = 23 - format.mantissa;
    uint32_t normal = shift_to_nearest_even(magnitude - bits_of_power(-format.bias), dropped);
    /* The last bit of `shifter` is worth the least subnormal, so the addition does the rounding. */
    uint32_t shifter = bits_of_power(1 - format.bias + dropped);
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + float_of_bits(shifter)) - shifter;
    uint32_t narrow = magnitude < bits_of_power(1 - format.bias) ? subnormal : normal;
    narrow = narrow > format.overflow ? format.overflow : narrow;
    return magnitude > bits_of_power(128) ? sign - 1 : narrow | (wide >> (32 - format.bits) & sign);
}

#endif
