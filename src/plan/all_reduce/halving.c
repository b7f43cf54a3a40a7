/* Rabenseifner's all-reduce: a reduce-scatter of N parts by recursive halving, and then its
 * messages backwards. The output holds the partial results, so it needs no scratch.
 *
 * Rabenseifner, "Optimization of collective reduction operations", 2004.
 *
 * Cost: 2 ceil(log2 N) (a + m) + 2 n b + 2 n r */
#include "plan/all_reduce/all_reduce.h"
#include "plan/reduce_scatter/reduce_scatter.h"

static struct bounds build(struct builder *builder)
{
    struct bounds bounds =
        reduce_scatter_by_halving(builder, PLACE_OUTPUT, output_block(builder->rank));
    undo_halving(builder);
    bounds.parts = builder->size;
    return bounds;
}

static double seconds(const struct model *model)
{
    struct model parts = model_of_parts(model);
    return reduce_scatter_halving.seconds(&parts) + halving_message_seconds(&parts);
}

const struct method all_reduce_halving = {build, seconds};
