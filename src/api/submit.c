/* Numbers calls, picks their plans, and gives them to the engines. */
#include "api/submit.h"

#include "api/check.h"
#include "api/group.h"

/* The other ranks go ahead with a call that has passed its checks, so after that any failure is the
 * communicator's. */
static rondo_status fail_comm(rondo_comm *comm, const struct signature *call, rondo_status status)
{
    comm->fault.raise(&comm->fault, status);
    return fault_report(&comm->fault, call);
}

static rondo_status choose_plan(rondo_comm *comm, struct planner *planner, struct collective *call)
{
    int wanted = atomic_load_explicit(&comm->settings.algorithm, memory_order_relaxed);
    rondo_status status = planner_choose(planner, (enum algorithm)wanted, call);
    if (status)
        return fail_comm(comm, &call->signature, status);
    health_record(comm, &call->signature);
    return RONDO_OK;
}

static void hand_over(struct rondo_request *request, rondo_when when)
{
    if (when.mode == WHEN_ASYNC)
        *(rondo_request **)when.target = request;
    else
        group_add_request(request);
}

static bool needs_request(rondo_when when)
{
    return when.mode == WHEN_ASYNC || group_is_open();
}

static rondo_status submit_to_host(rondo_comm *comm, struct collective *call, rondo_when when)
{
    rondo_status status = choose_plan(comm, host_engine_planner(comm->host), call);
    if (status)
        return status;
    if (!needs_request(when)) {
        struct rondo_request request = {.on_stack = true, .call = *call};
        host_engine_submit(comm->host, &request);
        return request_complete(&request);
    }
    struct rondo_request *request;
    status = request_create(&request);
    if (status)
        return fail_comm(comm, &call->signature, status);
    request->call = *call;
    host_engine_submit(comm->host, request);
    hand_over(request, when);
    return RONDO_OK;
}

rondo_status submit_setup(rondo_comm *comm, struct setup_order order, rondo_when when)
{
    struct rondo_request *request = NULL;
    rondo_status status = setup_run(comm, order, needs_request(when) ? &request : NULL);
    if (request)
        hand_over(request, when);
    return status;
}

/* One thread may hold several ranks of a communicator, so each attaches in a thread of its own. */
static rondo_status attach_where_needed(struct deferred_call *deferred, int count)
{
    rondo_status status = RONDO_OK;
    for (int i = 0; i < count && !status; i++) {
        rondo_comm *comm = deferred[i].comm;
        const struct setup_order order = {SETUP_ATTACH, deferred[i].device, true};
        if (!comm->setups && !comm->stream)
            status = setup_run(comm, order, &deferred[i].attaching);
    }
    for (int i = 0; i < count; i++) {
        rondo_status attached =
            deferred[i].attaching ? request_complete(deferred[i].attaching) : RONDO_OK;
        status = attached ? attached : status;
    }
    return status;
}

static rondo_status plan_for_stream(const struct deferred_call *deferred, struct stream_call *call)
{
    rondo_comm *comm = deferred->comm;
    call->engine = comm->stream;
    if (!call->engine)
        return fail_comm(
            comm, &call->collective.signature,
            FAIL(RONDO_ERROR_DEVICE, "a stream-ordered call came before the GPU was attached"));
    if (deferred->on_ring)
        call->stream = stream_engine_stream(call->engine);
    call->direct_copy = atomic_load_explicit(&comm->settings.direct_copy, memory_order_relaxed);
    return choose_plan(comm, stream_engine_planner(call->engine), &call->collective);
}

/* One communicator's failure must not keep back the calls on the others, for which peers wait. */
rondo_status submit_to_streams(struct deferred_call *deferred, struct stream_call *calls, int count)
{
    struct first_error error = {0};
    first_error_note(&error, attach_where_needed(deferred, count));
    int planned = 0;
    for (int i = 0; i < count; i++)
        if (!first_error_note(&error, plan_for_stream(&deferred[i], &calls[i])))
            calls[planned++] = calls[i];
    first_error_note(&error, stream_run(calls, planned));
    return first_error_report(&error);
}

static rondo_status device_for_stream(const rondo_comm *comm, int *device)
{
    if (comm->mixed)
        return FAIL(RONDO_ERROR_UNSUPPORTED,
                    "the communicator has no streams, since some of its ranks are on RONDO_HOST");
    *device = comm->device;
    if (*device != RONDO_HOST)
        return RONDO_OK;
    const struct device_table *table;
    int devices;
    rondo_status status = device_start(&table, &devices);
    return status ? status : table->current(device);
}

static rondo_status submit_on_stream(rondo_comm *comm, const struct collective *collective,
                                     rondo_when when)
{
    struct deferred_call deferred = {.comm = comm, .on_ring = when.mode == WHEN_ON_RING};
    struct stream_call call = {.collective = *collective, .stream = when.target};
    rondo_status status = device_for_stream(comm, &deferred.device);
    if (!status)
        status = check_for_stream(collective, deferred.device);
    if (status)
        return health_refuse(comm, &collective->signature, status);
    if (!group_is_open())
        return submit_to_streams(&deferred, &call, 1);
    status = group_add_stream_call(&deferred, &call);
    return status ? fail_comm(comm, &collective->signature, status) : RONDO_OK;
}

rondo_status submit_begin(rondo_comm *comm, rondo_when when)
{
    when_clear(when);
    return check_comm(comm, "comm");
}

rondo_status submit_collective(rondo_comm *comm, struct collective *call, rondo_status checked,
                               rondo_when when)
{
    bool on_stream = when_on_stream(when);
    health_number(comm, on_stream ? ORDERED_BY_STREAM : ORDERED_BY_HOST, &call->signature);
    rondo_status status = when_check(when);
    if (status || checked)
        return health_refuse(comm, &call->signature, status ? status : checked);
    if (on_stream && comm->stream)
        stream_engine_collect(comm->stream);
    if (fault_status(&comm->fault))
        return fault_report(&comm->fault, &call->signature);
    return on_stream ? submit_on_stream(comm, call, when) : submit_to_host(comm, call, when);
}
