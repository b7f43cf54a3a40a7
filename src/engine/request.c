/* The life of a request. */
#include "engine/request.h"

#include "base/error.h"

#include <stdlib.h>

enum { HAS_CALLBACK = 1, HAS_ENDED = 2 };

static _Thread_local const struct rondo_request *calling_back;

rondo_status request_create(struct rondo_request **request)
{
    *request = malloc(sizeof **request);
    if (!*request)
        return FAIL_NO_MEMORY("a request");
    **request = (struct rondo_request){.owners = 2};
    return RONDO_OK;
}

void request_finish_at_birth(struct rondo_request *request)
{
    atomic_store_explicit(&request->owners, 1, memory_order_relaxed);
    atomic_store_explicit(&request->meeting, HAS_ENDED, memory_order_relaxed);
    atomic_store_explicit(&request->done, true, memory_order_relaxed);
}

static unsigned meet(struct rondo_request *request, unsigned news)
{
    return atomic_fetch_or_explicit(&request->meeting, news, memory_order_acq_rel);
}

static void mark_done(struct rondo_request *request)
{
    bool on_stack = request->on_stack;
    atomic_store_explicit(&request->done, true, memory_order_release);
    if (!on_stack)
        request_release(request);
}

bool request_end(struct rondo_request *request, rondo_status status, const char *error)
{
    request->status = status;
    request->error = status ? strdup(error) : NULL;
    counts_release(request->call.counts);
    if (!request->on_stack && meet(request, HAS_ENDED) & HAS_CALLBACK)
        return true;
    mark_done(request);
    return false;
}

bool request_has_ended(const struct rondo_request *request)
{
    return request_done(request) ||
           atomic_load_explicit(&request->meeting, memory_order_relaxed) & HAS_ENDED;
}

static void run_callback(const struct rondo_request *request)
{
    const struct rondo_request *outer = calling_back;
    calling_back = request;
    request->callback(request_result(request), request->context);
    calling_back = outer;
}

void request_call_back(struct rondo_request *request)
{
    run_callback(request);
    mark_done(request);
}

bool request_is_calling_back(const struct rondo_request *request)
{
    return request == calling_back;
}

void request_finish(struct rondo_request *request, rondo_status status, const char *error)
{
    if (request_end(request, status, error))
        request_call_back(request);
}

void request_notify(struct rondo_request *request, rondo_callback *callback, void *context)
{
    request->callback = callback;
    request->context = context;
    if (meet(request, HAS_CALLBACK) & HAS_ENDED)
        run_callback(request);
}

rondo_status request_result(const struct rondo_request *request)
{
    if (!request->status)
        return RONDO_OK;
    return FAIL(request->status, "%s",
                request->error ? request->error : rondo_status_name(request->status));
}

void request_retain(struct rondo_request *request)
{
    atomic_fetch_add_explicit(&request->owners, 1, memory_order_relaxed);
}

/* Only an owner adds owners, so one that finds itself alone can skip the costly subtraction. */
static bool drop_owner(struct rondo_request *request)
{
    return atomic_load_explicit(&request->owners, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(&request->owners, 1, memory_order_acq_rel) == 1;
}

void request_release(struct rondo_request *request)
{
    bool on_stack = request->on_stack;
    if (!on_stack && !drop_owner(request))
        return;
    if (request->error)
        free(request->error);
    if (!on_stack)
        free(request);
}
