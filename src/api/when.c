/* When calls run, and the requests of those that are async. */
#include "api/when.h"

#include "api/check.h"
#include "engine/host/host.h"

rondo_when rondo_now(void)
{
    return (rondo_when){WHEN_NOW, NULL};
}

rondo_when rondo_async(rondo_request **request)
{
    return (rondo_when){WHEN_ASYNC, request};
}

rondo_when rondo_on(void *stream)
{
    return (rondo_when){WHEN_ON_STREAM, stream};
}

rondo_when rondo_on_ring(void)
{
    return (rondo_when){WHEN_ON_RING, NULL};
}

rondo_status when_check(rondo_when when)
{
    if (when.mode < WHEN_NOW || when.mode > WHEN_ON_RING)
        return FAIL(RONDO_ERROR_ARGUMENT,
                    "when was not made by rondo_now, rondo_async, rondo_on or rondo_on_ring");
    if (when.mode == WHEN_ASYNC && !when.target)
        return FAIL(RONDO_ERROR_ARGUMENT, "when is async, but its request is NULL");
    return RONDO_OK;
}

rondo_status request_complete(struct rondo_request *request)
{
    host_wait(request);
    rondo_status status = request_result(request);
    request_release(request);
    return status;
}

rondo_status rondo_wait(rondo_request **request)
{
    if (!request)
        return FAIL_NULL("request");
    rondo_request *waited = *request;
    *request = NULL;
    return waited ? request_complete(waited) : RONDO_OK;
}

rondo_status rondo_test(rondo_request **request, bool *done)
{
    if (!request || !done)
        return FAIL_NULL(request ? "done" : "request");
    *done = !*request || host_test(*request);
    return *done ? rondo_wait(request) : RONDO_OK;
}

rondo_status rondo_request_free(rondo_request **request)
{
    if (!request)
        return FAIL_NULL("request");
    if (*request)
        request_release(*request);
    *request = NULL;
    return RONDO_OK;
}
