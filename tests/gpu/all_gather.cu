/* All-gather on a GPU is right in every byte, for each algorithm, path and kind of memory. */
#include "tests/gpu/workspace.h"
#include "tests/support/pattern.h"

#include <initializer_list>
#include <stdlib.h>

enum ordering { BY_STREAM, BY_HOST };

/* Each rank draws for itself whatever the ranks need not agree on. Half of the calls are aligned on
 * all ranks, since the widest copies need that. */
static gather draw_gather(const rank *self, size_t bytes, unsigned seed)
{
    unsigned common = seed, own = 4 * (seed * MOST_RANKS + self->rank);
    gather call = {bytes, seed};
    call.in_place = draw(&own, 2);
    if (draw(&common, 2)) {
        call.in_offset = draw(&own, CACHE_LINE);
        call.out_offset = draw(&own, CACHE_LINE);
    } else if (bytes % sizeof(float) == 0) {
        call.type = RONDO_FLOAT32;
    }
    return call;
}

static void gather_from_host(const workspace &space, const gather &call, rondo_comm *comm)
{
    gather_prepare(space, call);
    EXPECT_CUDA(cudaStreamSynchronize(space.stream));
    rondo_request *request = nullptr;
    bool async = (call.seed + space.rank) % 2;
    EXPECT_OK(gather_call(space, call, comm, async ? rondo_async(&request) : rondo_now()));
    EXPECT_OK(rondo_wait(&request));
    gather_check(space, call);
}

static void try_size(const rank *self, const workspace &space, ordering order,
                     const char *algorithm, size_t bytes, unsigned seed)
{
    gather call = draw_gather(self, bytes, seed);
    expect_context("%s by %s, %zu bytes, %s memory, in place %d, offsets %zu and %zu", algorithm,
                   order == BY_HOST ? "host" : "stream", bytes, memory_names[space.kind],
                   call.in_place, call.in_offset, call.out_offset);
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", algorithm));
    if (order == BY_HOST) {
        gather_from_host(space, call, self->comm);
    } else {
        gather_on_stream(space, call, self->comm);
        EXPECT_OK(rondo_comm_sync(self->comm));
    }
    workspace_verify(space);
}

/* Two paths are slow, so more ranks move less there unless $TEST_THOROUGH is set. Through UCX alone
 * the data may cross host memory and TCP. From the host, a process maps each slice that it reads.
 */
static size_t largest_block(const rank *self, ordering order)
{
    if (self->size <= 2 || getenv("TEST_THOROUGH"))
        return 256 * MIB;
    if (job_says("RONDO_TRANSPORTS=ucx"))
        return 128 * MIB / self->size / self->size;
    return order == BY_HOST && job_says("processes") ? 40 * MIB : 256 * MIB;
}

static void sweep(const rank *self, ordering order)
{
    const size_t sizes[] = {0,    1,        3,      8,   17,          100,         KIB,
                            4099, 32 * KIB, 100003, MIB, 2 * MIB + 5, 17 * MIB + 1};
    workspace space = workspace_open(self, largest_block(self, order));
    unsigned seed = 0;
    for (const char *algorithm : {"ring", "tree", "direct", "bruck", "auto"})
        for (size_t bytes : sizes)
            if (bytes <= space.largest / 2)
                try_size(self, space, order, algorithm, bytes, ++seed);
    for (const char *algorithm : {"ring", "tree", "direct"})
        try_size(self, space, order, algorithm, space.largest, ++seed);
    workspace_close(self, space);
}

static void sweep_by_stream(rank *self)
{
    sweep(self, BY_STREAM);
}

static void sweep_by_host(rank *self)
{
    sweep(self, BY_HOST);
}

constexpr int GPU_KINDS = MEMORY_KINDS - DEVICE_MEMORY;

static void try_kind(const rank *self, int kind, unsigned *seed)
{
    workspace space =
        workspace_open(self, MIB + 1, (memory_kind)(DEVICE_MEMORY + kind % GPU_KINDS));
    for (ordering order : {BY_STREAM, BY_HOST})
        for (const char *algorithm : {"ring", "auto"})
            for (size_t bytes : {(size_t)5, 40 * KIB, MIB + 1})
                try_size(self, space, order, algorithm, bytes, ++*seed);
    workspace_close(self, space);
}

