/* Rings share a GPU with each other, and with compute. */
#include "base/clock.h"
#include "tests/gpu/workspace.h"

#include <stdlib.h>
#include <string.h>

enum { RINGS = 5, MOST_MULTIPROCESSORS = 1024 };

/* Rank 1 is late on every ring, so all of rank 0's kernels would be waiting at once, with more
 * blocks than the GPU has room for. */
static void many_rings(const rank *self)
{
    rondo_comm *rings[RINGS];
    workspace spaces[RINGS];
    for (int i = 0; i < RINGS; i++) {
        EXPECT_OK(rondo_ring_create(self->comm, 1 + i, nullptr, 0, &rings[i], rondo_now()));
        spaces[i] = workspace_open(self, 4 * MIB);
    }
    for (unsigned turn = 0; turn < 4; turn++) {
        expect_context("many rings, turn %u", turn);
        for (int i = 0; i < RINGS; i++) {
            EXPECT_OK(rondo_comm_set(rings[i], "direct_copy", turn % 2 ? "0" : "1"));
            if (turn < 2 ? self->rank == 1 : (self->rank + i) % 2)
                workspace_hold(spaces[i], spaces[i].stream);
            gather_on_stream(spaces[i], {4 * MIB, turn * RINGS + i}, rings[i]);
        }
        clock_sleep(0.02);
        for (const workspace &space : spaces)
            workspace_release(space);
        for (int i = 0; i < RINGS; i++) {
            EXPECT_OK(rondo_comm_sync(rings[i]));
            workspace_verify(spaces[i]);
        }
    }
    for (int i = 0; i < RINGS; i++) {
        workspace_close(self, spaces[i]);
        EXPECT_OK(rondo_comm_free(&rings[i]));
    }
}

__global__ static void note_multiprocessor(unsigned char *used)
{
    unsigned index;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(index));
    used[index] = 1;
    __nanosleep(20000);
}

/* The percentage of the multiprocessors on which a kernel gets to run now. */
static int percent_free(const workspace &space)
{
    unsigned char used[MOST_MULTIPROCESSORS];
    int multiprocessors, count = 0;
    EXPECT_CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount,
                                       gpu_of(space.rank)));
    EXPECT_CUDA(cudaMemsetAsync(space.out, 0, sizeof used, space.stream));
    note_multiprocessor<<<4096, 1024, 0, space.stream>>>(space.out);
    EXPECT_CUDA(cudaMemcpyAsync(used, space.out, sizeof used, cudaMemcpyDefault, space.stream));
    workspace_verify(space);
    for (unsigned char one : used)
        count += one;
    return 100 * count / multiprocessors;
}

/* Rank 0's collective waits for rank 1, which is held. */
static void expect_room(const rank *self, const char *share, int least, int most)
{
    rondo_comm *ring;
    EXPECT_OK(rondo_comm_set(self->comm, "gpu_share", share));
    EXPECT_OK(rondo_ring_create(self->comm, 1, nullptr, 0, &ring, rondo_now()));
    workspace space = workspace_open(self, 8 * MIB), compute = workspace_open(self, KIB);
    percent_free(compute);
    rank_barrier(self);
    if (self->rank == 1)
        workspace_hold(space, space.stream);
    gather_on_stream(space, {8 * MIB, 1}, ring);
    if (self->rank == 0) {
        clock_sleep(0.02);
        int percent = percent_free(compute);
        expect_context("gpu_share %s left %d%% of the multiprocessors", share, percent);
        EXPECT(percent >= least && percent <= most);
    }
    rank_barrier(self);
    workspace_release(space);
    EXPECT_OK(rondo_comm_sync(ring));
    workspace_close(self, compute);
    workspace_close(self, space);
    EXPECT_OK(rondo_comm_free(&ring));
}

static void share_gpu(rank *self)
{
    many_rings(self);
    bool spins = !job_says("processes") || gpu_count() > 1;
    expect_room(self, "auto", 50, spins ? 80 : 100);
    expect_room(self, "10", 89, spins ? 99 : 100);
    EXPECT_REFUSED(rondo_comm_set(self->comm, "gpu_share", "0"), "percentage");
}

static void count_warning(rondo_log_level level, const char *line, void *count)
{
    *(int *)count += level == RONDO_LOG_WARN && strstr(line, "CUDA_DEVICE_MAX_CONNECTIONS=32");
}

static void few_queues(rank *self)
{
    int warnings = 0;
    rondo_comm *rings[RINGS];
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "4", true);
    rondo_set_log(count_warning, &warnings);
    for (int i = 0; i < RINGS; i++) {
        EXPECT_OK(rondo_ring_create(self->comm, 1 + i, nullptr, 0, &rings[i], rondo_now()));
        EXPECT(warnings == (i >= 2));
    }
    rondo_set_log(nullptr, nullptr);
    for (rondo_comm *ring : rings)
        EXPECT_OK(rondo_comm_free(&ring));
}

static const test tests[] = {
    {"many rings run at once, and a collective leaves room for compute", share_gpu,
     "2 threads; 2 processes TEST_QUEUES=32"},
    {"more rings than hardware queues get one warning", few_queues, "1 thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
