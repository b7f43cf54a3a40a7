/* What a rondo_when holds. */
#ifndef RONDO_API_WHEN_H
#define RONDO_API_WHEN_H

#include "engine/request.h"

#include <rondo/when.h>

/* None is 0, so that a rondo_when that was never set is refused. */
enum when_mode { WHEN_NOW = 1, WHEN_ASYNC, WHEN_ON_STREAM, WHEN_ON_RING };

static inline bool when_on_stream(rondo_when when)
{
    return when.mode == WHEN_ON_STREAM || when.mode == WHEN_ON_RING;
}

/* Sets an async call's request to NULL, which is what a refused call leaves there. */
static inline void when_clear(rondo_when when)
{
    if (when.mode == WHEN_ASYNC && when.target)
        *(rondo_request **)when.target = NULL;
}

rondo_status when_check(rondo_when when);

/* Waits for a request, lets go of it and gives its result. */
rondo_status request_complete(struct rondo_request *request);

#endif
