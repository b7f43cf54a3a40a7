/* The table of what the operations mean. */
#include "plan/contract.h"

static struct buffers all_gather_buffers(int size, int root, int rank)
{
    (void)root;
    return (struct buffers){.inputs = 1, .outputs = size, .overlay = rank};
}

static struct result all_gather_result(int size, int root, int rank, int output_block)
{
    (void)size, (void)root, (void)rank;
    return (struct result){.block = 0, .first_rank = output_block, .ranks = 1};
}

const struct contract contracts[OPERATIONS] = {
    [OPERATION_ALL_GATHER] = {all_gather_buffers, all_gather_result},
};
