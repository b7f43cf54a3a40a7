/* Gives trials their buffers on a GPU. */
#include "tests/gpu/gpu_memory.h"

#include "tests/support/numbers.h"
#include "tests/support/pattern.h"

static size_t room_for(int use)
{
    return use == FOR_SCALAR ? (size_t)LONGEST_NUMBER : (size_t)LARGEST_BUFFER;
}

static unsigned char *take_ready(const memory *table, memory_kind kind, purpose use, size_t bytes)
{
    unsigned char *buffer = static_cast<const gpu_memory *>(table)->buffers[kind][use];
    EXPECT(buffer && bytes <= room_for(use));
    return buffer;
}

static void keep(unsigned char *)
{
}

static unsigned char *take_exact(const memory *, memory_kind kind, purpose, size_t bytes)
{
    EXPECT(kind == DEVICE_MEMORY);
    return allocate_kind(kind, bytes, nullptr);
}

static void free_exact(unsigned char *buffer)
{
    free_kind(DEVICE_MEMORY, buffer);
}

static void copy(const memory *table, void *to, const void *from, size_t bytes)
{
    cudaStream_t stream = (cudaStream_t)table->stream;
    EXPECT_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    EXPECT_CUDA(cudaStreamSynchronize(stream));
}

static cudaStream_t new_stream(const rank *self)
{
    cudaStream_t stream;
    EXPECT_CUDA(cudaSetDevice(gpu_of(self->rank)));
    EXPECT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

gpu_memory gpu_memory_open(const rank *self, unsigned kinds)
{
    cudaStream_t stream = new_stream(self);
    gpu_memory table = {{take_ready, keep, copy, kinds, GUARD_BYTES, stream}, {}};
    for (int kind = 0; kind < MEMORY_KINDS; kind++)
        for (int use = 0; use < PURPOSES && kinds >> kind & 1; use++)
            table.buffers[kind][use] = allocate_kind((memory_kind)kind, room_for(use), stream);
    EXPECT_CUDA(cudaStreamSynchronize(stream));
    rank_barrier(self);
    return table;
}

gpu_memory gpu_memory_open_exact(const rank *self)
{
    return {{take_exact, free_exact, copy, 1 << DEVICE_MEMORY, 0, new_stream(self)}, {}};
}

void gpu_memory_close(const rank *self, gpu_memory &table)
{
    rank_barrier(self);
    for (int kind = 0; kind < MEMORY_KINDS; kind++)
        for (unsigned char *buffer : table.buffers[kind])
            if (buffer)
                free_kind((memory_kind)kind, buffer);
    EXPECT_CUDA(cudaStreamDestroy((cudaStream_t)table.stream));
    rank_barrier(self);
}
