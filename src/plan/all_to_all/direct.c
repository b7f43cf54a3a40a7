/* Direct all-to-all: in one round, each rank sends every other its block.
 *
 * Cost: a + 2 (N - 1) m + N n b */
#include "plan/all_to_all/all_to_all.h"

static struct bounds build(struct builder *builder)
{
    copy_own_block(builder);
    for (int distance = 1; distance < builder->size; distance++) {
        int to = rank_at(builder, distance), from = rank_at(builder, -distance);
        builder_move(builder, 1, input_block(to), peer_message(to));
        builder_move(builder, 1, peer_message(from), landing(builder, from, distance - 1));
        builder_size_like(builder, output_block(from));
    }
    builder_end_round(builder);

    for (int distance = 1; distance < builder->size; distance++)
        settle(builder, rank_at(builder, -distance), distance - 1);
    builder_end_round(builder);
    return (struct bounds){.scratch_blocks = builder->size - 1, .uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    return model_exchange(model);
}

const struct method all_to_all_direct = {build, seconds};
