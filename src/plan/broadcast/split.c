/* Split broadcast: the root scatters a part to each rank, and all of them gather the parts.
 *
 * Every rank passes on as much as every other, which pays where one cannot feed them all.
 *
 * Cost: 2 a + 2 (N - 1) m + 2 n b */
#include "plan/all_gather/all_gather.h"
#include "plan/broadcast/broadcast.h"
#include "plan/gather/gather.h"

static struct bounds build(struct builder *builder)
{
    struct spot own = output_block(builder->rank);
    if (builder->offset == 0)
        builder_move(builder, 1, input_block(builder->rank), own);
    meet_root_directly(builder, FROM_ROOT, own);
    all_gather_directly(builder, own);
    return (struct bounds){.parts = builder->size, .uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    struct model parts = model_of_parts(model);
    int others = model->layout->largest_island - 1;
    return model_direct(&parts, others, others, model_strangers(model)) +
           all_gather_direct.seconds(&parts);
}

const struct method broadcast_split = {build, seconds};
