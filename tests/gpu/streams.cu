/* Rings have streams of their own, which events order against compute and graphs can capture. */
#include "base/clock.h"
#include "tests/gpu/workspace.h"

#include <dlfcn.h>
#include <initializer_list>

static cudaStream_t stream_of(rondo_comm *comm)
{
    void *stream;
    EXPECT_OK(rondo_comm_stream(comm, &stream));
    return (cudaStream_t)stream;
}

/* Leaves the call's input and result in the buffers, with the ranks connected and idle. */
static void settle(const rank *self, const workspace &space, const gather &call)
{
    gather_on_stream(space, call, self->comm);
    EXPECT_OK(rondo_comm_sync(self->comm));
    workspace_verify(space);
    rank_barrier(self);
}

static void expect_held_back(cudaStream_t stream)
{
    clock_sleep(0.03);
    EXPECT(cudaStreamQuery(stream) == cudaErrorNotReady);
    cudaGetLastError(); /* the runtime may have kept that answer as an error */
}

/* The producer is held until the host has seen the all-gather either wait for it or pass it. */
static void slow_producer(const rank *self, const workspace &space, size_t bytes, bool waits)
{
    gather stale = {bytes, 1}, fresh = {bytes, 2};
    settle(self, space, stale);
    gather_prepare(space, stale);
    workspace_verify(space);

    workspace_hold(space, space.stream);
    gather_fill_input(space, fresh);
    if (waits)
        EXPECT_OK(rondo_wait_compute(self->comm, space.stream));
    EXPECT_OK(gather_call(space, fresh, self->comm, rondo_on_ring()));
    if (waits)
        expect_held_back(stream_of(self->comm));
    else
        EXPECT_OK(rondo_comm_sync(self->comm));
    rank_barrier(self);
    workspace_release(space);

    EXPECT_OK(rondo_comm_sync(self->comm));
    gather_check(space, waits ? fresh : stale);
    workspace_verify(space);
}

/* The all-gather is held until the host has seen the consumer either wait for it or pass it. */
static void early_consumer(const rank *self, const workspace &space, size_t bytes, bool waits)
{
    gather stale = {bytes, 3}, fresh = {bytes, 4};
    settle(self, space, stale);
    gather_fill_input(space, fresh);
    workspace_verify(space);

    workspace_hold(space, stream_of(self->comm));
    EXPECT_OK(gather_call(space, fresh, self->comm, rondo_on_ring()));
    if (waits)
        EXPECT_OK(rondo_wait_comm(self->comm, space.stream));
    gather_check(space, waits ? fresh : stale);
    if (waits)
        expect_held_back(space.stream);
    else
        workspace_verify(space);
    rank_barrier(self);
    workspace_release(space);

    EXPECT_OK(rondo_comm_sync(self->comm));
    gather_check(space, fresh);
    workspace_verify(space);
}

static void with_and_without(const rank *self,
                             void (*race)(const rank *, const workspace &, size_t, bool))
{
    workspace space = workspace_open(self, MIB);
    for (size_t bytes : {KIB, MIB}) {
        for (bool waits : {true, false}) {
            expect_context("%zu bytes, %s the wait", bytes, waits ? "with" : "without");
            race(self, space, bytes, waits);
        }
    }
    workspace_close(self, space);
}

static void wait_compute(rank *self)
{
    with_and_without(self, slow_producer);
}

static void wait_comm(rank *self)
{
    with_and_without(self, early_consumer);
}

static void replayed(rank *self)
{
    workspace space = workspace_open(self, 3 * MIB);
    settle(self, space, {8, 0});
    gather calls[2] = {{100, 0}, {3 * MIB, 0}};
    cudaGraphExec_t graphs[2];
    for (int i = 0; i < 2; i++)
        graphs[i] = gather_capture(self, space, calls[i], self->comm);
    for (unsigned seed = 1; seed <= 24; seed++) {
        expect_context("seed %u", seed);
        unsigned which = seed / 2 % 2;
        calls[which].seed = seed;
        gather_prepare(space, calls[which]);
        EXPECT_CUDA(cudaGraphLaunch(graphs[which], space.stream));
        gather_check(space, calls[which]);
        if (seed % 3 == 0)
            gather_on_stream(space, {seed % 2 ? 77 : MIB, 100 + seed}, self->comm);
    }
    EXPECT_OK(rondo_comm_sync(self->comm));
    workspace_close(self, space);
    for (cudaGraphExec_t graph : graphs)
        EXPECT_CUDA(cudaGraphExecDestroy(graph));
}

