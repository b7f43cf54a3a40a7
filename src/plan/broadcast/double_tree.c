/* Broadcast down two trees of islands, in a pipeline of K chunks.
 *
 * Cost: (K + ceil(log2 M)) (a + 2 m + n b / K) for M islands */
#include "plan/double_tree.h"
#include "plan/broadcast/broadcast.h"

static struct bounds build(struct builder *builder)
{
    return double_tree_broadcast(builder, TOP_IS_ROOT);
}

static double seconds(const struct model *model)
{
    return double_tree_seconds(model, false, true);
}

const struct method broadcast_double_tree = {build, seconds};
