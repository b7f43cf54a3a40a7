/* Host buffers with guard bytes on both sides, and the pattern that goes in them. */
#ifndef RONDO_TESTS_SUPPORT_GUARDED_H
#define RONDO_TESTS_SUPPORT_GUARDED_H

#include <stddef.h>

struct guarded {
    unsigned char *data; /* NULL if there are no bytes */
    size_t bytes, offset;
};

/* The data starts `offset` bytes past a cache line, and holds the guards' value. */
struct guarded guarded_new(size_t bytes, size_t offset);

/* Fails the test if a guard has changed. */
void guarded_free(struct guarded *buffer);

void pattern_fill(void *buffer, size_t bytes, unsigned seed, int rank);
void pattern_expect(const void *buffer, size_t bytes, unsigned seed, int rank);

#endif
