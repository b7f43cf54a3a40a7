/* Times rondo_convert on a GPU, beside a cudaMemcpyAsync that moves as many bytes. Bandwidth counts
 * what is read and what is written. */
#include <rondo.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

constexpr size_t TRAFFIC = size_t(1) << 30; /* for each call; far more than any cache holds */
constexpr int CALLS = 8;

static void need(bool succeeded, const char *error)
{
    if (!succeeded) {
        fprintf(stderr, "convert_times: %s\n", error);
        exit(1);
    }
}

static void need(cudaError_t error)
{
    need(error == cudaSuccess, cudaGetErrorString(error));
}

static void need(rondo_status status)
{
    need(status == RONDO_OK, rondo_last_error());
}

__global__ void fill(uint32_t *words)
{
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    words[i] = uint32_t(i) * 0x9e3779b9U;
}

struct bench {
    char *in, *out;
    cudaStream_t stream;
    cudaEvent_t start, stop;

    /* The first call is not timed, and keeps the GPU busy while the others are queued. */
    template <typename F> double gigabytes_a_second(size_t traffic, F call) const
    {
        call();
        need(cudaEventRecord(start, stream));
        for (int i = 0; i < CALLS; i++)
            call();
        need(cudaEventRecord(stop, stream));
        need(cudaEventSynchronize(stop));
        float milliseconds;
        need(cudaEventElapsedTime(&milliseconds, start, stop));
        return double(traffic) * CALLS / milliseconds / 1e6;
    }

    double copy() const
    {
        return gigabytes_a_second(TRAFFIC, [&] {
            need(cudaMemcpyAsync(out, in, TRAFFIC / 2, cudaMemcpyDeviceToDevice, stream));
        });
    }

    /* The input starts `offset` elements past an aligned address. */
    double convert(rondo_type from, rondo_type to, size_t offset = 0) const
    {
        size_t each = rondo_type_size(from) + rondo_type_size(to), count = TRAFFIC / each;
        const char *source = in + offset * rondo_type_size(from);
        return gigabytes_a_second(count * each, [&] {
            need(rondo_convert(source, from, out, to, count, rondo_on(stream)));
        });
    }
};

static void print_main_pairs(const bench &gpu, double copy)
{
    const rondo_type pairs[][2] = {
        {RONDO_FLOAT32, RONDO_FLOAT16},      {RONDO_FLOAT16, RONDO_FLOAT32},
        {RONDO_FLOAT32, RONDO_BFLOAT16},     {RONDO_BFLOAT16, RONDO_FLOAT32},
        {RONDO_BFLOAT16, RONDO_FLOAT8_E4M3}, {RONDO_FLOAT8_E4M3, RONDO_BFLOAT16},
        {RONDO_FLOAT64, RONDO_FLOAT32},      {RONDO_FLOAT32, RONDO_FLOAT64},
        {RONDO_FLOAT32, RONDO_INT8},         {RONDO_INT64, RONDO_INT32}};
    printf("%-12s %-12s %6s %8s %11s\n", "from", "to", "GB/s", "of copy", "misaligned");
    for (const rondo_type *pair : pairs) {
        double rate = gpu.convert(pair[0], pair[1]);
        printf("%-12s %-12s %6.0f %7.0f%% %10.0f%%\n", rondo_type_name(pair[0]),
               rondo_type_name(pair[1]), rate, 100 * rate / copy,
               100 * gpu.convert(pair[0], pair[1], 1) / copy);
    }
}

static void print_every_pair(const bench &gpu, double copy)
{
    double least = 1e9;
    printf("\nPercent of the copy's, from each row's type to each column's, in the same order:\n");
    for (rondo_type from = RONDO_BOOL; from <= RONDO_FLOAT64; from++) {
        printf("%-12s", rondo_type_name(from));
        for (rondo_type to = RONDO_BOOL; to <= RONDO_FLOAT64; to++) {
            double percent = 100 * gpu.convert(from, to) / copy;
            least = std::min(least, percent);
            printf(" %3.0f", percent);
        }
        printf("\n");
    }
    printf("The least is %.0f%%.\n", least);
}

int main()
{
    bench gpu;
    need(cudaMalloc(&gpu.in, TRAFFIC));
    need(cudaMalloc(&gpu.out, TRAFFIC));
    need(cudaStreamCreate(&gpu.stream));
    need(cudaEventCreate(&gpu.start));
    need(cudaEventCreate(&gpu.stop));
    fill<<<TRAFFIC / sizeof(uint32_t) / 256, 256, 0, gpu.stream>>>((uint32_t *)gpu.in);
    need(cudaGetLastError());
    double copy = 0;
    for (int i = 0; i < 10; i++)
        copy = std::max(copy, gpu.copy());
    printf("cudaMemcpyAsync moves %.0f GB/s.\n\n", copy);
    print_main_pairs(gpu, copy);
    print_every_pair(gpu, copy);
    return 0;
}
