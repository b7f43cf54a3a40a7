/* The gather algorithms, which backwards are those of scatter. The root's larger buffer has a block
 * for each rank. Direct and ring forward nothing, so they serve blocks of different sizes too. */
#ifndef RONDO_PLAN_GATHER_GATHER_H
#define RONDO_PLAN_GATHER_GATHER_H

#include "plan/algorithms.h"

extern const struct method gather_direct, gather_ring, gather_tree;

enum flow { TO_ROOT, FROM_ROOT };

/* The round of direct, for algorithms that hold one. It leaves out the root's own block. */
void meet_root_directly(struct builder *builder, enum flow flow, struct spot own);

static inline enum flow flow_of(const struct builder *builder)
{
    bool gathers =
        builder->operation == OPERATION_GATHER || builder->operation == OPERATION_GATHER_V;
    return gathers ? TO_ROOT : FROM_ROOT;
}

/* Moves blocks between a spot that is further from the root and one that is nearer. */
static inline void carry(struct builder *builder, enum flow flow, int width, struct spot further,
                         struct spot nearer)
{
    if (flow == TO_ROOT)
        builder_move(builder, width, further, nearer);
    else
        builder_move(builder, width, nearer, further);
}

static inline struct spot own_block(enum flow flow)
{
    return flow == TO_ROOT ? input_block(0) : output_block(0);
}

/* The root's blocks for the rank at that distance and those after it. */
static inline struct spot root_blocks_at(const struct builder *builder, enum flow flow,
                                         int distance)
{
    return flow == TO_ROOT ? outputs_at(builder, distance) : inputs_at(builder, distance);
}

static inline void carry_roots_block(struct builder *builder, enum flow flow)
{
    if (builder->offset == 0)
        carry(builder, flow, 1, own_block(flow), root_blocks_at(builder, flow, 0));
}

/* Both ends of the edge between the root and the rank at that offset from it. */
static inline void meet_root(struct builder *builder, enum flow flow, int offset, struct spot own)
{
    if (builder->offset == 0)
        carry(builder, flow, 1, peer_at(builder, offset), root_blocks_at(builder, flow, offset));
    else if (builder->offset == offset)
        carry(builder, flow, 1, own, peer_message(builder->root));
}

#endif
