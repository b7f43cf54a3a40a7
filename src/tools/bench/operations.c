/* The table of operations, and the data that they are checked with. */
#include "tools/bench/operations.h"

#include <string.h>

#define EACH_BYTE 0x0101010101010101ULL

static uint64_t scramble(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15ULL;
    return value ^ (value >> 32);
}

/* The rank is added after scrambling, so that ranks differ even in a block of one byte. The mask
 * keeps POISON out. */
static uint64_t input_word(uint64_t position, int rank)
{
    return (scramble(position) + (uint64_t)rank * EACH_BYTE) & (0x7f * EACH_BYTE);
}

void trial_input(const struct trial *trial, int rank, struct piece piece, void *to)
{
    uint64_t word;
    uint64_t position = scramble(scramble(trial->seed) + piece.block) + piece.offset / sizeof word;
    size_t done = 0;
    for (; done + sizeof word <= piece.bytes; done += sizeof word) {
        word = input_word(position++, rank);
        memcpy((char *)to + done, &word, sizeof word);
    }
    word = input_word(position, rank);
    memcpy((char *)to + done, &word, piece.bytes - done);
}

static rondo_status call_all_gather(const struct trial *trial, rondo_when when)
{
    return rondo_all_gather(trial->in, trial->out, trial->count, trial->type, trial->comm, when);
}

static void expect_gathered(const struct trial *trial, struct piece piece, void *to)
{
    int source = piece.block;
    piece.block = 0;
    trial_input(trial, source, piece, to);
}

static double all_blocks_but_one(int ranks)
{
    return (ranks - 1.0) / ranks;
}

const struct operation operations[] = {
    {"all_gather", ONE_BLOCK, BLOCK_FOR_EACH_RANK, call_all_gather, expect_gathered,
     all_blocks_but_one},
};

const char *operation_name(int index)
{
    return (size_t)index < sizeof operations / sizeof *operations ? operations[index].name : NULL;
}

int shape_blocks(enum shape shape, int ranks)
{
    return shape == ONE_BLOCK ? 1 : ranks;
}

size_t operation_bytes(const struct operation *operation, int ranks, size_t block_bytes)
{
    enum shape larger = operation->in == ONE_BLOCK ? operation->out : operation->in;
    return block_bytes * shape_blocks(larger, ranks);
}
