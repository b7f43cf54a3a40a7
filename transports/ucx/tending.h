/* A thread that answers peers while no rank of this process drives the worker. */
#ifndef RONDO_TRANSPORTS_UCX_TENDING_H
#define RONDO_TRANSPORTS_UCX_TENDING_H

#include "transports/ucx/network.h"

/* The thread ends once the network is `exiting`. */
rondo_status ucx_tending_start(struct network *network);

/* With the lock: there is work that no event from a peer may announce. */
void ucx_tending_wake(struct network *network);

#endif
