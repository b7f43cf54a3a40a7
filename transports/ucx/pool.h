/* Host buffers kept for reuse, in sizes that are powers of two. The caller does the locking. */
#ifndef RONDO_TRANSPORTS_UCX_POOL_H
#define RONDO_TRANSPORTS_UCX_POOL_H

#include <stddef.h>

enum { POOL_SIZES = 20 }; /* 128 bytes to 64 MiB */

/* Starts as {0}. */
struct ucx_pool {
    struct spare_buffer *spare[POOL_SIZES];
    size_t spare_bytes;
};

/* The buffer is aligned to a cache line. NULL if there is no memory, or no size so large. */
void *ucx_pool_take(struct ucx_pool *pool, size_t bytes);
void ucx_pool_give(struct ucx_pool *pool, void *buffer, size_t bytes);
void ucx_pool_empty(struct ucx_pool *pool);

#endif
