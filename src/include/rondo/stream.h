/* A communicator's own stream, and how to order it against compute. A stream is a cudaStream_t. */
#ifndef RONDO_STREAM_H
#define RONDO_STREAM_H

#include <rondo/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

rondo_status rondo_comm_stream(rondo_comm *comm, void **stream);

/* Both record an event, and never block the host. */
rondo_status rondo_wait_compute(rondo_comm *comm, void *compute_stream); /* its stream waits */
rondo_status rondo_wait_comm(rondo_comm *comm, void *compute_stream);    /* that stream waits */

/* The host waits for the communicator's stream-ordered calls, and gets their error. */
rondo_status rondo_comm_sync(rondo_comm *comm);

#ifdef __cplusplus
}
#endif

#endif
