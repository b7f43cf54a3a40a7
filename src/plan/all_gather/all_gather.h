/* The all-gather algorithms. The input is one block, and the output has a block for each rank.
 * Their costs speak of N ranks, blocks of n bytes, and prices a for a round, m for a message and b
 * for a byte. */
#ifndef RONDO_PLAN_ALL_GATHER_ALL_GATHER_H
#define RONDO_PLAN_ALL_GATHER_ALL_GATHER_H

#include "plan/algorithms.h"

extern const struct method all_gather_ring, all_gather_tree, all_gather_direct, all_gather_bruck;

/* Every algorithm starts with this. A send from the input that follows it joins its step. */
static inline void keep_own_block(struct builder *builder)
{
    builder_move(builder, 1, input_block(0), output_block(builder->rank));
}

/* Where to send from: as outputs_at, but this rank's block alone comes from the input, which is
 * there from the start. */
static inline struct spot gathered_at(const struct builder *builder, int distance, int width)
{
    return distance == 0 && width == 1 ? input_block(0) : outputs_at(builder, distance);
}

/* How many of the `span` positions from `first` on come before the end of the ring. */
static inline int clip_span(int size, int first, int span)
{
    return span < size - first ? span : size - first;
}

#endif
