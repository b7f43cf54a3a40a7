/* Direct gather and scatter: in one round, the root has a message with every other rank.
 *
 * No block is copied on the way, which suits large ones. Only the root has many connections,
 * which are a reason against it only where a tree will do.
 *
 * Cost: a + (N - 1) m + N n b */
#include "plan/gather/gather.h"

#include <math.h>

void meet_root_directly(struct builder *builder, enum flow flow, struct spot own)
{
    for (int offset = 1; offset < builder->size; offset++)
        meet_root(builder, flow, offset, own);
    builder_end_round(builder);
}

static struct bounds build(struct builder *builder)
{
    enum flow flow = flow_of(builder);
    carry_roots_block(builder, flow);
    meet_root_directly(builder, flow, own_block(flow));
    return (struct bounds){.uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    int island = model->layout->largest_island, strangers = model_strangers(model);
    if (!model_affords_peers(model, strangers))
        return INFINITY;
    return model_direct(model, island - 1, island, strangers);
}

const struct method gather_direct = {build, seconds};