static void drive_in_group(rondo_comm **comms, workspace *spaces, int size, const gather &call)
{
    for (int i = 0; i < size; i++) {
        EXPECT_CUDA(cudaSetDevice(gpu_of(i)));
        gather_prepare(spaces[i], call);
        EXPECT_OK(rondo_wait_compute(comms[i], spaces[i].stream));
    }
    EXPECT_OK(rondo_group_begin());
    for (int i = 0; i < size; i++)
        EXPECT_OK(gather_call(spaces[i], call, comms[i], rondo_on_ring()));
    EXPECT_OK(rondo_group_end());
    int current;
    EXPECT_CUDA(cudaGetDevice(&current));
    EXPECT(current == gpu_of(size - 1));
    for (int i = 0; i < size; i++) {
        EXPECT_CUDA(cudaSetDevice(gpu_of(i)));
        EXPECT_OK(rondo_wait_comm(comms[i], spaces[i].stream));
        gather_check(spaces[i], call);
    }
}

static void drive_and_free(rondo_comm **comms, int size)
{
    workspace spaces[MOST_RANKS];
    for (int i = 0; i < size; i++) {
        EXPECT(rondo_rank(comms[i]) == i && rondo_size(comms[i]) == size);
        EXPECT(rondo_comm_device(comms[i]) == gpu_of(i));
        spaces[i] = workspace_new(i, size, 4 * MIB);
    }
    unsigned seed = 0;
    for (size_t bytes : {(size_t)1, 10 * KIB, 4 * MIB, (size_t)24})
        drive_in_group(comms, spaces, size, {bytes, ++seed});
    for (int i = 0; i < size; i++) {
        EXPECT_OK(rondo_comm_sync(comms[i]));
        workspace_verify(spaces[i]);
    }
    for (int i = 0; i < size; i++) {
        workspace_free(spaces[i]);
        EXPECT_OK(rondo_comm_free(&comms[i]));
    }
}

static void one_thread_drives_all(rank *)
{
    const int devices[] = {gpu_of(0), gpu_of(1), gpu_of(2), gpu_of(3)};
    rondo_comm *comms[COUNT_OF(devices)];
    EXPECT_OK(rondo_comm_init_all(devices, COUNT_OF(devices), 0, comms));
    drive_and_free(comms, COUNT_OF(devices));
}

static void every_gpu(rank *)
{
    rondo_comm *comms[MOST_RANKS];
    EXPECT_OK(rondo_comm_init_all(nullptr, 0, 7, nullptr));
    EXPECT_REFUSED(rondo_ring_get(7, gpu_count(), &comms[0]), "7");
    for (int gpu = 0; gpu < gpu_count(); gpu++)
        EXPECT_OK(rondo_ring_get(7, gpu, &comms[gpu]));
    drive_and_free(comms, gpu_count());
}

/* The runtime would make a context current if asked, so this asks the driver. */
static void *current_context()
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context = nullptr;
    EXPECT(driver);
    auto get_current = (int (*)(void **))dlsym(driver, "cuCtxGetCurrent");
    EXPECT(get_current && get_current(&context) == 0);
    dlclose(driver);
    return context;
}

/* The thread starts with no context, so a change shows even on a machine with one GPU. */
static void current_device_is_kept(rank *)
{
    const int devices[] = {gpu_of(0), gpu_of(1)};
    void *before = current_context();
    rondo_comm *comms[2];
    EXPECT_OK(rondo_comm_init_all(devices, 2, 0, comms));
    EXPECT(current_context() == before);
    EXPECT_OK(rondo_group_begin());
    for (rondo_comm *comm : comms)
        EXPECT_OK(rondo_all_gather(nullptr, nullptr, 0, RONDO_BYTE, comm, rondo_on_ring()));
    EXPECT_OK(rondo_group_end());
    for (rondo_comm *comm : comms)
        EXPECT_OK(rondo_comm_sync(comm));
    EXPECT(current_context() == before);
    for (rondo_comm *&comm : comms)
        EXPECT_OK(rondo_comm_free(&comm));
    EXPECT(current_context() == before);
}

static void attaches_at_first_call(rank *self)
{
    workspace space = workspace_open(self, MIB);
    EXPECT(rondo_comm_device(self->comm) == RONDO_HOST);
    EXPECT_STATUS(rondo_wait_compute(self->comm, space.stream), RONDO_ERROR_UNSUPPORTED);
    EXPECT_MESSAGE("communicator");
    settle(self, space, {MIB, 1});
    EXPECT(rondo_comm_device(self->comm) == gpu_of(self->rank));
    EXPECT_OK(rondo_wait_compute(self->comm, space.stream));
    workspace_close(self, space);
}

