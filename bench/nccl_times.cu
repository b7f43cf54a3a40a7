/* nccl_times OPERATIONS RANKS SIZES [--graph] [--processes] [--rotate SIZE] [--rewrite] [--kernel]:
 * times and checks operations of NCCL. The ranks are threads or processes, and take the GPUs in
 * turn. To share a GPU they need the settings that bench/compare gives. */
#include "bench/gpu_buffers.cuh"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <nccl.h>
#include <new>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

/* It lies in memory that processes share. */
struct Job {
    work wanted;
    int ranks;
    ncclUniqueId id;
    std::atomic<long> arrivals{0};
    double times[MAX_RANKS];
};

struct Rank {
    Job &job;
    int rank;
    GpuBuffers &buffers;
    ncclComm_t comm = nullptr;
    enum operation operation = ALL_GATHER;
    size_t count = 0;
    cudaGraphExec_t batch = nullptr;
};

static void check(ncclResult_t result)
{
    if (result)
        fail("NCCL failed", ncclGetErrorString(result));
}

/* It spins, since the time that a sleeping rank takes to wake would count against NCCL. Each
 * arrival releases that rank's writes, and pairs with the other ranks' loads. */
static void barrier(Job &job)
{
    long all = (job.arrivals.fetch_add(1) / job.ranks + 1) * job.ranks;
    while (job.arrivals.load() < all)
        std::this_thread::yield();
}

static ncclResult_t shift(const Rank &self)
{
    const GpuBuffers &buffers = self.buffers;
    int ranks = self.job.ranks;
    check(ncclGroupStart());
    check(ncclRecv(buffers.out, self.count, ncclFloat, (self.rank + ranks - 1) % ranks, self.comm,
                   buffers.stream));
    check(ncclSend(buffers.in, self.count, ncclFloat, (self.rank + 1) % ranks, self.comm,
                   buffers.stream));
    return ncclGroupEnd();
}

static ncclResult_t call_once(const Rank &self)
{
    float *in = self.buffers.in, *out = self.buffers.out;
    cudaStream_t stream = self.buffers.stream;
    switch (self.operation) {
    case ALL_GATHER:
        return ncclAllGather(in, out, self.count, ncclFloat, self.comm, stream);
    case ALL_REDUCE:
        return ncclAllReduce(in, out, self.count, ncclFloat, ncclSum, self.comm, stream);
    case BROADCAST:
        return ncclBroadcast(in, out, self.count, ncclFloat, ROOT, self.comm, stream);
    case REDUCE:
        return ncclReduce(in, out, self.count, ncclFloat, ncclSum, ROOT, self.comm, stream);
    case REDUCE_SCATTER:
        return ncclReduceScatter(in, out, self.count, ncclFloat, ncclSum, self.comm, stream);
    case ALL_TO_ALL:
        return ncclAlltoAll(in, out, self.count, ncclFloat, self.comm, stream);
    case SEND_RECV:
        return shift(self);
    default:
        fail(operation_names[self.operation], "nccl_times does not time it");
    }
}

static void queue_batch(const Rank &self, int calls)
{
    if (self.batch)
        check(cudaGraphLaunch(self.batch, self.buffers.stream));
    else
        for (int i = 0; i < calls; i++) {
            self.buffers.between_calls();
            check(call_once(self));
        }
}

static double run_batch(void *context, int calls)
{
    Rank &self = *static_cast<Rank *>(context);
    Job &job = self.job;
    barrier(job);
    double start = clock_microseconds();
    queue_batch(self, calls);
    check(cudaStreamSynchronize(self.buffers.stream));
    job.times[self.rank] = (clock_microseconds() - start) / calls;
    barrier(job);
    return *std::max_element(job.times, job.times + job.ranks);
}

/* The output is poisoned again, so that the check is of the replays. */
static void capture_batch(Rank &self, int calls)
{
    cudaGraph_t graph;
    self.buffers.fill(self.operation, self.count);
    barrier(self.job);
    check(cudaStreamBeginCapture(self.buffers.stream, cudaStreamCaptureModeRelaxed));
    queue_batch(self, calls);
    check(cudaStreamEndCapture(self.buffers.stream, &graph));
    check(cudaGraphInstantiate(&self.batch, graph));
    check(cudaGraphDestroy(graph));
    check(cudaGraphUpload(self.batch, self.buffers.stream));
    check(cudaStreamSynchronize(self.buffers.stream));
}

static double time_calls(Rank &self)
{
    int calls = calls_in_batch(run_batch, &self, MAX_STREAM_CALLS);
    if (self.job.wanted.graph)
        capture_batch(self, calls);
    double microseconds = median_of_batches(run_batch, &self, calls);
    if (self.batch)
        check(cudaGraphExecDestroy(self.batch));
    self.batch = nullptr;
    return microseconds;
}

static void call_on_fresh_input(Rank &self)
{
    self.buffers.fill(self.operation, self.count);
    barrier(self.job);
    check(call_once(self));
    check(cudaStreamSynchronize(self.buffers.stream));
    barrier(self.job);
}

static void run_operation(Rank &self)
{
    const work &wanted = self.job.wanted;
    if (self.rank == 0)
        print_heading(operation_names[self.operation]);
    for (int i = 0; i < sizes_of(&wanted, self.operation); i++) {
        self.count = count_at(&wanted, self.operation, i);
        self.buffers.fill(self.operation, self.count);
        double microseconds = time_calls(self);
        if (spoils_input(&wanted))
            call_on_fresh_input(self);
        self.buffers.check_output();
        barrier(self.job);
        if (self.rank == 0)
            print_time(self.count, microseconds);
    }
}

static void run_rank(Job &job, int rank)
{
    int gpus;
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(rank % gpus));
    if (rank == 0)
        check(ncclGetUniqueId(&job.id));
    GpuBuffers buffers(job.wanted, rank, job.ranks);
    Rank self{job, rank, buffers};
    barrier(job);
    check(ncclCommInitRank(&self.comm, job.ranks, job.id, rank));

    for (int i = 0; i < job.wanted.operation_count; i++) {
        self.operation = job.wanted.operations[i];
        run_operation(self);
    }
    check(ncclCommDestroy(self.comm));
}

static void run_threads(Job &job)
{
    std::vector<std::thread> threads;
    threads.reserve(job.ranks);
    for (int rank = 0; rank < job.ranks; rank++)
        threads.emplace_back(run_rank, std::ref(job), rank);
    for (std::thread &thread : threads)
        thread.join();
}

/* The parent never starts CUDA, which a child could then not use. Its exit ends the ranks. */
static void run_processes(Job &job)
{
    pid_t parent = getpid();
    for (int rank = 0; rank < job.ranks; rank++) {
        pid_t child = fork();
        if (child < 0)
            fail("a rank did not start", strerror(errno));
        if (child)
            continue;
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
            _Exit(EXIT_FAILURE);
        run_rank(job, rank);
        _Exit(EXIT_SUCCESS);
    }
    for (int status; wait(&status) > 0;)
        if (status)
            fail("nccl_times", "a rank failed");
}

int main(int argc, char **argv)
{
    void *shared =
        mmap(nullptr, sizeof(Job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        fail("no memory for the job", strerror(errno));
    Job &job = *new (shared) Job;
    job.ranks = parse_arguments(&job.wanted, argc, argv,
                                TAKES_BETWEEN | TAKES_KERNEL | TAKES_GRAPH | TAKES_PROCESSES);
    (job.wanted.processes ? run_processes : run_threads)(job);
    return EXIT_SUCCESS;
}
