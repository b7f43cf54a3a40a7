/* The GPU's tables of memory operations. */
#ifndef RONDO_TESTS_GPU_GPU_MEMORY_H
#define RONDO_TESTS_GPU_GPU_MEMORY_H

#include "tests/gpu/workspace.h"

struct gpu_memory : memory {
    unsigned char *buffers[MEMORY_KINDS][PURPOSES];
};

/* Allocates every buffer now, for the kinds that have their bit set, since a later allocation could
 * block behind a kernel that waits for a peer. All ranks call it. */
gpu_memory gpu_memory_open(const rank *self, unsigned kinds);

/* Each buffer is a cudaMalloc of its own with no guards, so that memcheck sees its very end. */
gpu_memory gpu_memory_open_exact(const rank *self);

void gpu_memory_close(const rank *self, gpu_memory &table);

#endif
