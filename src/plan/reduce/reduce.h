/* The algorithms that reduce a vector to a root. Only the root has an output. */
#ifndef RONDO_PLAN_REDUCE_REDUCE_H
#define RONDO_PLAN_REDUCE_REDUCE_H

#include "plan/algorithms.h"

extern const struct method reduce_direct, reduce_tree, reduce_ring, reduce_split, reduce_leaders,
    reduce_double_tree;

#endif
