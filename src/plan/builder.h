/* The verbs in which algorithms are written. An algorithm says what moves where in each round, and
 * the builder works out the rest of the plan. No verb fails: builder_finish reports for them all.
 */
#ifndef RONDO_PLAN_BUILDER_H
#define RONDO_PLAN_BUILDER_H

#include "plan/plan.h"

/* A place as an algorithm names it. The step's width says how many blocks follow the first. */
struct spot {
    enum place_kind kind;
    int first;       /* a block, or in a message a rank */
    bool along_ring; /* the blocks are those of rank `first` and the ranks after it in the ring */
};

/* What holds for all ranks' plans, and so cannot be seen in one. See struct plan. */
struct bounds {
    int widest;
    int scratch_blocks;
    bool uses_edges;
};

struct builder {
    const struct layout *layout;
    int size, rank, position, root;

    /* The rest is the builder's own. */
    struct plan plan;
    int step_room, place_room, block_room;
    struct spot last_source;
    bool out_of_memory;
};

void builder_begin(struct builder *builder, const struct layout *layout, struct plan_key key,
                   int rank);

/* Copies `width` blocks. Successive moves from one spot become one step, which reads it once. */
void builder_move(struct builder *builder, int width, struct spot from, struct spot to);
void builder_reduce(struct builder *builder, int width, const struct spot *from, int sources,
                    struct spot to);

/* A step that touches neither the input nor the output says here whose size its blocks have. */
void builder_size_like(struct builder *builder, struct spot blocks);

/* Every rank ends every round, even one in which it is idle. */
void builder_end_round(struct builder *builder);

/* Leaves nothing in the builder to free, whether or not it succeeds. */
rondo_status builder_finish(struct builder *builder, struct bounds bounds, struct plan **plan);

/* The rank `distance` after this one in the ring, or before it. At most one turn either way. */
static inline int rank_at(const struct builder *builder, int distance)
{
    return builder->layout->order[(builder->position + builder->size + distance) % builder->size];
}

static inline struct spot input_block(int block)
{
    return (struct spot){.kind = PLACE_INPUT, .first = block};
}

static inline struct spot output_block(int block)
{
    return (struct spot){.kind = PLACE_OUTPUT, .first = block};
}

static inline struct spot scratch_block(int block)
{
    return (struct spot){.kind = PLACE_SCRATCH, .first = block};
}

/* The output blocks of the rank at that distance and of those after it. */
static inline struct spot outputs_at(const struct builder *builder, int distance)
{
    return (struct spot){PLACE_OUTPUT, rank_at(builder, distance), .along_ring = true};
}

static inline struct spot peer_at(const struct builder *builder, int distance)
{
    return (struct spot){.kind = PLACE_PEER, .first = rank_at(builder, distance)};
}

/* What `sender` writes once for its whole island. */
static inline struct spot island_message(int sender)
{
    return (struct spot){.kind = PLACE_ISLAND, .first = sender};
}

#endif
