/* A stream-ordered call may have more elements than an int counts. */
#include "tests/gpu/workspace.h"
#include "tests/support/pattern.h"

#include <initializer_list>

__global__ static void remove_rank(uint64_t *words, size_t count, unsigned seed, int rank)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        words[i] ^= pattern_word(seed, rank, i);
}

/* Taking rank 1's bits out of the result must leave rank 0's. */
static void past_two_billion(rank *self)
{
    constexpr size_t WORDS = (1 << 28) + 1001, COUNT = WORDS * sizeof(uint64_t);
    workspace space = workspace_open(self, COUNT);
    unsigned seed = 0;
    for (const char *direct_copy : {"1", "0"}) {
        expect_context("direct_copy %s", direct_copy);
        EXPECT_OK(rondo_comm_set(self->comm, "direct_copy", direct_copy));
        block_fill(space, space.in, COUNT, ++seed);
        block_clear(space, space.out, COUNT);
        EXPECT_OK(rondo_all_reduce(space.in, space.out, COUNT, RONDO_BYTE, RONDO_XOR, self->comm,
                                   rondo_on(space.stream)));
        EXPECT_OK(rondo_comm_sync(self->comm));
        rank_barrier(self);
        remove_rank<<<1024, 256, 0, space.stream>>>((uint64_t *)space.out, WORDS, seed, 1);
        block_check(space, space.out, COUNT, seed, 0);
        block_check_guards(space, space.out, COUNT, seed);
        workspace_verify(space);
        rank_barrier(self);
    }
    workspace_close(self, space);
}

static const test tests[] = {
    {"one call on a stream reduces more than 2^31 elements", past_two_billion,
     "2 threads; 2 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_gpus(argc, argv, tests, COUNT_OF(tests));
}
