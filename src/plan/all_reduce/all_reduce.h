/* The all-reduce algorithms. In each, all ranks get one expression, and so the same bits. */
#ifndef RONDO_PLAN_ALL_REDUCE_ALL_REDUCE_H
#define RONDO_PLAN_ALL_REDUCE_ALL_REDUCE_H

#include "plan/algorithms.h"

extern const struct method all_reduce_direct, all_reduce_split, all_reduce_ring, all_reduce_tree,
    all_reduce_doubling, all_reduce_halving, all_reduce_leaders, all_reduce_rails,
    all_reduce_double_tree;

#endif
