/* Buffers of every kind may be allocated and freed at any time, even while a call waits. */
#include "base/clock.h"
#include "tests/gpu/letters.h"

#include <cuda.h>
#include <dlfcn.h>
#include <initializer_list>

#define DRIVER(function, ...) \
    EXPECT(((decltype(&function))driver_function(#function))(__VA_ARGS__) == CUDA_SUCCESS)

static void *driver_function(const char *name)
{
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : nullptr;
    EXPECT(function);
    return function;
}

enum source { MALLOC, POOL, SEGMENTS, RONDO_ALLOC, MANAGED, PINNED, SOURCES };

/* Past the size from which processes read each other's buffers. */
constexpr size_t BLOCK = 2 * MIB + 8, SEGMENT = 2 * MIB;

/* One range of addresses over several allocations, as PyTorch's expandable segments are. */
static unsigned char *map_segments(size_t bytes, int device)
{
    CUdeviceptr start;
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemAddressReserve, &start, bytes, 0, 0, 0);
    for (size_t at = 0; at < bytes; at += SEGMENT) {
        CUmemGenericAllocationHandle handle;
        DRIVER(cuMemCreate, &handle, SEGMENT, &kind, 0);
        DRIVER(cuMemMap, start + at, SEGMENT, 0, handle, 0);
        DRIVER(cuMemRelease, handle);
    }
    DRIVER(cuMemSetAccess, start, bytes, &access, 1);
    return (unsigned char *)start;
}

static unsigned char *take(source from, size_t bytes, const workspace &space)
{
    const memory_kind kinds[] = {DEVICE_MEMORY, POOL_MEMORY,    DEVICE_MEMORY,
                                 DEVICE_MEMORY, MANAGED_MEMORY, PINNED_MEMORY};
    void *data;
    if (from == SEGMENTS)
        return map_segments(round_up(bytes, SEGMENT), gpu_of(space.rank));
    if (from != RONDO_ALLOC)
        return allocate_kind(kinds[from], bytes, space.stream);
    EXPECT_OK(rondo_alloc(bytes, gpu_of(space.rank), &data));
    return (unsigned char *)data;
}

static void give_back(source from, unsigned char *data, size_t bytes, const workspace &space)
{
    if (from == SEGMENTS) {
        for (size_t at = 0; at < bytes; at += SEGMENT)
            DRIVER(cuMemUnmap, (CUdeviceptr)data + at, SEGMENT);
        DRIVER(cuMemAddressFree, (CUdeviceptr)data, round_up(bytes, SEGMENT));
    } else if (from == RONDO_ALLOC) {
        EXPECT_OK(rondo_free(data));
    } else if (from == POOL) {
        EXPECT_CUDA(cudaFreeAsync(data, space.stream));
        EXPECT_CUDA(cudaStreamSynchronize(space.stream));
    } else {
        free_kind(from == PINNED ? PINNED_MEMORY : DEVICE_MEMORY, data);
    }
}

/* Most rounds use cudaMalloc, which gives the last round's address again. No barrier keeps one
 * rank's free from another's call. */
static void run_round(const rank *self, const void *shared, unsigned round)
{
    workspace space = *(const workspace *)shared;
    source from = round % 8 > 1 ? MALLOC : source((round / 8 + self->rank) % SOURCES);
    bool on_stream = round % 2;
    expect_context("round %u, source %d, %s", round, from, on_stream ? "stream" : "host");
    const size_t in_room = round_up(BLOCK, CACHE_LINE) + 2 * GUARD_BYTES;
    const size_t bytes = in_room * (1 + self->size);
    unsigned char *data = take(from, bytes, space);
    space.in = data + GUARD_BYTES;
    space.out = space.in + in_room;
    gather call = {BLOCK, round};
    gather_prepare(space, call);
    if (!on_stream)
        workspace_verify(space);
    EXPECT_OK(
        gather_call(space, call, self->comm, on_stream ? rondo_on(space.stream) : rondo_now()));
    gather_check(space, call);
    workspace_verify(space);
    give_back(from, data, bytes, space);
}

static void use_in_every_way(const rank *self, const workspace &space, unsigned seed)
{
    for (rondo_when when : {rondo_now(), rondo_on(space.stream)}) {
        const gather call = {space.largest, seed++};
        gather_prepare(space, call);
        workspace_verify(space);
        EXPECT_OK(gather_call(space, call, self->comm, when));
        gather_check(space, call);
        const letter mail = {1 - self->rank, space.largest, seed++};
        self->rank ? letter_await(space, mail) : letter_write(space, mail);
        workspace_verify(space);
        EXPECT_OK(self->rank ? letter_receive(space, mail, self->comm, when)
                             : letter_send(space, mail, self->comm, when));
        if (self->rank)
            letter_check(space, mail);
        workspace_verify(space);
    }
}

/* A mapping holds the whole of an allocation, however little of it was sent. So one measure tells
 * it from what Rondo keeps for itself, and from what other programs take meanwhile. No call comes
 * before the first, since UCX treats the first buffer that it sees apart. */
static void freed_memory_returns(rank *self)
{
    constexpr size_t ALLOCATION = 1024 * MIB;
    workspace own = workspace_open(self, 40 * MIB + 8), space = own;
    for (source from : {MALLOC, RONDO_ALLOC, POOL, SEGMENTS}) {
        expect_context("source %d", from);
        unsigned char *data = take(from, ALLOCATION, space);
        space.in = data + GUARD_BYTES;
        space.out = space.in + ALLOCATION / 2;
        use_in_every_way(self, space, 4 * from);
        long before = free_gpu_memory(self);
        give_back(from, data, ALLOCATION, space);
        long returned = free_gpu_memory(self) - before;
        size_t freed = ALLOCATION * (gpu_of(0) == gpu_of(1) ? 2 : 1);
        if (returned < (long)(freed - ALLOCATION / 2))
            FAIL("of %zu MiB that were freed, %ld came back", freed / MIB, returned / (long)MIB);
    }
    workspace_close(self, own);
}

template <int> __global__ static void newcomer()
{
}

/* Rank 1 comes late, and the others go straight on to what waits for the whole GPU. */
template <int which>
static void block_driver(const rank *self, const workspace &space, size_t bytes, bool messages)
{
    expect_context("a free and a first launch behind %s of %zu bytes",
                   messages ? "a message" : "an all-gather", bytes);
    unsigned char *spare = allocate_kind(DEVICE_MEMORY, 4 * MIB, nullptr);
    const letter mail = {1 - self->rank, bytes, which};
    const bool sends = self->rank == which % 2;
    if (messages)
        sends ? letter_write(space, mail) : letter_await(space, mail);
    rank_barrier(self);
    if (self->rank == 1)
        clock_sleep(0.03);
    if (!messages)
        gather_on_stream(space, {bytes, which}, self->comm);
    else if (sends)
        EXPECT_OK(letter_send(space, mail, self->comm, rondo_on(space.stream)));
    else
        EXPECT_OK(letter_receive(space, mail, self->comm, rondo_on(space.stream)));
    newcomer<which><<<1, 1, 0, space.stream>>>();
    free_kind(DEVICE_MEMORY, spare);
    if (messages && !sends)
        letter_check(space, mail);
    EXPECT_OK(rondo_comm_sync(self->comm));
    workspace_verify(space);
}

static void any_buffer(rank *self)
{
    workspace space = workspace_open(self, 40 * MIB);
    block_driver<0>(self, space, KIB, false);
    block_driver<1>(self, space, 40 * MIB, false);
    block_driver<2>(self, space, KIB, true);
    block_driver<3>(self, space, KIB, true);
    block_driver<4>(self, space, 40 * MIB, true);
    block_driver<5>(self, space, 40 * MIB, true);
    constexpr unsigned CYCLE = 8 * SOURCES;
    bool is_slow = job_says("RONDO_TRANSPORTS=ucx") && !getenv("TEST_THOROUGH");
    expect_level_memory(self, run_round, &space, CYCLE, (is_slow ? 3 : 21) * CYCLE);
    workspace_close(self, space);
}

static const test tests[] = {
    {"memory that has been sent and received is free as soon as it is freed", freed_memory_returns,
     "2 threads; 2 processes; 2 threads" UCX "; 2 processes" UCX
     "; 2 processes RONDO_NODE_SIZE=1; 2 processes UCX_TLS=^cuda_ipc" UCX},
    {"a free or a first launch never blocks a call, and freed buffers leave nothing behind",
     any_buffer, "2 threads; 2 processes; 2 threads" UCX "; 2 processes" UCX},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
