/* The all-to-all algorithms. The input and the output have a block for each rank. Direct and ring
 * send each block straight to its end, so they serve blocks of different sizes too. */
#ifndef RONDO_PLAN_ALL_TO_ALL_ALL_TO_ALL_H
#define RONDO_PLAN_ALL_TO_ALL_ALL_TO_ALL_H

#include "plan/algorithms.h"

extern const struct method all_to_all_direct, all_to_all_ring, all_to_all_bruck;

static inline void copy_own_block(struct builder *builder)
{
    builder_move(builder, 1, input_block(builder->rank), output_block(builder->rank));
}

#endif
