/* The inner loops of reductions, and the choice of an instruction set for them. */
#ifndef RONDO_BASE_REDUCE_KERNELS_H
#define RONDO_BASE_REDUCE_KERNELS_H

#include <rondo/types.h>

enum { FOLD_SOURCES = 16, MOST_VECTOR_BYTES = 64 };

/* Combines from 1 to FOLD_SOURCES sources in registers, starting `offset` bytes into each. `bytes`
 * is a source's, and fills whole vectors. A partial result keeps narrow floats as float32. */
typedef void fold_function(void *out, const void *const *sources, int count, size_t offset,
                           size_t bytes, bool partial);

/* Turns whole vectors of a partial result into elements, in place. A divisor of 0 is none. */
typedef void finish_function(void *tile, size_t partial_bytes, int divisor);

struct type_kernels {
    fold_function *fold[RONDO_XOR + 1]; /* an average uses the sum's */
    finish_function *finish;            /* of floats */
};

struct kernels {
    size_t vector_bytes;
    struct type_kernels of[RONDO_COMPLEX128 + 1];
};

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512;

/* The fastest that this machine can run, unless some were forced. */
const struct kernels *kernels_current(void);

enum instruction_set { SET_PORTABLE, SET_AVX2, SET_AVX512, INSTRUCTION_SETS };

/* For tests. False, and nothing changes, if this machine lacks that set. */
bool kernels_force(enum instruction_set set);

#endif
