/* The few operations on memory that let one test run on the host and on a GPU. */
#ifndef RONDO_TESTS_SUPPORT_MEMORY_H
#define RONDO_TESTS_SUPPORT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum memory_kind {
    PAGEABLE_MEMORY,
    DEVICE_MEMORY,
    PINNED_MEMORY,
    MANAGED_MEMORY,
    POOL_MEMORY,
    MEMORY_KINDS
};

extern const char *const memory_names[MEMORY_KINDS];

enum purpose { FOR_INPUT, FOR_OUTPUT, FOR_SCALAR, PURPOSES };

/* A table may have only one buffer of each kind for each purpose, of up to this many bytes. */
enum { LARGEST_BUFFER = 12 << 20 };

struct memory {
    unsigned char *(*take)(const struct memory *memory, enum memory_kind kind, enum purpose purpose,
                           size_t bytes);
    void (*give_back)(unsigned char *buffer);

    /* From any kind to any kind, and done on return. */
    void (*copy)(const struct memory *memory, void *to, const void *from, size_t bytes);

    unsigned kinds;     /* a bit for each that `take` gives */
    size_t guard_bytes; /* on each side of a buffer's data */
    void *stream;
};

/* Any number of pageable buffers, of any size. */
extern const struct memory host_memory;

static inline bool has_gpu(const struct memory *memory)
{
    return memory->kinds >> DEVICE_MEMORY & 1;
}

#ifdef __cplusplus
}
#endif

#endif
