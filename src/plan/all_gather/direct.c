/* Direct all-gather: in one round, each rank gives its block to all the others.
 *
 * It writes the block once for its whole island, so nothing does less work inside one. A rank
 * outside needs a message and a connection of its own, so it is chosen only where those are few.
 *
 * Cost: a + (N - 1) m + N n b in one island, against 2 (N - 1) copies for the others */
#include "plan/all_gather/all_gather.h"

#include <math.h>

static bool shares_island(const struct builder *builder, int peer)
{
    return builder->layout->island[peer] == builder->layout->island[builder->rank];
}

static struct bounds build(struct builder *builder)
{
    keep_own_block(builder);
    if (layout_island_size(builder->layout, builder->rank) > 1)
        builder_move(builder, 1, input_block(0), island_message(builder->rank));
    for (int distance = 1; distance < builder->size; distance++)
        if (!shares_island(builder, rank_at(builder, distance)))
            builder_move(builder, 1, input_block(0), peer_at(builder, distance));

    /* Each rank starts with the one before it, so that they do not all read the same one first. */
    for (int distance = 1; distance < builder->size; distance++) {
        int peer = rank_at(builder, -distance);
        struct spot from =
            shares_island(builder, peer) ? island_message(peer) : peer_at(builder, -distance);
        builder_move(builder, 1, from, output_block(peer));
    }
    builder_end_round(builder);
    return (struct bounds){.widest = 1, .uses_edges = builder->layout->islands > 1};
}

static double seconds(const struct model *model)
{
    const struct layout *layout = model->layout;
    int island = layout->largest_island, strangers = layout->size - layout->smallest_island;
    if (!model_affords_peers(model, strangers))
        return INFINITY;

    double total = 0;
    if (island > 1)
        total += model_within(model, island - 1, island);
    if (strangers > 0)
        total += model_between(model, strangers, (double)island * (layout->size - island), true);
    return total;
}

const struct method all_gather_direct = {build, seconds};
