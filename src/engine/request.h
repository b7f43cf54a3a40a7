/* A call that is under way, and how it ends. */
#ifndef RONDO_ENGINE_REQUEST_H
#define RONDO_ENGINE_REQUEST_H

#include "engine/collective.h"

#include <rondo/when.h>
#include <stdatomic.h>

struct rondo_request {
    /* Its owners: the caller, and until it is done whoever does the work. The worker's release
     * publishes the status. */
    atomic_int owners;
    atomic_bool done;
    atomic_bool awaited; /* for the deadline of a worker that is a thread; it orders nothing */
    bool on_stack;       /* it has no owners, since its caller stays until it is done */
    rondo_status status;
    char *error;

    struct host_engine *engine; /* NULL where a thread of its own does the work */
    struct rondo_request *next, *next_in_group;
    struct collective call;
};

/* It starts with two owners. */
rondo_status request_create(struct rondo_request **request);

/* Ends it, for the worker. `error` goes with a status that is not RONDO_OK. */
void request_finish(struct rondo_request *request, rondo_status status, const char *error);

static inline bool request_done(const struct rondo_request *request)
{
    return atomic_load_explicit(&request->done, memory_order_acquire);
}

/* The status of one that is done, with its message as this thread's last error. */
rondo_status request_result(const struct rondo_request *request);

/* An owner lets go. */
void request_release(struct rondo_request *request);

#endif
