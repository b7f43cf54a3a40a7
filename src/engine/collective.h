/* A collective call as the engines take it: its signature, and where its blocks lie. */
#ifndef RONDO_ENGINE_COLLECTIVE_H
#define RONDO_ENGINE_COLLECTIVE_H

#include "base/util.h"
#include "device/memory.h"
#include "plan/plan.h"

struct buffer {
    char *base;
    struct memory memory;
    size_t bytes;
    size_t block_bytes;
};

struct extent {
    size_t start, bytes;
};

struct collective {
    struct signature signature;
    struct buffer buffers[2]; /* by PLACE_INPUT and PLACE_OUTPUT */
    size_t bytes;             /* the count times the element's size */
    size_t longest_block;
    bool in_place;
    const struct plan *plan;
};

static inline struct extent buffer_block(const struct buffer *buffer, int block)
{
    return (struct extent){(size_t)block * buffer->block_bytes, buffer->block_bytes};
}

/* The address of a block of the input or the output. */
static inline char *collective_block(const struct collective *call, enum place_kind kind, int block)
{
    const struct buffer *buffer = &call->buffers[kind];
    return buffer->base ? buffer->base + buffer_block(buffer, block).start : NULL;
}

/* The size of the i-th block that a step moves. */
static inline size_t step_block_bytes(const struct collective *call, const struct step *step, int i)
{
    int block = place_block(call->plan, step->sized_by, i);
    return buffer_block(&call->buffers[step->sized_by.kind], block).bytes;
}

/* How much of a block lies in the slice of `slice_bytes` that begins at `start`. */
static inline size_t slice_of(size_t block_bytes, size_t start, size_t slice_bytes)
{
    return block_bytes > start ? min_size(block_bytes - start, slice_bytes) : 0;
}

#endif
