/* The collective operations: each checks its arguments and describes its buffers. */
#include "api/check.h"
#include "api/submit.h"

#include <rondo/collectives.h>

static rondo_status describe_all_gather(const void *in, void *out, size_t count, rondo_type type,
                                        const rondo_comm *comm, struct collective *call)
{
    const struct type_info *info;
    rondo_status status = check_type(type, &info);
    if (!status)
        status = check_buffer("in", in, 1, count, info, &call->buffers[PLACE_INPUT]);
    if (!status)
        status =
            check_buffer("out", out, (size_t)comm->size, count, info, &call->buffers[PLACE_OUTPUT]);
    if (status)
        return status;
    call->bytes = call->longest_block = count * info->bytes;
    return check_overlap(call, (size_t)comm->rank * call->bytes);
}

rondo_status rondo_all_gather(const void *in, void *out, size_t count, rondo_type type,
                              rondo_comm *comm, rondo_when when)
{
    rondo_status status = submit_begin(comm, when);
    if (status)
        return status;
    struct collective call = {
        .signature = {.operation = OPERATION_ALL_GATHER, .count = count, .type = (uint8_t)type}};
    return submit_collective(comm, &call, describe_all_gather(in, out, count, type, comm, &call),
                             when);
}
