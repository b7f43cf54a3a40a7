/* The checks of arguments that several calls share. Each failure names the argument. */
#ifndef RONDO_API_CHECK_H
#define RONDO_API_CHECK_H

#include "api/timing/capture.h"
#include "base/error.h"
#include "base/types.h"
#include "comm/comm.h"

#define FAIL_NULL(name) FAIL(RONDO_ERROR_ARGUMENT, "%s is NULL", name)

/* That it is there, and that set-up is not at work on it. One whose set-up failed gives its error.
 */
rondo_status check_comm(rondo_comm *comm, const char *name);

rondo_status check_type(rondo_type type, const struct type_info **info);

/* Gives a buffer the size of `blocks` blocks of `count` elements. `name` is the count's. */
rondo_status check_size(const char *name, size_t blocks, size_t count, const struct type_info *type,
                        struct buffer *buffer);

/* Gives one that has its size its base, unless it is empty. Its data starts `first` bytes on. */
rondo_status check_base(const char *name, const void *base, size_t first,
                        const struct type_info *type, struct buffer *buffer);

/* Both of those. */
rondo_status check_buffer(const char *name, const void *base, size_t blocks, size_t count,
                          const struct type_info *type, struct buffer *buffer);

rondo_status check_overlap(const struct collective *call, size_t ranks); /* overlap.c */

/* That a stream of this device can touch the buffer. */
rondo_status check_for_stream(const char *name, const struct buffer *buffer, int device);

/* A GPU of this machine. */
rondo_status check_device(int device);

#endif
