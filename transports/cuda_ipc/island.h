/* The cuda_ipc transport: GPU memory that all the ranks of an island map. It has no send or receive
 * of its own, because the kernels in src/engine move the data. */
#ifndef RONDO_TRANSPORTS_CUDA_IPC_ISLAND_H
#define RONDO_TRANSPORTS_CUDA_IPC_ISLAND_H

#include "device/device.h"

/* Host memory that the GPU maps. Writing it is the one way to reach a stream without calling CUDA.
 */
struct pinned {
    char *host;
    char *device;
    size_t bytes;
};

struct island {
    const rondo_device_table *table;
    int count, self;
    size_t arena_bytes;
    char **arenas;       /* each rank's GPU memory, by its index in the island */
    struct pinned bells; /* host memory that they all share, where they need it */
};

/* Every function here needs the rank's device entered. */

/* Maps a segment, or with -1 new memory of this rank's own. Either starts as zeros. */
rondo_status pinned_map(const rondo_device_table *table, int fd, size_t bytes,
                        struct pinned *pinned);
void pinned_unmap(const rondo_device_table *table, struct pinned *pinned);

/* Makes this rank's arena, with its first `zeroed` bytes cleared. `fd` is for the others. */
rondo_status island_create(const rondo_device_table *table, int count, int self, size_t bytes,
                           size_t zeroed, struct island **island, int *fd);

/* Maps another rank's arena. It fails where the two GPUs do not reach each other. */
rondo_status island_add(struct island *island, int index, int fd);
void island_free(struct island *island);

#endif
