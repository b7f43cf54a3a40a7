/* The broadcast algorithms. Only the root has an input. */
#ifndef RONDO_PLAN_BROADCAST_BROADCAST_H
#define RONDO_PLAN_BROADCAST_BROADCAST_H

#include "plan/algorithms.h"

extern const struct method broadcast_direct, broadcast_tree, broadcast_ring, broadcast_split,
    broadcast_leaders, broadcast_double_tree;

/* The rounds of tree, which copy what the root has at that spot to the others' outputs. */
void broadcast_down_tree(struct builder *builder, struct spot at_root);

static inline void keep_roots_copy(struct builder *builder)
{
    if (builder->offset == 0)
        builder_move(builder, 1, input_block(0), output_block(0));
}

#endif
