/* Conversions and strided copies in host memory. Their results are the rule for every device.
 *
 * An element is rounded once, to nearest even. Beyond its range an integer or a float8 saturates,
 * and a wider float is infinite. NaN is 0 in an integer, and in a float has all bits set but the
 * sign. Anything but zero is true, and true is 1. Within one type the bits are copied. */
#ifndef RONDO_BASE_CONVERT_H
#define RONDO_BASE_CONVERT_H

#include "base/types.h"

#include <rondo/device.h>

static inline bool type_converts(rondo_type type)
{
    return type == RONDO_BOOL || type_is_integer(type) || type_is_real_float(type);
}

/* Both types convert, and the arrays are aligned for them. The arrays lie apart, or are the same
 * one with elements of one size. */
void convert_on_host(const rondo_device_conversion *conversion);

/* The arrays lie apart, with any alignment. */
void copy_strided_on_host(const rondo_device_strided *copy);

/* A strided copy in its fewest dimensions: runs of adjacent bytes, and steps in bytes between them.
 * The dimension that moves fastest comes first. */
struct strided_runs {
    char *to;
    const char *from;
    size_t count, bytes; /* of runs, and in each */
    int dimensions;
    struct {
        int64_t length, to_step, from_step;
    } axes[RONDO_DEVICE_DIMENSIONS];
};

struct strided_runs strided_runs_of(const rondo_device_strided *copy);

#endif
