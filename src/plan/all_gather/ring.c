/* Ring all-gather: in each round, a rank hands the next one the block that it got last.
 *
 * Only neighbours talk, so each link carries one stream, and an island is left at one point. That
 * suits large blocks on many islands.
 *
 * Cost: (N - 1) (a + m + n b) */
#include "plan/all_gather/all_gather.h"

void all_gather_round_ring(struct builder *builder, struct spot own)
{
    struct spot next = peer_at(builder, 1), previous = peer_at(builder, -1);
    for (int round = 0; round < builder->size - 1; round++) {
        builder_move(builder, 1, round == 0 ? own : outputs_at(builder, -round), next);
        builder_move(builder, 1, previous, outputs_at(builder, -round - 1));
        builder_end_round(builder);
    }
}

static struct bounds build(struct builder *builder)
{
    keep_own_block(builder);
    all_gather_round_ring(builder, input_block(0));
    return (struct bounds){.uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    return model_ring(model, 0);
}

const struct method all_gather_ring = {build, seconds};
