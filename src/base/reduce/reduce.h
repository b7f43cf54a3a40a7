/* Reductions in host memory. The kernels get the same bits.
 *
 * Sources are combined in pairs, then those results in pairs, and so on; one that is left over
 * waits for the next level. Five give ((a b) (c d)) e. Floats narrower than 32 bits are combined in
 * 32 and rounded once, to nearest even, with float8 saturating at its largest finite value. Nothing
 * is fused or flushed to zero. A NaN that comes of two or more sources has all bits set but the
 * sign. MIN and MAX pass NaN on, and take -0 to be below +0. Integers wrap.
 */
#ifndef RONDO_BASE_REDUCE_REDUCE_H
#define RONDO_BASE_REDUCE_REDUCE_H

#include "base/operators.h"

/* `op` has passed op_check. `bytes` is a multiple of `element_bytes`, and there are two sources or
 * more. `out` may be any of them, and overlaps them in no other way. RONDO_AVERAGE divides the sum
 * by `divisor` unless that is 0, in the same width as the sum, and integers toward zero. It fails
 * only for want of memory, with an operator of the user's. */
rondo_status reduce(const struct op_info *op, rondo_type type, size_t element_bytes, void *out,
                    const void *const *sources, int count, size_t bytes, int divisor);

/* Each element times the scalar, rounded to the type as a reduction's result is. */
void reduce_scale(rondo_type type, void *out, const void *in, const void *scalar, size_t bytes);

#endif
