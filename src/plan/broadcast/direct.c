/* Direct broadcast: the root writes once for its island, and once for each rank outside it.
 *
 * Cost: a + m + n b in one island, since slices let the writer and its readers overlap */
#include "plan/broadcast/broadcast.h"

#include <math.h>

static struct bounds build(struct builder *builder)
{
    keep_roots_copy(builder);
    if (builder->offset == 0)
        builder_send_to_all(builder, input_block(0));
    else
        builder_move(builder, 1, sent_to_all_by(builder, builder->root), output_block(0));
    builder_end_round(builder);
    return (struct bounds){.uses_edges = builder->layout->islands > 1};
}

static double seconds(const struct model *model)
{
    int strangers = model_strangers(model);
    if (!model_affords_peers(model, strangers))
        return INFINITY;
    int copies = model->prices->readers_share_a_link ? model->layout->largest_island : 1;
    return model_direct(model, 1, copies, strangers);
}

const struct method broadcast_direct = {build, seconds};
