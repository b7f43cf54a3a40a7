/* PROGRAM OPERATIONS RANKS SIZES: the microseconds that it takes to make a process's first
 * communicator, and the MiB of GPU memory that a rank of it holds once it has made those calls. The
 * ranks are threads on the first GPU. The CUDA context and the buffers are not counted. Memory is
 * read as what the GPU has free, so nothing else may use it meanwhile. */
#ifndef RONDO_BENCH_SETUP_COSTS_CUH
#define RONDO_BENCH_SETUP_COSTS_CUH

#include "bench/gpu_buffers.cuh"

#include <deque>
#include <thread>
#include <vector>

template <typename Function> void on_every_rank(int ranks, Function function)
{
    std::vector<std::thread> threads;
    threads.reserve(ranks);
    for (int rank = 0; rank < ranks; rank++)
        threads.emplace_back([=] {
            check(cudaSetDevice(0));
            function(rank);
        });
    for (std::thread &thread : threads)
        thread.join();
}

inline double free_mebibytes()
{
    size_t free, total;
    check(cudaMemGetInfo(&free, &total));
    return (double)free / (1 << 20);
}

template <typename Ranks>
void call_and_check(Ranks &library, std::deque<GpuBuffers> &buffers, operation operation,
                    size_t count)
{
    if (operation != ALL_GATHER && operation != ALL_REDUCE)
        fail(operation_names[operation], "only all_gather and all_reduce are called");
    for (GpuBuffers &each : buffers)
        each.fill(operation, count);
    on_every_rank((int)buffers.size(), [&](int rank) {
        library.call(rank, operation, buffers[rank], count);
        check(cudaStreamSynchronize(buffers[rank].stream));
    });
    for (GpuBuffers &each : buffers)
        each.check_output();
}

/* Constructing a `Ranks` makes the communicator. */
template <typename Ranks> int print_setup_costs(int argc, char **argv)
{
    work wanted;
    int ranks = parse_arguments(&wanted, argc, argv, 0);
    std::deque<GpuBuffers> buffers;
    for (int rank = 0; rank < ranks; rank++) {
        buffers.emplace_back(wanted, rank, ranks);
        buffers.back().fill(wanted.operations[0], wanted.counts[0]);
    }

    double free_before = free_mebibytes(), start = clock_microseconds();
    Ranks library(ranks);
    double microseconds = clock_microseconds() - start;
    for (int listed = 0; listed < wanted.operation_count; listed++)
        for (int i = 0; i < sizes_of(&wanted, wanted.operations[listed]); i++)
            call_and_check(library, buffers, wanted.operations[listed], wanted.counts[i]);

    print_heading("making");
    print_time(0, microseconds);
    print_heading("memory");
    print_time(0, (free_before - free_mebibytes()) / ranks);
    return EXIT_SUCCESS;
}

#endif
