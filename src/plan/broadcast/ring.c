/* Ring broadcast: a chain from the root, along which the slices follow each other.
 *
 * Cost: (N - 1) (a + m + s b) + n b, for slices of s bytes */
#include "plan/broadcast/broadcast.h"

static struct bounds build(struct builder *builder)
{
    struct spot held = builder->offset == 0 ? input_block(0) : output_block(0);

    keep_roots_copy(builder);
    for (int sender = 0; sender < builder->size - 1; sender++) {
        if (builder->offset == sender)
            builder_move(builder, 1, held, peer_at(builder, 1));
        else if (builder->offset == sender + 1)
            builder_move(builder, 1, peer_at(builder, -1), held);
        builder_end_round(builder);
    }
    return (struct bounds){.uses_edges = builder->size > 1};
}

static double seconds(const struct model *model)
{
    return model_chain(model, 0);
}

const struct method broadcast_ring = {build, seconds};
