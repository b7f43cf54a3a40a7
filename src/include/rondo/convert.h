/* Copies between arrays of different types. */
#ifndef RONDO_CONVERT_H
#define RONDO_CONVERT_H

#include <rondo/types.h>
#include <rondo/when.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Between any two of bool, the integers and the real floats, in any memory. Each element is rounded
 * once, to nearest even, and to the same bits on the host and on a GPU. Integers and float8 take
 * what is beyond their range as its nearer end, and integers take NaN as 0.
 *
 * `when` is rondo_now or rondo_on. A group does not hold the call back. */
rondo_status rondo_convert(const void *in, rondo_type in_type, void *out, rondo_type out_type,
                           size_t count, rondo_when when);

#ifdef __cplusplus
}
#endif

#endif
