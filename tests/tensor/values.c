/* The reference for conversions. A long double holds every value of every type exactly. */
#include "tests/tensor/values.h"

#include "tests/support/expect.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds any 64-bit integer");

static uint64_t ones(int count)
{
    return (unsigned)count < 64 ? (UINT64_C(1) << (unsigned)count) - 1 : UINT64_MAX;
}

static int width_of(rondo_type type)
{
    return 8 * (int)formats[type].bytes;
}

static int bias_of(rondo_type type)
{
    return (int)ones(formats[type].exponent_bits - 1);
}

/* E4M3 has no infinity, and one NaN. */
static uint64_t largest_finite(rondo_type type)
{
    if (type == RONDO_FLOAT8_E4M3)
        return 0x7e;
    return (ones(formats[type].exponent_bits) << formats[type].fraction_bits) - 1;
}

static long double magnitude_of(rondo_type type, uint64_t bits)
{
    int fraction_bits = formats[type].fraction_bits, exponent = (int)(bits >> fraction_bits);
    uint64_t fraction = bits & ones(fraction_bits);
    if (bits > largest_finite(type))
        return fraction ? NAN : INFINITY;
    return ldexpl(fraction + (exponent ? ones(fraction_bits) + 1 : 0),
                  (exponent ? exponent : 1) - bias_of(type) - fraction_bits);
}

static long double value_of(rondo_type type, uint64_t bits)
{
    int width = width_of(type);
    bool negative = bits >> (width - 1);
    switch (formats[type].family) {
    case LOGICAL:
        return bits != 0;
    case UNSIGNED:
        return bits;
    case SIGNED:
        return negative ? -(long double)(~bits & ones(width)) - 1 : bits;
    default:
        return (negative ? -1 : 1) * magnitude_of(type, bits & ones(width - 1));
    }
}

static uint64_t nearest_float(rondo_type type, long double value)
{
    int fraction_bits = formats[type].fraction_bits, least = 1 - bias_of(type);
    if (isnan(value))
        return ones(width_of(type) - 1);
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (width_of(type) - 1);
    uint64_t overflow = largest_finite(type) + (formats[type].bytes > 1);
    int exponent = value == 0 ? least : ilogbl(value);
    if (exponent > bias_of(type) + 1)
        return sign | overflow;
    exponent = exponent < least ? least : exponent;
    uint64_t steps = (uint64_t)rintl(ldexpl(fabsl(value), fraction_bits - exponent));
    uint64_t bits = ((uint64_t)(exponent - least) << fraction_bits) + steps;
    return sign | (bits > largest_finite(type) ? overflow : bits);
}

static uint64_t nearest_integer(rondo_type type, long double value)
{
    bool is_signed = formats[type].family == SIGNED;
    long double most = ones(width_of(type) - is_signed), least = is_signed ? -most - 1 : 0;
    value = isnan(value) ? 0 : value > most ? most : value < least ? least : rintl(value);
    return (value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) & ones(width_of(type));
}

static uint64_t nearest(rondo_type type, long double value)
{
    if (type == RONDO_BOOL)
        return value != 0;
    return formats[type].family == REAL ? nearest_float(type, value) : nearest_integer(type, value);
}

static uint64_t expected_bits(rondo_type from, uint64_t bits, rondo_type to)
{
    return from == to ? bits : nearest(to, value_of(from, bits));
}

static uint64_t element_bits(rondo_type type, const void *array, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + index * formats[type].bytes, formats[type].bytes);
    return bits;
}

/* Halfway from a value of some type to the next one. */
static long double seeded_tie(uint64_t seed)
{
    rondo_type type = RONDO_INT8 + (int)(seed % (LAST_REAL - RONDO_INT8 + 1));
    uint64_t bits = hash_mix(seed, 1) & ones(width_of(type));
    if (formats[type].family != REAL)
        return value_of(type, bits >> (seed >> 8) % (unsigned)width_of(type)) + 0.5L;
    return (value_of(type, bits) + value_of(type, (bits + 1) & ones(width_of(type)))) / 2;
}

/* A tie of that many bits, at any magnitude that an integer has. */
static long double seeded_integer_tie(uint64_t seed)
{
    static const int precisions[] = {3, 4, 8, 11, 24, 53};
    int bits = precisions[seed % COUNT_OF(precisions)];
    uint64_t odd = (hash_mix(seed, 1) & ones(bits)) | UINT64_C(1) << bits | 1;
    return ldexpl(odd, (int)((seed >> 8) % (unsigned)(64 - bits)));
}

static uint64_t wide_sample(rondo_type type, size_t index)
{
    enum { NEIGHBOURS = 3, POWERS = 2 * 66, EXTREMES = 6 };
    static const long double extremes[EXTREMES] = {0,   INFINITY,     NAN,
                                                   0.5, FLT_TRUE_MIN, 0x1.ffffffp127L};
    size_t number = index / NEIGHBOURS / 2;
    uint64_t seed = hash_mix((uint64_t)type, number);
    if (number >= POWERS + EXTREMES && number % 4 == 0)
        return hash_mix(seed, index);
    long double value = number < EXTREMES ? extremes[number]
                        : number < POWERS + EXTREMES
                            ? ldexpl(1, (int)(number - EXTREMES) / 2) - (number % 2 ? 0.5 : 0)
                        : number % 4 == 1 ? seeded_integer_tie(seed)
                                          : seeded_tie(seed);
    return nearest(type, index / NEIGHBOURS % 2 ? -value : value) + index % NEIGHBOURS - 1;
}

unsigned char *samples_of(rondo_type type)
{
    size_t bytes = formats[type].bytes;
    unsigned char *samples = malloc(SAMPLES * bytes);
    EXPECT(samples);
    for (size_t i = 0; i < SAMPLES; i++) {
        /* The odd factor gives neighbours different values in every byte. */
        uint64_t bits = bytes <= 2 ? i * 40503 + (bytes == 1 ? i / 256 : 0) : wide_sample(type, i);
        memcpy(samples + i * bytes, &bits, bytes);
    }
    return samples;
}

static void expect_element(rondo_type from, const void *in, rondo_type to, const void *out,
                           size_t index, uint64_t wanted)
{
    uint64_t given = element_bits(from, in, index), got = element_bits(to, out, index);
    if (got != wanted)
        FAIL("element %zu, the %s %#" PRIx64 " (%Lg), became the %s %#" PRIx64 ", not %#" PRIx64,
             index, formats[from].name, given, value_of(from, given), formats[to].name, got,
             wanted);
}

void expect_converted(rondo_type from, const void *in, rondo_type to, const void *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_element(from, in, to, out, i, expected_bits(from, element_bits(from, in, i), to));
}

void expect_same(rondo_type from, const void *in, rondo_type to, const void *out,
                 const void *wanted, size_t count)
{
    if (memcmp(out, wanted, count * formats[to].bytes) != 0)
        for (size_t i = 0; i < count; i++)
            expect_element(from, in, to, out, i, element_bits(to, wanted, i));
}
