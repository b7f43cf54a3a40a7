/* The types of the elements that Rondo moves, and the operators that reduce them. */
#ifndef RONDO_TYPES_H
#define RONDO_TYPES_H

#include <rondo/status.h>

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int rondo_type;

enum {
    RONDO_BYTE,
    RONDO_BOOL,
    RONDO_INT8,
    RONDO_INT16,
    RONDO_INT32,
    RONDO_INT64,
    RONDO_UINT8,
    RONDO_UINT16,
    RONDO_UINT32,
    RONDO_UINT64,
    RONDO_FLOAT8_E4M3,
    RONDO_FLOAT8_E5M2,
    RONDO_FLOAT16,
    RONDO_BFLOAT16,
    RONDO_FLOAT32,
    RONDO_FLOAT64,
    RONDO_COMPLEX64,
    RONDO_COMPLEX128
};

/* The bytes in one element, or 0 if there is no such type. */
size_t rondo_type_size(rondo_type type);

/* Its name in messages, such as "float32", or NULL if there is no such type. */
const char *rondo_type_name(rondo_type type);

/* Elements that only an operator of the user's can reduce. Ranks match them by their size. A
 * process can have 4,096 such types at once, and as many operators of its own. */
rondo_status rondo_type_create_opaque(size_t bytes, rondo_type *type);

/* It leaves -1, which is no type. */
rondo_status rondo_type_free(rondo_type *type);

typedef int rondo_op;

enum {
    RONDO_SUM,
    RONDO_PRODUCT,
    RONDO_MIN, /* this and the next pass NaN on */
    RONDO_MAX,
    RONDO_AVERAGE,
    RONDO_AND, /* these three are bitwise, and logical on RONDO_BOOL */
    RONDO_OR,
    RONDO_XOR
};

/* Its name in messages, such as "sum", or NULL if there is no such operator. */
const char *rondo_op_name(rondo_op op);

/* Sets right[i] to left[i] op right[i], in host memory. `left` comes from lower ranks, unless the
 * operator commutes. It must be associative, and must not call Rondo. */
typedef void rondo_op_function(const void *left, void *right, size_t count, rondo_type type,
                               void *context);

/* For host-ordered calls. */
rondo_status rondo_op_create(rondo_op_function *function, bool commutative, void *context,
                             rondo_op *op);

/* A sum in which this rank's input is first multiplied by a scalar of that type. One in device or
 * managed memory is read each time a call runs; any other is copied now. */
rondo_status rondo_op_create_scaled_sum(const void *scalar, rondo_type type, rondo_op *op);

/* It leaves -1, which is no operator. Calls that have been made keep their operator and type. */
rondo_status rondo_op_free(rondo_op *op);

#ifdef __cplusplus
}
#endif

#endif
