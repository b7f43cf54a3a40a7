/* What the tests of rondo_alloc share: buffers of known data, and what a process holds. */
#ifndef RONDO_TESTS_ALLOC_USAGE_H
#define RONDO_TESTS_ALLOC_USAGE_H

#include "tests/support/guarded.h"
#include "tests/support/ranks.h"

uint64_t *allocate_on_host(size_t bytes);

/* All-gathers new data from the one buffer to the other, and checks it. */
void gather_words(const struct rank *self, uint64_t *in, uint64_t *out, size_t bytes,
                  unsigned seed);

struct usage {
    int descriptors;
    size_t heap_bytes;     /* of memory, in this process's own heap */
    int windows;           /* on other processes' heaps */
    size_t borrowed_bytes; /* that are mapped in those */
};

struct usage usage_now(void);

#endif
