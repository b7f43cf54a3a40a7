/* Splits and duplicates communicators. */
#include "comm/split.h"

#include "api/check.h"
#include "api/making.h"
#include "api/submit.h"

static rondo_status check_split(int color, rondo_comm **comm, rondo_when when)
{
    if (!comm)
        return FAIL_NULL("comm");
    if (color < 0 && color != RONDO_NO_COLOR)
        return FAIL(RONDO_ERROR_ARGUMENT, "color is %d, but must be 0 or more, or RONDO_NO_COLOR",
                    color);
    return making_check_when(when);
}

static rondo_status split(enum setup_call kind, rondo_comm *parent, int color, int key,
                          rondo_comm **comm, rondo_when when)
{
    when_clear(when);
    if (comm)
        *comm = NULL;
    rondo_status status = check_comm(parent, "parent");
    if (status)
        return status;
    struct signature call = {.operation = (uint8_t)kind};
    health_number(parent, ORDERED_BY_SETUP, &call);
    status = check_split(color, comm, when);
    if (status)
        return health_refuse(parent, &call, status);
    if (fault_status(&parent->fault))
        return fault_report(&parent->fault, &call);
    struct rondo_request *request = NULL;
    status =
        split_run(parent, &call, color, key, comm, submit_needs_request(when) ? &request : NULL);
    if (request)
        submit_hand_over(request, when);
    return status;
}

rondo_status rondo_comm_split(rondo_comm *parent, int color, int key, rondo_comm **comm,
                              rondo_when when)
{
    return split(SETUP_SPLIT, parent, color, key, comm, when);
}

rondo_status rondo_comm_duplicate(rondo_comm *parent, rondo_comm **comm, rondo_when when)
{
    return split(SETUP_DUPLICATE, parent, 0, 0, comm, when);
}
