/* rondo_alloc with a GPU: its device memory, and host memory that streams accept. */
#include "tests/gpu/workspace.h"
#include "tests/support/pattern.h"

#include <pthread.h>
#include <stdlib.h>

struct buffers {
    void *in, *out;
    size_t bytes; /* of a block */
};

/* Allocating and freeing can block behind a kernel that waits for a peer, hence the barriers. */
static buffers open_buffers(const rank *self, size_t bytes, int device)
{
    buffers made = {nullptr, nullptr, bytes};
    EXPECT_OK(rondo_alloc(bytes, device, &made.in));
    EXPECT_OK(rondo_alloc(bytes * self->size, device, &made.out));
    rank_barrier(self);
    return made;
}

static void close_buffers(const rank *self, const buffers &made)
{
    rank_barrier(self);
    EXPECT_OK(rondo_free(made.out));
    EXPECT_OK(rondo_free(made.in));
}

static void gather_and_check(const rank *self, const buffers &made, unsigned seed, bool on_stream)
{
    size_t count = made.bytes / sizeof(uint64_t);
    uint64_t *words = (uint64_t *)malloc(made.bytes * self->size);
    EXPECT(words);
    for (size_t i = 0; i < count; i++)
        words[i] = pattern_word(seed, self->rank, i);
    EXPECT_CUDA(cudaMemcpy(made.in, words, made.bytes, cudaMemcpyDefault));
    EXPECT_CUDA(cudaStreamSynchronize(nullptr));
    rank_barrier(self);
    EXPECT_OK(rondo_all_gather(made.in, made.out, count, RONDO_UINT64, self->comm,
                               on_stream ? rondo_on_ring() : rondo_now()));
    if (on_stream)
        EXPECT_OK(rondo_comm_sync(self->comm));
    rank_barrier(self);
    EXPECT_CUDA(cudaMemcpy(words, made.out, made.bytes * self->size, cudaMemcpyDefault));
    for (size_t i = 0; i < count * self->size; i++)
        if (words[i] != pattern_word(seed, (int)(i / count), i % count))
            FAIL("word %zu of block %zu is %#llx", i % count, i / count,
                 (unsigned long long)words[i]);
    free(words);
}

static void each_kind(const rank *self, int device)
{
    for (unsigned number = 0; number < 8; number++) {
        bool on_host = number & 1, on_stream = number & 2;
        size_t bytes = number & 4 ? 3 * MIB + 8 : 1000;
        expect_context("%zu bytes on the %s, %s", bytes, on_host ? "host" : "GPU",
                       on_stream ? "in a stream" : "now");
        buffers made = open_buffers(self, bytes, on_host ? RONDO_HOST : device);
        cudaPointerAttributes seen;
        EXPECT_CUDA(cudaPointerGetAttributes(&seen, made.in));
        EXPECT(seen.type == (on_host ? cudaMemoryTypeHost : cudaMemoryTypeDevice));
        gather_and_check(self, made, number, on_stream);
        close_buffers(self, made);
    }
}

/* Host-ordered calls between processes map the peer's buffer, from 2 MiB on. */
static void run_round(const rank *self, const void *, unsigned round)
{
    expect_context("round %u", round);
    buffers made = open_buffers(self, round % 10 < 2 ? 2 * MIB : 64 * KIB, gpu_of(self->rank));
    gather_and_check(self, made, 100 + round, round % 2);
    close_buffers(self, made);
}

static void with_a_gpu(rank *self)
{
    int device = gpu_of(self->rank);
    void *address;
    EXPECT_CUDA(cudaSetDevice(device));
    EXPECT_REFUSED(rondo_alloc(8, gpu_count(), &address), "device");
    EXPECT_STATUS(rondo_alloc(MIB * MIB, device, &address), RONDO_ERROR_NO_MEMORY);
    each_kind(self, device);
    expect_level_memory(self, run_round, nullptr, 20, 1000);
}

static bool is_pinned(void *address)
{
    cudaPointerAttributes seen;
    EXPECT_CUDA(cudaPointerGetAttributes(&seen, address));
    return seen.type == cudaMemoryTypeHost;
}

static void *allocate_on_host(void *address)
{
    EXPECT_OK(rondo_alloc(MIB, RONDO_HOST, (void **)address));
    return nullptr;
}

/* Counting the GPUs starts the driver, as UCX does. A new thread has no current context. */
static void pins_only_with_context(rank *)
{
    void *before, *after;
    pthread_t thread;
    EXPECT(gpu_count() > 0);
    allocate_on_host(&before);
    EXPECT_CUDA(cudaSetDevice(0));
    EXPECT(!pthread_create(&thread, nullptr, allocate_on_host, &after));
    EXPECT(!pthread_join(thread, nullptr));
    EXPECT(!is_pinned(before) && is_pinned(after));
    EXPECT_OK(rondo_free(before));
    EXPECT_OK(rondo_free(after));
}

static const test tests[] = {
    {"host memory is pinned only once the process has a context", pins_only_with_context,
     "1 bare thread"},
    {"device and pinned buffers are right, and 1,000 rounds leave the GPU's memory level",
     with_a_gpu, "2 threads; 2 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
