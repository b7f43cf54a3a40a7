/* Bruck's all-gather: a rank holds a run of blocks that starts with its own, and doubles it in each
 * round with the run of the rank just past its end. The last round brings only what is missing.
 *
 * Bruck, Ho, Kipnis, Upfal and Weathersby, "Efficient algorithms for all-to-all communications in
 * multiport message-passing systems", 1997. Here blocks land in their final places, which saves the
 * closing rotation. It has the fewest rounds for any N, and suits small blocks on many islands.
 *
 * Cost: ceil(log2 N) (a + m) + (N - 1) n b, where an island's ranks share its way out */
#include "plan/all_gather/all_gather.h"
#include "plan/binomial.h"

static struct bounds build(struct builder *builder)
{
    struct bounds bounds = {.uses_edges = builder->size > 1};

    keep_own_block(builder);
    for (int held = 1; held < builder->size; held *= 2) {
        int width = clip_span(builder->size, held, held);
        builder_move(builder, width, gathered_at(builder, 0, width), peer_at(builder, -held));
        builder_move(builder, width, peer_at(builder, held), outputs_at(builder, held));
        builder_end_round(builder);
        if (width > bounds.widest)
            bounds.widest = width;
    }
    return bounds;
}

static double seconds(const struct model *model)
{
    int size = model->layout->size;
    struct model slice = *model;
    double slices = model_cut(&slice, size / 2, 0, 0), total = 0;
    for (int held = 1; held < size; held *= 2)
        total += model_shift(&slice, held, clip_span(size, held, held), 1, 0);
    return slices * total;
}

const struct method all_gather_bruck = {build, seconds};
