/* Tree broadcast: down a binomial tree, so that each round doubles the ranks that have the data.
 *
 * Cost: ceil(log2 N) (a + m + n b) */
#include "plan/binomial.h"
#include "plan/broadcast/broadcast.h"

void broadcast_down_tree(struct builder *builder, struct spot at_root)
{
    struct spot held = builder->offset == 0 ? at_root : output_block(0);
    for (int span = top_span(builder->size); span > 0; span /= 2) {
        if (is_child(builder, span))
            builder_move(builder, 1, peer_at(builder, -span), held);
        else if (is_parent(builder, span))
            builder_move(builder, 1, held, peer_at(builder, span));
        builder_end_round(builder);
    }
}

static struct bounds build(struct builder *builder)
{
    keep_roots_copy(builder);
    broadcast_down_tree(builder, input_block(0));
    return (struct bounds){.uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    struct model slice = *model;
    double slices = model_cut(&slice, 1, 0, 0), total = 0;
    for (int span = 1; span < model->layout->size; span *= 2)
        total += model_shift(&slice, span, 1, 2 * span, 0);
    return slices * total;
}

const struct method broadcast_tree = {build, seconds};
