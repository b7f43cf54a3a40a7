/* Direct scan: each rank sends its input to all higher ones, and reduces its prefix in one step.
 *
 * Cost: a + 2 (N - 1) m + (N - 1) n b + N n r */
#include "plan/scan/scan.h"

static struct bounds build(struct builder *builder)
{
    int prefix = is_exclusive(builder) ? builder->rank : builder->rank + 1;

    for (int peer = builder->rank + 1; peer < builder->size; peer++)
        builder_move(builder, 1, input_block(0), peer_message(peer));
    if (prefix > 0)
        builder_reduce_ranks(builder, prefix, PLACE_PEER, input_block(0), landing(builder, 0, 0));
    builder_end_round(builder);
    if (prefix > 0)
        settle(builder, 0, 0);
    builder_end_round(builder);
    return (struct bounds){
        .scratch_blocks = 1, .gathered = builder->size - 1, .uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    return model_exchange(model) + model_terms(model, model->layout->size);
}

const struct method scan_direct = {build, seconds};
