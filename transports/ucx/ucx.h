/* The UCX transport, which reaches every peer: other nodes, other processes and this one. */
#ifndef RONDO_TRANSPORTS_UCX_UCX_H
#define RONDO_TRANSPORTS_UCX_UCX_H

#include "transports/link.h"

/* A process has up to two UCX contexts, each with one worker that all its links share. The proxy's
 * has no CUDA transports, so that nothing in it can block on the driver while a stream waits. */
enum ucx_network {
    UCX_FOR_CALLS,
    UCX_FOR_PROXY,
    UCX_NETWORKS,
    UCX_FOR_DEVICE_PROXY, /* for setup_ucx: a proxy's link on the network of the calls */
};

/* Opens the network at the first call. The address stays valid for the life of the process. */
rondo_status ucx_address(enum ucx_network network, const void **address, size_t *bytes);

/* Keeps a copy of a process's address, this one's too. It connects only for the first message. */
rondo_status ucx_introduce(enum ucx_network network, uint64_t process, const void *address,
                           size_t bytes);

/* `processes` has each rank's process, and outlives the link, as does the fault. The ranks agree on
 * `id`, and all open their link before any sends: a message for a link that is not open is dropped.
 * Several ranks of one link may be in one process. */
rondo_status ucx_link_open(enum ucx_network network, uint64_t id, int rank, int size,
                           const uint64_t *processes, struct fault *fault, struct link **link);

/* At exit: gives what was sent a bounded time to leave. Links may be open, and in use. */
void ucx_flush_at_exit(void);

#endif
