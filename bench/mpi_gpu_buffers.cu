/* The buffers of mpi_times in a GPU's memory. The processes of a node take its GPUs in turn. */
#include "bench/gpu_buffers.cuh"
#include "bench/mpi_buffers.h"

struct buffers : GpuBuffers {
    using GpuBuffers::GpuBuffers;
};

const int buffers_options = TAKES_BETWEEN | TAKES_KERNEL;

void buffers_start(void)
{
    int gpus;
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(local_rank ? (int)(strtol(local_rank, nullptr, 10) % gpus) : 0));
}

buffers *buffers_open(const work *work, int rank, int ranks)
{
    return new buffers(*work, rank, ranks);
}

void buffers_close(buffers *buffers)
{
    delete buffers;
}

void buffers_fill(buffers *buffers, call call, float **in, float **out)
{
    buffers->fill(call.operation, call.count);
    *in = buffers->in;
    *out = buffers->out;
}

/* MPI knows nothing of streams, so an application must wait for its kernel before it calls. */
void buffers_between_calls(buffers *buffers, float **in, float **out)
{
    buffers->between_calls();
    check(cudaStreamSynchronize(buffers->stream));
    *in = buffers->in;
    *out = buffers->out;
}

void buffers_check(buffers *buffers)
{
    buffers->check_output();
}
