/* Gather and scatter in turns: the root goes round the ring, and meets one rank in each round.
 *
 * Cost: (N - 1) (a + m + n b) */
#include "plan/gather/gather.h"

static struct bounds build(struct builder *builder)
{
    enum flow flow = flow_of(builder);
    carry_roots_block(builder, flow);
    for (int offset = 1; offset < builder->size; offset++) {
        meet_root(builder, flow, offset, own_block(flow));
        builder_end_round(builder);
    }
    return (struct bounds){.uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    int size = model->layout->size;
    return (size - 1) * model_shift(model, size - 1, 1, size, 0);
}

const struct method gather_ring = {build, seconds};
