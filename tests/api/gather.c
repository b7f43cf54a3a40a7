/* Calls and checks an all-gather on host memory. */
#include "tests/api/gather.h"

rondo_status gather_start(struct gather *gather, rondo_comm *comm, rondo_when when)
{
    size_t element = rondo_type_size(gather->type), bytes = gather->count * element;
    gather->rank = rondo_rank(comm);
    gather->size = rondo_size(comm);
    gather->in = guarded_new(gather->in_place ? 0 : bytes, gather->in_offset * element);
    gather->out = guarded_new(bytes * gather->size, gather->out_offset * element);
    unsigned char *in = NULL;
    if (bytes > 0) {
        in = gather->in_place ? gather->out.data + gather->rank * bytes : gather->in.data;
        pattern_fill(in, bytes, gather->seed, gather->rank);
    }
    return rondo_all_gather(in, gather->out.data, gather->count, gather->type, comm, when);
}

void gather_finish(struct gather *gather)
{
    size_t bytes = gather->out.bytes / gather->size;
    for (int rank = 0; bytes > 0 && rank < gather->size; rank++)
        pattern_expect(gather->out.data + rank * bytes, bytes, gather->seed, rank);
    gather_discard(gather);
}

void gather_discard(struct gather *gather)
{
    if (gather->in.data)
        pattern_expect(gather->in.data, gather->in.bytes, gather->seed, gather->rank);
    guarded_free(&gather->in);
    guarded_free(&gather->out);
}

rondo_status gather_bytes(rondo_comm *comm, size_t bytes, unsigned seed)
{
    struct gather gather = {.count = bytes, .seed = seed};
    rondo_status status = gather_start(&gather, comm, rondo_now());
    if (status == RONDO_OK)
        gather_finish(&gather);
    else
        gather_discard(&gather);
    return status;
}
