/* Direct reduce-scatter: each rank is sent its block of every input, and reduces them in one step.
 *
 * Cost: a + 2 (N - 1) m + (N - 1) n b + N n r */
#include "plan/reduce_scatter/reduce_scatter.h"

struct bounds reduce_scatter_directly(struct builder *builder, struct spot own)
{
    for (int distance = 1; distance < builder->size; distance++)
        builder_move(builder, 1, inputs_at(builder, distance), peer_at(builder, distance));
    builder_reduce_ranks(builder, builder->size, PLACE_PEER, input_block(builder->rank), own);
    builder_end_round(builder);
    return (struct bounds){.gathered = builder->size - 1, .uses_edges = builder->size > 1};
}

static struct bounds build(struct builder *builder)
{
    return reduce_scatter_directly(builder, output_block(0));
}

static double seconds(const struct model *model)
{
    return model_exchange(model) + model_terms(model, model->layout->size);
}

const struct method reduce_scatter_direct = {build, seconds};
