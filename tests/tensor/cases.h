/* The cases that run alike on the host, on the CPU device and on a GPU. */
#ifndef RONDO_TESTS_TENSOR_CASES_H
#define RONDO_TESTS_TENSOR_CASES_H

#include <dlpack/dlpack.h>

#include "tests/support/memory.h"
#include "tests/support/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where a rank's cases run. */
struct place {
    const struct memory *memory;
    int device;
    void (*wait)(void *stream);
};

/* Every pair of types gives the host's bits in device memory, aligned and not. */
void convert_every_pair(const struct place *place);

/* Some pairs do between any two kinds of memory, now and in a stream. */
void convert_between_kinds(const struct place *place);

/* Every layout of tensor in every mode that the memory has, into given and allocated outputs. */
void gather_every_layout(const struct rank *self, const struct place *place, enum memory_kind kind);

#ifdef __cplusplus
}
#endif

#endif
