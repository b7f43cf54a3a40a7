/* A call that is under way, and how it ends. */
#ifndef RONDO_ENGINE_REQUEST_H
#define RONDO_ENGINE_REQUEST_H

#include "engine/collective.h"

#include <rondo/when.h>
#include <stdatomic.h>

enum request_kind {
    REQUEST_COLLECTIVE,
    REQUEST_NOTHING, /* a message to or from RONDO_NO_RANK */
    REQUEST_SEND,
    REQUEST_RECEIVE,   /* it begins a larger struct */
    REQUEST_PERSISTENT /* likewise */
};

struct rondo_request {
    /* Its owners: the caller, and until it is done whoever does the work. The worker's release
     * publishes the status. */
    atomic_int owners;
    atomic_bool done;
    atomic_bool awaited; /* for the deadline of a worker that is a thread; it orders nothing */
    bool on_stack;       /* it has no owners, since its caller stays until it is done */
    uint8_t kind;
    rondo_status status;

    /* Whether it has a callback, and whether it has ended. Each side sets its bit with acq_rel,
     * which publishes the callback or the status, and the second to come runs the callback. */
    atomic_uint meeting;
    rondo_callback *callback;
    void *context;
    char *error;

    struct strand *strand; /* NULL where a thread of its own does the work */
    uint64_t steps_seen;   /* under the strand's lock: how far it had come at `stuck_since` */
    double stuck_since;
    struct rondo_request *next, *next_in_group;
    struct collective call;
};

/* Fills in a request that has no collective, but for its signature. Clearing the whole of it would
 * take as long as a small message does. It starts with two owners. */
static inline void request_init(struct rondo_request *request, enum request_kind kind,
                                bool on_stack)
{
    atomic_init(&request->owners, 2);
    atomic_init(&request->done, false);
    atomic_init(&request->awaited, false);
    atomic_init(&request->meeting, 0);
    request->on_stack = on_stack;
    request->kind = (uint8_t)kind;
    request->status = RONDO_OK;
    request->callback = NULL;
    request->error = NULL;
    request->strand = NULL;
    request->stuck_since = 0;
    request->next_in_group = NULL;
    request->call.counts = NULL;
}

/* Ends a new one with RONDO_OK, before any other thread can know of it. */
void request_finish_at_birth(struct rondo_request *request);

/* It starts with two owners. */
rondo_status request_create(struct rondo_request **request);

/* Ends it, for a worker that holds no lock. `error` goes with a status that is not RONDO_OK. */
void request_finish(struct rondo_request *request, rondo_status status, const char *error);

/* The same in two halves. The second is needed, with no lock held, if the first gives true. The
 * request is done only after its callback, so that a wait outlasts the use of the context. */
bool request_end(struct rondo_request *request, rondo_status status, const char *error);
void request_call_back(struct rondo_request *request);

/* For whoever holds the lock under which it ends. Its callback may still be to come. */
bool request_has_ended(const struct rondo_request *request);

/* Whether this thread is inside its callback, where it counts as done. */
bool request_is_calling_back(const struct rondo_request *request);

/* For one that has no callback yet. If it has ended, this runs the callback. */
void request_notify(struct rondo_request *request, rondo_callback *callback, void *context);

static inline bool request_done(const struct rondo_request *request)
{
    return atomic_load_explicit(&request->done, memory_order_acquire);
}

/* The status of one that is done, with its message as this thread's last error. */
rondo_status request_result(const struct rondo_request *request);

/* An owner adds another, or lets go. */
void request_retain(struct rondo_request *request);
void request_release(struct rondo_request *request);

#endif
