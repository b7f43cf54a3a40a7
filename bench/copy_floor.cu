/* copy_floor all_gather RANKS SIZES [--graph]: the time that one kernel takes to do all of an
 * all-gather's copies on one GPU. It reads each input once, writes it to every output, and waits
 * for nobody, so ranks that share that GPU can hardly be faster. */
#include "bench/gpu_buffers.cuh"

#include <algorithm>
#include <cmath>
#include <deque>

struct Copies {
    const float *in[MAX_RANKS];
    float *out[MAX_RANKS];
    int ranks;
    size_t count;
};

struct Grid {
    int blocks_per_multiprocessor, threads;
};

struct Launch {
    Copies copies;
    int blocks, threads; /* for each input */
    GpuBuffers *first;   /* whose stream runs it */
    cudaGraphExec_t batch = nullptr;
};

constexpr Grid GRIDS[] = {{1, 1024}, {2, 512}, {4, 512}, {8, 256}, {32, 256}};

/* A row of the grid copies one rank's input. */
template <typename Word> __global__ void copy_all(const __grid_constant__ Copies copies)
{
    size_t words = copies.count * sizeof(float) / sizeof(Word);
    const Word *in = reinterpret_cast<const Word *>(copies.in[blockIdx.y]);
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
        Word word = in[i];
        for (int rank = 0; rank < copies.ranks; rank++)
            reinterpret_cast<Word *>(copies.out[rank])[blockIdx.y * words + i] = word;
    }
}

/* Other counts leave the outputs' blocks unaligned for 16-byte accesses. */
static bool is_wide(size_t count)
{
    return count * sizeof(float) % sizeof(float4) == 0;
}

static void queue_batch(const Launch &launch, int calls)
{
    auto kernel = is_wide(launch.copies.count) ? copy_all<float4> : copy_all<float>;
    dim3 grid(launch.blocks, launch.copies.ranks);
    if (launch.batch)
        check(cudaGraphLaunch(launch.batch, launch.first->stream));
    else
        for (int i = 0; i < calls; i++)
            kernel<<<grid, launch.threads, 0, launch.first->stream>>>(launch.copies);
}

static double run_batch(void *context, int calls)
{
    const Launch &launch = *static_cast<Launch *>(context);
    double start = clock_microseconds();
    queue_batch(launch, calls);
    launch.first->drain();
    return (clock_microseconds() - start) / calls;
}

static void capture_batch(Launch &launch, int calls)
{
    cudaGraph_t graph;
    check(cudaStreamBeginCapture(launch.first->stream, cudaStreamCaptureModeRelaxed));
    queue_batch(launch, calls);
    check(cudaStreamEndCapture(launch.first->stream, &graph));
    check(cudaGraphInstantiate(&launch.batch, graph));
    check(cudaGraphDestroy(graph));
}

static double time_grid(std::deque<GpuBuffers> &buffers, const Copies &copies, Grid grid,
                        bool graph)
{
    int multiprocessors;
    check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    size_t words = is_wide(copies.count) ? copies.count / 4 : copies.count;
    size_t useful = (words + grid.threads - 1) / grid.threads;
    size_t allowed = std::max(1, multiprocessors * grid.blocks_per_multiprocessor / copies.ranks);
    Launch launch{copies, (int)std::min(useful, allowed), grid.threads, &buffers.front()};

    int calls = calls_in_batch(run_batch, &launch, MAX_STREAM_CALLS);
    if (graph)
        capture_batch(launch, calls);
    for (GpuBuffers &each : buffers)
        each.fill(ALL_GATHER, copies.count);
    double microseconds = median_of_batches(run_batch, &launch, calls);
    if (graph)
        check(cudaGraphExecDestroy(launch.batch));
    for (GpuBuffers &each : buffers)
        each.check_output();
    return microseconds;
}

int main(int argc, char **argv)
{
    work wanted;
    Copies copies{};
    copies.ranks = parse_arguments(&wanted, argc, argv, TAKES_GRAPH);
    if (wanted.operation_count > 1 || wanted.operations[0] != ALL_GATHER) {
        fputs("copy_floor: only all_gather has a floor\n", stderr);
        return EXIT_USAGE;
    }

    std::deque<GpuBuffers> buffers;
    for (int rank = 0; rank < copies.ranks; rank++) {
        buffers.emplace_back(wanted, rank, copies.ranks);
        copies.in[rank] = buffers.back().in;
        copies.out[rank] = buffers.back().out;
    }
    print_heading(operation_names[ALL_GATHER]);
    for (int i = 0; i < wanted.size_count; i++) {
        copies.count = wanted.counts[i];
        double best = INFINITY;
        for (Grid grid : GRIDS)
            best = std::min(best, time_grid(buffers, copies, grid, wanted.graph));
        print_time(copies.count, best);
    }
    return EXIT_SUCCESS;
}
