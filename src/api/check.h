/* The checks of arguments that several calls share. Each failure names the argument. */
#ifndef RONDO_API_CHECK_H
#define RONDO_API_CHECK_H

#include "base/error.h"
#include "base/types.h"
#include "comm/comm.h"

#define FAIL_NULL(name) FAIL(RONDO_ERROR_ARGUMENT, "%s is NULL", name)

/* That it is there, and that set-up is not at work on it. One whose set-up failed gives its error.
 */
rondo_status check_comm(rondo_comm *comm, const char *name);

rondo_status check_type(rondo_type type, const struct type_info **info);

/* Describes a buffer of `blocks` blocks of `count` elements. */
rondo_status check_buffer(const char *name, const void *base, size_t blocks, size_t count,
                          const struct type_info *type, struct buffer *buffer);

/* Sets whether the call is in place, which is when the smaller buffer starts `own_offset` bytes
 * into the larger. Any other overlap is refused. */
rondo_status check_overlap(struct collective *call, size_t own_offset);

/* That a stream of this device can touch the call's buffers. */
rondo_status check_for_stream(const struct collective *call, int device);

/* A GPU of this machine. */
rondo_status check_device(int device);

#endif
