/* Runs one rank's plan from the host, a little at a time, over its links. */
#ifndef RONDO_ENGINE_HOST_RUN_H
#define RONDO_ENGINE_HOST_RUN_H

#include "engine/collective.h"
#include "transports/link.h"

/* The ways out of a rank. */
struct routes {
    const struct layout *layout;
    int rank;
    struct link *near;  /* within its island, or NULL */
    struct link *far;   /* to the rest, or NULL */
    size_t slice_bytes; /* the same on every rank */
    struct fault *fault;
};

/* How far a step has come with one of its places, in the current slice. */
struct cursor {
    size_t offset;
    int block;
    bool done, copying;
};

/* Starts as {0}. It keeps its memory from one call to the next. */
struct run {
    const struct routes *routes;
    const struct collective *call;
    size_t slice_start, slice_bytes;
    int first, end; /* the steps of the current round */
    int unfinished; /* its cursors that are not done */
    bool moved;
    bool network_busy; /* with any communicator's messages, so it says nothing of this call */
    bool past_cache;
    struct cursor *cursors; /* by place */
    int cursor_capacity;
    char *scratch;
    size_t scratch_bytes;
};

rondo_status run_start(struct run *run, const struct routes *routes, const struct collective *call);

/* Does what can be done without waiting, and sets `moved` if that was anything. True once the call
 * is complete. A failure goes to the fault. */
bool run_advance(struct run *run);

void run_free(struct run *run);

#endif
