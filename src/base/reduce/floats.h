/* Loads and stores of floats. Narrow ones are float32 in between, and a store makes NaN canonical.
 *
 * The including file defines load_8, load_16, store_8 and store_16, which move unsigned integers of
 * that many bits to and from 32-bit lanes. With HAS_FLOAT16 it defines load_float16 and
 * round_to_float16 too.
 */
#ifndef RONDO_BASE_REDUCE_FLOATS_H
#define RONDO_BASE_REDUCE_FLOATS_H

#include "base/convert_narrow.h"
#include "base/reduce/vector.h"

enum { FLOAT32_MANTISSA = 23, FLOAT32_BIAS = 127, FLOAT32_INFINITY = 0x7f800000 };

static const struct narrow_format e4m3_format = NARROW_E4M3, e5m2_format = NARROW_E5M2;

/* The bits of a float32. */
INLINE int power_of_two(int exponent)
{
    return (FLOAT32_BIAS + exponent) << FLOAT32_MANTISSA;
}

INLINE int32_lanes is_nan32(vector value)
{
    return (int32_lanes)(value & INT32_MAX) > FLOAT32_INFINITY;
}

/* Rounds to nearest even. */
INLINE vector drop_bits(vector value, int bits)
{
    return (value + ((1U << (bits - 1)) - 1) + (value >> bits & 1)) >> bits;
}

/* This and the next are narrow_widen and narrow_round, on every lane. */
INLINE vector widen(vector narrow, const struct narrow_format *format)
{
    uint32_t sign = 1U << (format->bits - 1);
    int32_lanes magnitude = (int32_lanes)(narrow & (sign - 1));
    vector normal = (vector)((magnitude << (FLOAT32_MANTISSA - format->mantissa)) +
                             power_of_two(-format->bias));
    float32_lanes unit =
        (float32_lanes)broadcast(power_of_two(1 - format->bias - format->mantissa));
    vector subnormal = (vector)(__builtin_convertvector(magnitude, float32_lanes) * unit);

    vector wide = CHOOSE(magnitude < 1 << format->mantissa, subnormal, normal);
    wide |= (vector)(magnitude >= (int)format->first_special) & FLOAT32_INFINITY;
    return wide | (narrow & sign) << (32 - format->bits);
}

INLINE vector round_to(vector wide, const struct narrow_format *format)
{
    uint32_t sign = 1U << (format->bits - 1);
    int dropped = FLOAT32_MANTISSA - format->mantissa;
    vector magnitude = wide & INT32_MAX;
    vector normal = drop_bits(magnitude - (uint32_t)power_of_two(-format->bias), dropped);
    /* The last bit of `shifter` is worth the least subnormal, so the addition does the rounding. */
    vector shifter = broadcast(power_of_two(1 - format->bias + dropped));
    vector subnormal = (vector)((float32_lanes)magnitude + (float32_lanes)shifter) - shifter;

    vector narrow =
        CHOOSE((int32_lanes)magnitude < power_of_two(1 - format->bias), subnormal, normal);
    narrow =
        CHOOSE((int32_lanes)narrow > (int)format->overflow, broadcast(format->overflow), narrow);
    narrow |= wide >> (32 - format->bits) & sign;
    return CHOOSE(is_nan32(wide), broadcast(sign - 1), narrow);
}

INLINE vector load_e4m3(const void *from)
{
    return widen(load_8(from), &e4m3_format);
}

INLINE void store_e4m3(void *to, vector value)
{
    store_8(to, round_to(value, &e4m3_format));
}

INLINE vector load_e5m2(const void *from)
{
    return widen(load_8(from), &e5m2_format);
}

INLINE void store_e5m2(void *to, vector value)
{
    store_8(to, round_to(value, &e5m2_format));
}

#ifdef HAS_FLOAT16
INLINE void store_float16(void *to, vector value)
{
    round_to_float16(to, CHOOSE(is_nan32(value), broadcast(INT32_MAX), value));
}
#else
static const struct narrow_format float16_format = NARROW_FLOAT16;

INLINE vector load_float16(const void *from)
{
    return widen(load_16(from), &float16_format);
}

INLINE void store_float16(void *to, vector value)
{
    store_16(to, round_to(value, &float16_format));
}
#endif

INLINE vector load_bfloat16(const void *from)
{
    return load_16(from) << 16;
}

INLINE void store_bfloat16(void *to, vector value)
{
    store_16(to, CHOOSE(is_nan32(value), broadcast(INT16_MAX), drop_bits(value, 16)));
}

INLINE void store_float32(void *to, vector value)
{
    store_plain(to, CHOOSE(is_nan32(value), broadcast(INT32_MAX), value));
}

INLINE void store_float64(void *to, vector value)
{
    vector canonical = (vector)((uint64_lanes){0} + INT64_MAX);
    store_plain(to, CHOOSE((float64_lanes)value <= __builtin_inf(), value, canonical));
}

#endif
