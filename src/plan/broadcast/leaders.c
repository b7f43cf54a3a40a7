/* Broadcast by leaders: down a binomial tree of islands, whose leaders then write it once for them.
 *
 * Cost: ceil(log2 M) (a + m + n b) between M islands, and a + m + 2 n b inside each */
#include "plan/binomial.h"
#include "plan/broadcast/broadcast.h"
#include "plan/islands.h"

#include <math.h>

static struct bounds build(struct builder *builder)
{
    int offset = island_offset(builder), leader = leader_at(builder, offset);
    struct spot held = builder->offset == 0 ? input_block(0) : output_block(0);

    keep_roots_copy(builder);
    for (int span = top_span(builder->islands); span > 0; span /= 2) {
        bool leads = builder->rank == leader;
        if (leads && offset % (2 * span) == span)
            builder_move(builder, 1, peer_message(leader_at(builder, offset - span)), held);
        else if (leads && offset % (2 * span) == 0 && offset + span < builder->islands)
            builder_move(builder, 1, held, peer_message(leader_at(builder, offset + span)));
        builder_end_round(builder);
    }
    share_in_island(builder, 1, leader, held, output_block(0));
    builder_end_round(builder);
    return (struct bounds){.uses_edges = builder->islands > 1};
}

static double seconds(const struct model *model)
{
    struct model slice = *model;
    double slices = model_cut(&slice, 1, 0, 0);
    int levels = levels_of(model->layout->islands);
    double sharing = model->layout->largest_island > 1 ? model_inside(&slice, 2, 2) : 0;
    return model_pipeline(
        slices, levels * model_between(&slice, 1, 1) + sharing,
        fmax(model_link(&slice, levels), model_inside(&slice, 1, 2) - model_latency(&slice)));
}

const struct method broadcast_leaders = {build, seconds};
