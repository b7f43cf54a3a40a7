/* The types of the elements that Rondo moves. */
#ifndef RONDO_TYPES_H
#define RONDO_TYPES_H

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

#ifdef __cplusplus
}
#endif

#endif