/* Freeing between kinds also shows that no rank keeps a stale mapping of a peer's buffer. */
static void kinds_of_memory(rank *self)
{
    unsigned seed = 0;
    for (int kind = 0; kind < GPU_KINDS; kind++) {
        try_kind(self, kind, &seed);
        try_kind(self, kind + self->rank, &seed);
    }
}

static void pageable_beside_device(rank *self)
{
    constexpr size_t BYTES = 300 * KIB;
    workspace space = workspace_open(self, BYTES);
    unsigned char *pageable = (unsigned char *)calloc(self->size, BYTES);
    EXPECT(pageable);
    rondo_when on_stream = rondo_on(space.stream);
    EXPECT_REFUSED(rondo_all_gather(pageable, space.out, 8, RONDO_BYTE, self->comm, on_stream),
                   "in");
    EXPECT_MESSAGE("pageable");
    EXPECT_REFUSED(rondo_all_gather(space.in, pageable, 8, RONDO_BYTE, self->comm, on_stream),
                   "out");
    gather_on_stream(space, {BYTES, 1}, self->comm);
    EXPECT_OK(rondo_comm_sync(self->comm));

    gather call = {BYTES, 2};
    gather_prepare(space, call);
    workspace_verify(space);
    EXPECT_OK(rondo_all_gather(space.in, pageable, BYTES, RONDO_BYTE, self->comm, rondo_now()));
    EXPECT_CUDA(cudaMemcpyAsync(space.out, pageable, BYTES * self->size, cudaMemcpyHostToDevice,
                                space.stream));
    gather_check(space, call);
    workspace_close(self, space);
    free(pageable);
}

/* Every call reuses its stream's buffers, so a rank that runs ahead of a peer spoils a check. In
 * the second half the calls alternate between two streams that nothing else orders. */
static void back_to_back(rank *self)
{
    constexpr unsigned CALLS = 400;
    workspace spaces[2] = {workspace_open(self, MIB), workspace_open(self, MIB)};
    unsigned common = 0;
    for (unsigned seed = 0; seed < CALLS; seed++) {
        size_t bytes = 1 + draw(&common, seed % 8 == 3 ? MIB : 2 * KIB);
        expect_context("seed %u, %zu bytes", seed, bytes);
        const workspace &space = spaces[seed < CALLS / 2 ? 0 : seed % 2];
        gather_on_stream(space, draw_gather(self, bytes, seed), self->comm);
    }
    EXPECT_OK(rondo_comm_sync(self->comm));
    workspace_verify(spaces[1]);
    for (workspace &space : spaces)
        workspace_close(self, space);
}

#define EACH_PATH "4 threads; 3 processes; 2 processes" UCX

static const test tests[] = {
    {"each algorithm is right on a stream at every size", sweep_by_stream,
     "1,2,3,4,8 threads; 2,3,4,8 processes; 3,8 threads RONDO_DIRECT_COPY=0;"
     "2,3,4,8 threads" UCX "; 2,3,4,8 processes" UCX},
    {"each algorithm is right from the host at every size", sweep_by_host,
     "3 threads; 4 processes; 2 unattached processes; 3 threads" UCX "; 2,3 processes" UCX
     "; 2 processes RONDO_GPU_BOUNCE=0" UCX},
    {"pinned, managed and pool memory work, alone and mixed", kinds_of_memory, EACH_PATH},
    {"pageable memory is refused on a stream and taken from the host", pageable_beside_device,
     "2 threads"},
    {"back-to-back calls need no sync, on one stream or two", back_to_back,
     EACH_PATH "; 3 threads RONDO_DIRECT_COPY=0; 2 processes RONDO_PROXY_MEMORY=device" UCX
               "; 2 processes RONDO_PROXY_MEMORY=device RONDO_GPU_BOUNCE=0" UCX},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
