/* Runs the MPI tests that take buffers, with those on a GPU: `gpu device` or `gpu managed`. It
 * exits with 77 where there is none. */
#include "tests/mpi/suite.h"

#include <cuda_runtime.h>
#include <string.h>

static void *allocate_on_device(size_t bytes)
{
    void *address;
    return cudaMalloc(&address, bytes) ? nullptr : address;
}

static void *allocate_managed(size_t bytes)
{
    void *address;
    return cudaMallocManaged(&address, bytes) ? nullptr : address;
}

static void release(void *address)
{
    EXPECT(cudaFree(address) == cudaSuccess);
}

/* A copy from pageable memory may return before the device has the data. */
static void copy(void *to, const void *from, size_t bytes)
{
    EXPECT(cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess);
    EXPECT(cudaStreamSynchronize(nullptr) == cudaSuccess);
}

int main(int argc, char **argv)
{
    if (cudaFree(nullptr) != cudaSuccess)
        return 77;
    if (!MPIX_Query_cuda_support())
        return 1;
    bool managed = argc > 1 && !strcmp(argv[1], "managed");
    const memory on_gpu = {managed ? allocate_managed : allocate_on_device, release, copy};
    return suite_run(portable_tables, &on_gpu);
}
