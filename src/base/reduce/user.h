/* Reductions with a function of the user's, and the pairing that they share with Rondo's own. */
#ifndef RONDO_BASE_REDUCE_USER_H
#define RONDO_BASE_REDUCE_USER_H

#include "base/operators.h"

/* Pairing level by level puts this many of `count` sources, two or more, on the left of the last
 * combination: the largest power of two below it. */
static inline int sources_on_left(int count)
{
    return 1 << (31 - __builtin_clz((unsigned)count - 1));
}

/* As reduce. */
rondo_status reduce_with_function(const struct op_info *op, rondo_type type, size_t element_bytes,
                                  void *out, const void *const *sources, int count, size_t bytes);

#endif
