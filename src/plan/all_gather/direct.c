/* Direct all-gather: in one round, each rank gives its block to all the others.
 *
 * It writes the block once for its whole island, so nothing does less work inside one. A rank
 * outside needs a message and a connection of its own, so it is chosen only where those are few.
 *
 * Cost: a + (N - 1) m + N n b in one island, against 2 (N - 1) copies for the others */
#include "plan/all_gather/all_gather.h"

#include <math.h>

void all_gather_directly(struct builder *builder, struct spot own)
{
    builder_send_to_all(builder, own);

    /* Each rank starts with the one before it, so that they do not all read the same one first. */
    for (int distance = 1; distance < builder->size; distance++) {
        int peer = rank_at(builder, -distance);
        builder_move(builder, 1, sent_to_all_by(builder, peer), output_block(peer));
    }
    builder_end_round(builder);
}

static struct bounds build(struct builder *builder)
{
    keep_own_block(builder);
    all_gather_directly(builder, input_block(0));
    return (struct bounds){.uses_edges = builder->layout->islands > 1};
}

static double seconds(const struct model *model)
{
    if (!model_affords_peers(model, model_strangers(model)))
        return INFINITY;
    int island = model->layout->largest_island;
    return model_direct(model, island - 1, island, model_crossings(model));
}

const struct method all_gather_direct = {build, seconds};
