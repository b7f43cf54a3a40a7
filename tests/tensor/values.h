/* Inputs for conversions, and what each should become, worked out in long double. */
#ifndef RONDO_TESTS_TENSOR_VALUES_H
#define RONDO_TESTS_TENSOR_VALUES_H

#include "tests/support/numbers.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { FIRST_REAL = RONDO_BOOL, LAST_REAL = RONDO_FLOAT64, SAMPLES = 1 << 16 };

/* SAMPLES elements, for the caller to free. A type of up to 16 bits has all of its values there. A
 * wider one has its extremes, and seeded values at and beside the ties of every narrower type. */
unsigned char *samples_of(rondo_type type);

/* Fails the test at the first element of `out` that is not as expected, or not that of `wanted`. */
void expect_converted(rondo_type from, const void *in, rondo_type to, const void *out,
                      size_t count);
void expect_same(rondo_type from, const void *in, rondo_type to, const void *out,
                 const void *wanted, size_t count);

#ifdef __cplusplus
}
#endif

#endif
