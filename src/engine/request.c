/* The life of a request. */
#include "engine/request.h"

#include "base/error.h"

#include <stdlib.h>

rondo_status request_create(struct rondo_request **request)
{
    *request = calloc(1, sizeof **request);
    if (!*request)
        return FAIL_NO_MEMORY("a request");
    atomic_init(&(*request)->owners, 2);
    return RONDO_OK;
}

void request_finish(struct rondo_request *request, rondo_status status, const char *error)
{
    bool on_stack = request->on_stack;
    request->status = status;
    request->error = status ? strdup(error) : NULL;
    atomic_store_explicit(&request->done, true, memory_order_release);
    if (!on_stack)
        request_release(request);
}

rondo_status request_result(const struct rondo_request *request)
{
    if (!request->status)
        return RONDO_OK;
    return FAIL(request->status, "%s",
                request->error ? request->error : rondo_status_name(request->status));
}

void request_release(struct rondo_request *request)
{
    if (request->on_stack) {
        free(request->error);
    } else if (atomic_fetch_sub_explicit(&request->owners, 1, memory_order_acq_rel) == 1) {
        free(request->error);
        free(request);
    }
}
