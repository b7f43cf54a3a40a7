/* The table of what the operations mean. */
#include "plan/contract.h"

static struct buffers all_gather_buffers(struct role role)
{
    return (struct buffers){.inputs = 1, .outputs = role.size, .overlay = role.rank};
}

static struct buffers gather_buffers(struct role role)
{
    struct buffers buffers = all_gather_buffers(role);
    buffers.lacks[PLACE_OUTPUT] = role.rank != role.root;
    return buffers;
}

static struct buffers reduce_scatter_buffers(struct role role)
{
    return (struct buffers){.inputs = role.size, .outputs = 1, .overlay = -role.rank};
}

static struct buffers scatter_buffers(struct role role)
{
    struct buffers buffers = reduce_scatter_buffers(role);
    buffers.lacks[PLACE_INPUT] = role.rank != role.root;
    return buffers;
}

static struct buffers all_to_all_buffers(struct role role)
{
    return (struct buffers){.inputs = role.size, .outputs = role.size};
}

static struct buffers vector_buffers(struct role role)
{
    return (struct buffers){.inputs = role.parts, .outputs = role.parts};
}

static struct buffers broadcast_buffers(struct role role)
{
    struct buffers buffers = vector_buffers(role);
    buffers.lacks[PLACE_INPUT] = role.rank != role.root;
    return buffers;
}

static struct buffers reduce_buffers(struct role role)
{
    struct buffers buffers = vector_buffers(role);
    buffers.lacks[PLACE_OUTPUT] = role.rank != role.root;
    return buffers;
}

static struct buffers exclusive_scan_buffers(struct role role)
{
    struct buffers buffers = vector_buffers(role);
    buffers.lacks[PLACE_OUTPUT] = role.rank == 0;
    return buffers;
}

static struct result gathered(struct role role, int output_block)
{
    (void)role;
    return (struct result){.block = 0, .first_rank = output_block, .ranks = 1};
}

static struct result scattered(struct role role, int output_block)
{
    (void)output_block;
    return (struct result){.block = role.rank, .first_rank = role.root, .ranks = 1};
}

static struct result transposed(struct role role, int output_block)
{
    return (struct result){.block = role.rank, .first_rank = output_block, .ranks = 1};
}

static struct result roots_part(struct role role, int output_block)
{
    return (struct result){.block = output_block, .first_rank = role.root, .ranks = 1};
}

static struct result reduced_part(struct role role, int output_block)
{
    return (struct result){.block = output_block, .ranks = role.size};
}

static struct result reduced_block(struct role role, int output_block)
{
    (void)output_block;
    return (struct result){.block = role.rank, .ranks = role.size};
}

static struct result inclusive_prefix(struct role role, int output_block)
{
    return (struct result){.block = output_block, .ranks = role.rank + 1};
}

static struct result exclusive_prefix(struct role role, int output_block)
{
    return (struct result){.block = output_block, .ranks = role.rank};
}

const struct contract contracts[OPERATIONS] = {
    [OPERATION_ALL_GATHER] = {all_gather_buffers, gathered, 0},
    [OPERATION_ALL_TO_ALL] = {all_to_all_buffers, transposed, 0},
    [OPERATION_GATHER] = {gather_buffers, gathered, 0},
    [OPERATION_SCATTER] = {scatter_buffers, scattered, 0},
    [OPERATION_BROADCAST] = {broadcast_buffers, roots_part, IN_PARTS},
    [OPERATION_REDUCE] = {reduce_buffers, reduced_part, IN_PARTS},
    [OPERATION_ALL_REDUCE] = {vector_buffers, reduced_part, IN_PARTS | SAME_EVERYWHERE},
    [OPERATION_REDUCE_SCATTER] = {reduce_scatter_buffers, reduced_block, 0},
    [OPERATION_SCAN] = {vector_buffers, inclusive_prefix, IN_PARTS},
    [OPERATION_EXCLUSIVE_SCAN] = {exclusive_scan_buffers, exclusive_prefix, IN_PARTS},
    [OPERATION_BARRIER] = {all_gather_buffers, gathered, ONLY_WAITS},
    [OPERATION_ALL_GATHER_V] = {all_gather_buffers, gathered, SIZE_BY_RANK},
    [OPERATION_GATHER_V] = {gather_buffers, gathered, SIZE_BY_RANK},
    [OPERATION_SCATTER_V] = {scatter_buffers, scattered, SIZE_BY_BLOCK},
    [OPERATION_ALL_TO_ALL_V] = {all_to_all_buffers, transposed, SIZE_BY_RANK | SIZE_BY_BLOCK},
    [OPERATION_REDUCE_SCATTER_V] = {reduce_scatter_buffers, reduced_block, SIZE_BY_BLOCK},
};
