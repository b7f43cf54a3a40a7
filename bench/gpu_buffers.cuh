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

/* Reads OPERATIONS RANKS SIZES and the options, and gives the ranks, or exits. */
inline int parse_arguments(work *work, int argc, char **argv, int options_taken)
{
    char *end = nullptr;
    long ranks = take_options(work, argc, argv, 4, options_taken) ? strtol(argv[2], &end, 10) : 0;
    if (ranks < 1 || ranks > MAX_RANKS || *end || !parse_work(work, argv[1], argv[3])) {
        fprintf(stderr, "Usage: %s OPERATIONS RANKS SIZES [OPTION]..., with 1 to %d ranks\n",
                argv[0], MAX_RANKS);
        exit(EXIT_USAGE);
    }
    return (int)ranks;
}

static __global__ void application_kernel(int *word)
{
    ++*word;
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

    GpuBuffers(const work &work, int rank, int ranks)
        : work_(work), call_{work.operations[0], rank, ranks, 0}
    {
        in_.room = buffer_bytes(&work, call_, input_count);
        out_.room = buffer_bytes(&work, call_, output_count);
        check(cudaMalloc(&in_.base, in_.room));
        check(cudaMalloc(&out_.base, out_.room));
        in = reinterpret_cast<float *>(in_.base);
        out = reinterpret_cast<float *>(out_.base);
        if (work.kernel)
            check(cudaMalloc(&word_, sizeof *word_));
        check(cudaMallocHost(&wrong_, sizeof *wrong_));
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        if (work.rotate)
            check(cudaMemsetAsync(in_.base, FILLER, in_.room, stream));
    }

    GpuBuffers(const GpuBuffers &) = delete;
    GpuBuffers &operator=(const GpuBuffers &) = delete;

    ~GpuBuffers()
    {
        cudaStreamDestroy(stream);
        cudaFreeHost(wrong_);
        cudaFree(word_);
        cudaFree(out_.base);
        cudaFree(in_.base);
    }

    void drain()
    {
        check(cudaGetLastError());
        check(cudaStreamSynchronize(stream));
    }

    void fill(operation operation, size_t count)
    {
        forget_old_error();
        call_.operation = operation;
        call_.count = count;
        move_on();
        check(cudaMemsetAsync(out, POISON, output_count(call_) * sizeof(float), stream));
        write_input<<<BLOCKS, THREADS, 0, stream>>>(in, input_count(call_), call_);
        drain();
    }

    /* Queues what the options ask for between two calls. */
    void between_calls()
    {
        move_on();
        if (work_.rewrite && input_count(call_))
            check(cudaMemsetAsync(in, FILLER, input_count(call_) * sizeof(float), stream));
        if (work_.kernel)
            application_kernel<<<1, 1, 0, stream>>>(word_);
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
    const work &work_;
    call call_;
    rotation in_{}, out_{};
    int *word_ = nullptr;
    bool *wrong_; /* pinned, so that a kernel can write it */

    void move_on()
    {
        if (!work_.rotate)
            return;
        in = rotate(&in_, input_count(call_));
        out = rotate(&out_, output_count(call_));
    }

    /* A library may leave behind an error that it has dealt with, which drain would take for ours.
     */
    static void forget_old_error()
    {
        cudaGetLastError();
    }
};

#endif
