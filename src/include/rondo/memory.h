/* Memory that takes the fastest path between ranks, and copies between any two memories. */
#ifndef RONDO_MEMORY_H
#define RONDO_MEMORY_H

#include <rondo/comm.h>

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `device` is RONDO_HOST or a GPU. It is local, and needs no rondo_init. 0 bytes give NULL. */
rondo_status rondo_alloc(size_t bytes, int device, void **address);

/* Every call that uses the buffer must be done. NULL is fine. */
rondo_status rondo_free(void *address);

/* "CUDA" or a plug-in's name, or NULL if there is neither. It does not start the driver. */
const char *rondo_device_driver(void);

/* The device of device or managed memory, and RONDO_HOST for any other address. */
int rondo_memory_device(const void *address);

/* Both are done on return, and wait for no stream. The second copies `count` runs of `bytes` each,
 * whose starts lie a stride apart, in bytes. Nothing that is written may overlap anything else. */
rondo_status rondo_copy(void *to, const void *from, size_t bytes);
rondo_status rondo_copy_strided(void *to, ptrdiff_t to_stride, const void *from,
                                ptrdiff_t from_stride, size_t bytes, size_t count);

#ifdef __cplusplus
}
#endif

#endif
