/* The binomial tree over the ring, whose ranks are numbered by their offset from the root. One
 * whose lowest set bit is `span` is the child of the rank `span` before it, and its subtree is the
 * `span` ranks from its own on. */
#ifndef RONDO_PLAN_BINOMIAL_H
#define RONDO_PLAN_BINOMIAL_H

#include "plan/builder.h"

static inline bool is_child(const struct builder *builder, int span)
{
    return builder->offset % (2 * span) == span;
}

static inline bool is_parent(const struct builder *builder, int span)
{
    return builder->offset % (2 * span) == 0 && builder->offset + span < builder->size;
}

/* How many of the `span` ranks from `first` on come before the end. */
static inline int clip_span(int size, int first, int span)
{
    return span < size - first ? span : size - first;
}

/* The largest power of two below `size`, or 0. */
static inline int top_span(int size)
{
    int top = 0;
    for (int span = 1; span < size; span *= 2)
        top = span;
    return top;
}

/* The rounds that it takes to double 1 until it reaches `size`. */
static inline int levels_of(int size)
{
    int levels = 0;
    for (int span = 1; span < size; span *= 2)
        levels++;
    return levels;
}

#endif
