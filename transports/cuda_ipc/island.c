/* Maps an island's memory. */
#include "transports/cuda_ipc/island.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/mman.h>

rondo_status pinned_map(const rondo_device_table *table, int fd, size_t bytes,
                        struct pinned *pinned)
{
    int sharing = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing, fd, 0), *device;
    if (host == MAP_FAILED)
        return error_from_errno(RONDO_ERROR_TRANSPORT, "cannot map host memory for the GPU");
    /* After a fork, a write here could otherwise move the page from under the GPU. */
    madvise(host, bytes, MADV_DONTFORK);
    rondo_status status = table->pin(host, bytes, &device);
    if (status)
        munmap(host, bytes);
    else
        *pinned = (struct pinned){host, device, bytes};
    return status;
}

void pinned_unmap(const rondo_device_table *table, struct pinned *pinned)
{
    struct pinned mapping = *pinned; /* which may lie in the mapping */
    if (!mapping.host)
        return;
    *pinned = (struct pinned){0};
    table->unpin(mapping.host);
    munmap(mapping.host, mapping.bytes);
}

rondo_status island_create(const rondo_device_table *table, int count, int self, size_t bytes,
                           size_t zeroed, struct island **created, int *fd)
{
    struct island *island = malloc(sizeof *island);
    if (!island)
        return FAIL_NO_MEMORY("an island");
    *island =
        (struct island){table, count, self, bytes, calloc((size_t)count, sizeof(char *)), {0}};
    rondo_status status = island->arenas ? table->share(&island->arena_bytes, zeroed,
                                                        (void **)&island->arenas[self], fd)
                                         : FAIL_NO_MEMORY("an island");
    if (status)
        island_free(island);
    else
        *created = island;
    return status;
}

rondo_status island_add(struct island *island, int index, int fd)
{
    return island->table->map(fd, island->arena_bytes, (void **)&island->arenas[index]);
}

void island_free(struct island *island)
{
    if (!island)
        return;
    for (int i = 0; island->arenas && i < island->count; i++)
        if (island->arenas[i])
            island->table->unmap(island->arenas[i], island->arena_bytes);
    pinned_unmap(island->table, &island->bells);
    free(island->arenas);
    free(island);
}