/* One ring finishes a call while the other's stream is held with a call queued behind. */
static void two_rings(rank *self)
{
    rondo_comm *second;
    EXPECT_OK(rondo_ring_create(self->comm, 1, nullptr, 0, &second, rondo_now()));
    EXPECT(rondo_comm_device(second) == gpu_of(self->rank));
    EXPECT(stream_of(second) != stream_of(self->comm));
    rondo_comm *rings[2] = {self->comm, second};
    workspace spaces[2] = {workspace_open(self, MIB), workspace_open(self, MIB)};
    for (unsigned turn = 0; turn < 6; turn++) {
        expect_context("turn %u", turn);
        bool holds = turn >= 4;
        gather calls[2] = {{turn % 2 ? KIB : MIB, 2 * turn}, {MIB, 2 * turn + 1}};
        if (holds)
            workspace_hold(spaces[0], stream_of(rings[0]));
        for (int i = 0; i < 2; i++) {
            gather_prepare(spaces[i], calls[i]);
            EXPECT_OK(rondo_wait_compute(rings[i], spaces[i].stream));
            EXPECT_OK(gather_call(spaces[i], calls[i], rings[i], rondo_on_ring()));
            EXPECT_OK(rondo_wait_comm(rings[i], spaces[i].stream));
            gather_check(spaces[i], calls[i]);
        }
        EXPECT_OK(rondo_comm_sync(rings[1]));
        workspace_verify(spaces[1]);
        workspace_release(spaces[0]);
        EXPECT_OK(rondo_comm_sync(rings[0]));
        workspace_verify(spaces[0]);
        rank_barrier(self);
    }
    for (workspace &space : spaces)
        workspace_close(self, space);
    EXPECT_OK(rondo_comm_free(&second));
}

static void gather_on(const rank *self, workspace space, cudaStream_t stream, const char *name)
{
    space.stream = stream;
    unsigned seed = 0;
    for (const char *direct_copy : {"1", "0"}) {
        EXPECT_OK(rondo_comm_set(self->comm, "direct_copy", direct_copy));
        for (size_t bytes : {(size_t)8, 20 * KIB, MIB}) {
            expect_context("%s, %zu bytes, direct_copy %s", name, bytes, direct_copy);
            settle(self, space, {bytes, ++seed});
        }
    }
}

/* Kernels on one stream cannot wait for each other. A stream belongs to one GPU, so each rank takes
 * that of the first rank on its own. */
static void streams_in_common(rank *self)
{
    workspace space = workspace_open(self, MIB);
    long streams[MOST_RANKS];
    rank_exchange(self, (long)space.stream, streams);
    gather_on(self, space, (cudaStream_t)streams[gpu_of(self->rank)], "one stream for all");
    gather_on(self, space, nullptr, "the NULL stream");
    gather_on(self, space, cudaStreamPerThread, "cudaStreamPerThread");
    gather_on(self, space, self->rank == 1 ? cudaStreamPerThread : nullptr, "one of each");
    workspace_close(self, space);
}

static int priority_of(rondo_comm *comm)
{
    int priority;
    EXPECT_CUDA(cudaStreamGetPriority(stream_of(comm), &priority));
    return priority;
}

static void high_priority(rank *self)
{
    int lowest, highest;
    EXPECT_CUDA(cudaSetDevice(gpu_of(self->rank)));
    EXPECT_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    rondo_comm *urgent;
    EXPECT_OK(rondo_comm_set(self->comm, "priority", "high"));
    EXPECT_OK(rondo_ring_create(self->comm, 1, nullptr, 0, &urgent, rondo_now()));
    EXPECT(priority_of(self->comm) == lowest);
    EXPECT(priority_of(urgent) == highest);
    EXPECT_OK(rondo_comm_free(&urgent));
}

static const test tests[] = {
    {"a slow producer's data is right with rondo_wait_compute and stale without", wait_compute,
     "2 threads; 2 processes"},
    {"a consumer's data is right with rondo_wait_comm and stale without", wait_comm,
     "2 threads; 2 processes"},
    {"a captured call replays with new data between eager calls", replayed,
     "3 threads; 3 processes; 2 processes" UCX},
    {"one thread drives all ranks in a group", one_thread_drives_all, "1 bare thread"},
    {"a count of 0 makes a rank on every GPU", every_gpu, "1 bare thread"},
    {"the thread's current device is kept", current_device_is_kept, "1 bare thread"},
    {"the first stream-ordered call attaches", attaches_at_first_call,
     "2 unattached threads; 2 unattached processes"},
    {"two rings run at once on their own streams", two_rings, "2 threads; 2 processes"},
    {"ranks may pass the same stream, the NULL stream or the per-thread one", streams_in_common,
     "3 threads"},
    {"a ring that is made with a high priority has it on its stream", high_priority, "1 thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
