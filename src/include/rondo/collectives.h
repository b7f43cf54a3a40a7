/* The operations that all ranks of a communicator call, in the same order. */
#ifndef RONDO_COLLECTIVES_H
#define RONDO_COLLECTIVES_H

#include <rondo/comm.h>
#include <rondo/types.h>
#include <rondo/when.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every rank gets every rank's `count` elements, laid out by rank. In place means that `in` is this
 * rank's own block of `out`. */
rondo_status rondo_all_gather(const void *in, void *out, size_t count, rondo_type type,
                              rondo_comm *comm, rondo_when when);

#ifdef __cplusplus
}
#endif

#endif
