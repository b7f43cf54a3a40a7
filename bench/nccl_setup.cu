/* nccl_setup: what a communicator of NCCL costs; see setup_costs.cuh. */
#include "bench/setup_costs.cuh"

#include <nccl.h>

static void check(ncclResult_t result)
{
    if (result)
        fail("NCCL failed", ncclGetErrorString(result));
}

class NcclRanks
{
  public:
    explicit NcclRanks(int ranks) : comms_(ranks)
    {
        ncclUniqueId id;
        check(ncclGetUniqueId(&id));
        on_every_rank(ranks,
                      [&](int rank) { check(ncclCommInitRank(&comms_[rank], ranks, id, rank)); });
    }

    ~NcclRanks()
    {
        on_every_rank((int)comms_.size(), [&](int rank) { check(ncclCommDestroy(comms_[rank])); });
    }

    void call(int rank, operation operation, const GpuBuffers &buffers, size_t count)
    {
        check(operation == ALL_GATHER ? ncclAllGather(buffers.in, buffers.out, count, ncclFloat,
                                                      comms_[rank], buffers.stream)
                                      : ncclAllReduce(buffers.in, buffers.out, count, ncclFloat,
                                                      ncclSum, comms_[rank], buffers.stream));
    }

  private:
    std::vector<ncclComm_t> comms_;
};

int main(int argc, char **argv)
{
    return print_setup_costs<NcclRanks>(argc, argv);
}
