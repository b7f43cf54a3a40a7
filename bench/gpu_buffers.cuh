/* One rank's buffers and stream in the GPU peers' programs. Kernels fill and check them. */
#ifndef RONDO_BENCH_GPU_BUFFERS_CUH
#define RONDO_BENCH_GPU_BUFFERS_CUH

#include "bench/data.h"

constexpr int MAX_RANKS = 64;

/* exit() would run CUDA's handlers, which can wait for another rank's unfinished kernel. */
[[noreturn]] inline void fail(const char *what, const char *reason)
{
    fprintf(stderr, "%s: %s\n", what, reason);
    _Exit(EXIT_FAILURE);
}

inline void check(cudaError_t error)
{
    if (error)
        fail("CUDA failed", cudaGetErrorString(error));
}

/* Reads OPERATION RANKS SIZES and gives the ranks, or exits. */
inline int parse_arguments(work *work, int argc, char **argv)
{
    char *end = nullptr;
    long ranks = argc == 4 ? strtol(argv[2], &end, 10) : 0;
    if (ranks < 1 || ranks > MAX_RANKS || *end || !parse_work(work, argv[1], argv[3])) {
        fprintf(stderr, "Usage: %s OPERATION RANKS SIZES, with 1 to %d ranks\n", argv[0],
                MAX_RANKS);
        exit(EXIT_USAGE);
    }
    return (int)ranks;
}

static __global__ void write_input(float *in, size_t in_count, call call)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < in_count;
         i += gridDim.x * blockDim.x)
        in[i] = input_value(call.rank, call.count, i);
}

static __global__ void find_wrong(const float *out, size_t out_count, call call, bool *wrong)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < out_count;
         i += gridDim.x * blockDim.x)
        if (out[i] != expected_value(call, i))
            *wrong = true;
}

/* They lie on the calling thread's current GPU. */
class GpuBuffers
{
  public:
    float *in, *out;
    cudaStream_t stream;

    GpuBuffers(const work &work, int rank, int ranks) : call_{work.operation, rank, ranks, 0}
    {
        check(cudaMalloc(&in, buffer_bytes(&work, call_, input_count)));
        check(cudaMalloc(&out, buffer_bytes(&work, call_, output_count)));
        check(cudaMallocHost(&wrong_, sizeof *wrong_));
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    GpuBuffers(const GpuBuffers &) = delete;
    GpuBuffers &operator=(const GpuBuffers &) = delete;

    ~GpuBuffers()
    {
        cudaStreamDestroy(stream);
        cudaFreeHost(wrong_);
        cudaFree(out);
        cudaFree(in);
    }

    void drain()
    {
        check(cudaGetLastError());
        check(cudaStreamSynchronize(stream));
    }

    void fill(size_t count)
    {
        forget_old_error();
        call_.count = count;
        check(cudaMemsetAsync(out, POISON, output_count(call_) * sizeof(float), stream));
        write_input<<<BLOCKS, THREADS, 0, stream>>>(in, input_count(call_), call_);
        drain();
    }

    void check_output()
    {
        forget_old_error();
        *wrong_ = false;
        find_wrong<<<BLOCKS, THREADS, 0, stream>>>(out, output_count(call_), call_, wrong_);
        drain();
        if (*wrong_)
            fail("the check failed", "the result is wrong");
    }

  private:
    static constexpr int BLOCKS = 512, THREADS = 256;
    call call_;
    bool *wrong_; /* pinned, so that a kernel can write it */

    /* A library may leave behind an error that it has dealt with, which drain would take for ours.
     */
    static void forget_old_error()
    {
        cudaGetLastError();
    }
};

#endif
