/* Tree all-gather: blocks are gathered up a binomial tree, and each child is then sent those that
 * its subtree lacks.
 *
 * It sends the fewest messages, 2 (N - 1) in all, but the root sends nearly every block at each
 * level.
 *
 * Cost: ceil(log2 N) (2 a + 2 m + N n b) */
#include "plan/all_gather/all_gather.h"
#include "plan/binomial.h"

static void gather_up(struct builder *builder, int span)
{
    if (is_child(builder, span)) {
        int subtree = clip_span(builder->size, builder->offset, span);
        builder_move(builder, subtree, gathered_at(builder, 0, subtree), peer_at(builder, -span));
    } else if (is_parent(builder, span)) {
        int subtree = clip_span(builder->size, builder->offset + span, span);
        builder_move(builder, subtree, peer_at(builder, span), outputs_at(builder, span));
    }
    builder_end_round(builder);
}

/* What a subtree lacks starts after it, and runs round the ring. */
static void spread_down(struct builder *builder, int span)
{
    int size = builder->size;
    if (is_child(builder, span)) {
        int subtree = clip_span(size, builder->offset, span);
        builder_move(builder, size - subtree, peer_at(builder, -span),
                     outputs_at(builder, subtree));
    } else if (is_parent(builder, span)) {
        int subtree = clip_span(size, builder->offset + span, span);
        struct spot lacking = gathered_at(builder, (span + subtree) % size, size - subtree);
        builder_move(builder, size - subtree, lacking, peer_at(builder, span));
    }
    builder_end_round(builder);
}

static struct bounds build(struct builder *builder)
{
    int span = 1;
    keep_own_block(builder);
    for (; span < builder->size; span *= 2)
        gather_up(builder, span);
    for (span /= 2; span > 0; span /= 2)
        spread_down(builder, span);
    return (struct bounds){.widest = builder->size - 1, .uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    int size = model->layout->size;
    struct model slice = *model;
    double slices = model_cut(&slice, size - 1, 0, 0), total = 0;
    for (int span = 1; span < size; span *= 2) {
        int subtree = clip_span(size, span, span);
        total += model_shift(&slice, span, subtree, 2 * span, 0) +
                 model_shift(&slice, span, size - subtree, 2 * span, 0);
    }
    return slices * total;
}

const struct method all_gather_tree = {build, seconds};
