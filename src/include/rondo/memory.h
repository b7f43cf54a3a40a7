/* Memory that takes the fastest path between ranks. */
#ifndef RONDO_MEMORY_H
#define RONDO_MEMORY_H

#include <rondo/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `device` is RONDO_HOST or a GPU. It is local, and needs no rondo_init. 0 bytes give NULL. */
rondo_status rondo_alloc(size_t bytes, int device, void **address);

/* Every call that uses the buffer must be done. NULL is fine. */
rondo_status rondo_free(void *address);

#ifdef __cplusplus
}
#endif

#endif
