/* The collectives between a topology's neighbours, as messages on a duplicate communicator. */
#include "compat/mpi/staging.h"
#include "compat/mpi/topology.h"

/* With `same`, each neighbour has the first block. */
static int stage_neighbors(struct request *call, const struct blocks *blocks, bool same,
                           const struct neighbors *neighbors, enum access access,
                           struct span **spans)
{
    if (!(*spans = request_allocate(call, (size_t)neighbors->count * sizeof **spans)))
        return refuse_memory();
    const struct span *shared = NULL;
    for (int i = 0; i < neighbors->count; i++) {
        struct span *span = &(*spans)[i];
        struct data block;
        MPI_Count bytes;
        *span = shared ? *shared : (struct span){0};
        if (shared || neighbors->ranks[i] == MPI_PROC_NULL)
            continue;
        TRY(block_at(blocks, same ? 0 : i, &block, &bytes));
        TRY(stage(call, &block, access, span));
        shared = same ? span : NULL;
    }
    return MPI_SUCCESS;
}

/* The tag tells operations apart, since persistent ones start in any order. On a grid it also has
 * the direction of travel, since both neighbours in a dimension may be one rank. */
static int tag_of(const struct topology *topology, unsigned operation, int direction)
{
    return (int)((2 * operation + (topology->kind == MPI_CART && direction % 2)) & INT_MAX);
}

/* What was wanted of each source, and what came. Rondo itself refuses a block that is too long. */
struct receipt {
    size_t wanted;
    rondo_message got;
};

static int check_receipts(struct request *call, MPI_Status *status)
{
    (void)status;
    const struct neighbors *from = &call->comm->topology->sources;
    const struct receipt *receipts = call->context;
    for (int i = 0; i < from->count; i++)
        if (receipts[i].got.bytes != receipts[i].wanted)
            return REFUSE(MPI_ERR_NOT_SAME, "rank %d sent %zu bytes for a block of %zu",
                          from->ranks[i], receipts[i].got.bytes, receipts[i].wanted);
    return MPI_SUCCESS;
}

static int receive_blocks(struct request *call, const struct span *out, unsigned operation)
{
    static const struct request_hooks checking = {.report = check_receipts};
    const struct topology *topology = call->comm->topology;
    const struct neighbors *from = &topology->sources;
    struct receipt *receipts = call->context =
        request_allocate(call, (size_t)from->count * sizeof *receipts);
    if (!receipts)
        return refuse_memory();
    call->hooks = &checking;
    for (int i = 0; i < from->count; i++) {
        receipts[i] = (struct receipt){.wanted = out[i].bytes};
        if (from->ranks[i] != MPI_PROC_NULL)
            TRY(from_rondo(rondo_recv(out[i].start, out[i].bytes, RONDO_BYTE, from->ranks[i],
                                      tag_of(topology, operation, i + 1), &receipts[i].got,
                                      call->comm->neighborhood, request_part(call))));
    }
    return MPI_SUCCESS;
}

static int exchange(struct comm *comm, struct blocks outgoing, bool same, struct blocks incoming,
                    struct request *call)
{
    const struct topology *topology = comm->topology;
    if (!topology)
        return REFUSE(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    const struct neighbors *from = &topology->sources, *to = &topology->destinations;
    struct span *in, *out;
    TRY(stage_neighbors(call, &outgoing, same, to, READ, &in));
    TRY(stage_neighbors(call, &incoming, false, from, WRITTEN, &out));
    TRY(request_expect_parts(call, from->count + to->count));
    unsigned operation = comm->neighbor_calls++;
    TRY(receive_blocks(call, out, operation));
    for (int i = 0; i < to->count; i++)
        if (to->ranks[i] != MPI_PROC_NULL)
            TRY(from_rondo(rondo_send(in[i].start, in[i].bytes, RONDO_BYTE, to->ranks[i],
                                      tag_of(topology, operation, i), comm->neighborhood,
                                      request_part(call))));
    return MPI_SUCCESS;
}

int mpi_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                           void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                           struct comm *comm, struct request *call)
{
    return exchange(comm, blocks_even(sendbuf, sendcount, sendtype), true,
                    blocks_even(recvbuf, recvcount, recvtype), call);
}

int mpi_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                            void *recvbuf, struct numbers recvcounts, struct numbers rdispls,
                            struct datatype *recvtype, struct comm *comm, struct request *call)
{
    return exchange(comm, blocks_even(sendbuf, sendcount, sendtype), true,
                    blocks_uneven(recvbuf, recvcounts, rdispls, recvtype), call);
}

int mpi_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype,
                          void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                          struct comm *comm, struct request *call)
{
    return exchange(comm, blocks_even(sendbuf, sendcount, sendtype), false,
                    blocks_even(recvbuf, recvcount, recvtype), call);
}

int mpi_neighbor_alltoallv(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                           struct datatype *sendtype, void *recvbuf, struct numbers recvcounts,
                           struct numbers rdispls, struct datatype *recvtype, struct comm *comm,
                           struct request *call)
{
    return exchange(comm, blocks_uneven(sendbuf, sendcounts, sdispls, sendtype), false,
                    blocks_uneven(recvbuf, recvcounts, rdispls, recvtype), call);
}

int mpi_neighbor_alltoallw(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                           const MPI_Datatype sendtypes[], void *recvbuf, struct numbers recvcounts,
                           struct numbers rdispls, const MPI_Datatype recvtypes[],
                           struct comm *comm, struct request *call)
{
    return exchange(comm, blocks_mixed(sendbuf, sendcounts, sdispls, sendtypes), false,
                    blocks_mixed(recvbuf, recvcounts, rdispls, recvtypes), call);
}
