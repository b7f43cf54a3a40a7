/* Shared memory with no name, so that none is left behind. Its descriptor is what is handed on. */
#ifndef RONDO_TRANSPORTS_SHM_SEGMENT_H
#define RONDO_TRANSPORTS_SHM_SEGMENT_H

#include <rondo/status.h>
#include <stddef.h>

/* It reads as zeros, and a page costs nothing until it is touched. */
rondo_status segment_create(size_t bytes, int *fd);

/* The ranks of one process get one mapping, and so one set of page tables. */
rondo_status segment_map(int fd, size_t bytes, void **address);
void segment_unmap(void *address);

#endif
