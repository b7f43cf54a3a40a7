/* rondo_setup: what a communicator of Rondo costs; see setup_costs.cuh. */
#include "bench/setup_costs.cuh"

#include <rondo.h>

static void check(rondo_status status)
{
    if (status)
        fail("Rondo failed", rondo_last_error());
}

class RondoRanks
{
  public:
    explicit RondoRanks(int ranks) : comms_(ranks)
    {
        const int devices[MAX_RANKS] = {};
        check(rondo_comm_init_all(devices, ranks, 0, comms_.data()));
    }

    ~RondoRanks()
    {
        for (rondo_comm *&comm : comms_)
            check(rondo_comm_free(&comm));
    }

    void call(int rank, operation operation, const GpuBuffers &buffers, size_t count)
    {
        rondo_when when = rondo_on(buffers.stream);
        check(operation == ALL_GATHER
                  ? rondo_all_gather(buffers.in, buffers.out, count, RONDO_FLOAT32, comms_[rank],
                                     when)
                  : rondo_all_reduce(buffers.in, buffers.out, count, RONDO_FLOAT32, RONDO_SUM,
                                     comms_[rank], when));
    }

  private:
    std::vector<rondo_comm *> comms_;
};

int main(int argc, char **argv)
{
    return print_setup_costs<RondoRanks>(argc, argv);
}
