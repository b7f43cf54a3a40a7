/* Prices rounds. The slowest rank sets the pace, and that is one of the largest island. */
#include "plan/model.h"

#include <math.h>

/* Streams that leave the ring meet on the links between switches, and get half of the speed. */
static const double scattered_slowdown = 2;

/* A connection costs memory and time to make, which no single call's time shows. So a rank names as
 * many as a logarithmic algorithm would, and these few more. */
enum { SPARE_PEERS = 4 };

double model_within(const struct model *model, double reads, double copies)
{
    const struct price *price = &model->prices->within;
    return price->round + reads * price->message + copies * model->block_bytes * price->byte;
}

double model_between(const struct model *model, double messages, double blocks, bool scattered)
{
    const struct price *price = &model->prices->between;
    double bytes = blocks * model->block_bytes * (scattered ? scattered_slowdown : 1);
    return price->round + messages * price->message + bytes * price->byte;
}

double model_shift(const struct model *model, int distance, int width, int spacing)
{
    int island = model->layout->largest_island;
    double within = model_within(model, width, 2.0 * width); /* into a slot, and out of it */
    if (model->layout->islands == 1)
        return within;

    /* The senders within `distance` of an island's end share its way out. */
    int near_end = distance < island ? distance : island;
    int leaving = (near_end - 1) / spacing + 1;
    double between = model_between(model, 1, (double)leaving * width, distance > 1);
    return distance < island && within > between ? within : between;
}

double model_swap(const struct model *model, int distance, int width, int peers)
{
    const struct prices *prices = model->prices;
    const struct price *price = model->layout->islands > 1 ? &prices->between : &prices->within;
    double one_more = price->message + width * model->block_bytes * price->byte;
    return model_shift(model, distance, width, 1) + (peers - 1) * one_more;
}

double model_direct(const struct model *model, double messages, double copies, double crossing)
{
    double total = 0;
    if (model->layout->largest_island > 1)
        total += model_within(model, messages, copies);
    if (model->layout->islands > 1)
        total += model_between(model, model_strangers(model), crossing, true);
    return total;
}

double model_exchange(const struct model *model)
{
    if (!model_affords_peers(model, model_strangers(model)))
        return INFINITY;
    int others = model->layout->largest_island - 1;
    return model_direct(model, 2.0 * others, others, model_crossings(model));
}

double model_chain(const struct model *model, int terms)
{
    const struct layout *layout = model->layout;
    double slice_bytes = model->prices->slice_bytes;
    double slices = model->block_bytes > slice_bytes ? model->block_bytes / slice_bytes : 1;
    struct model slice = *model;
    slice.block_bytes /= slices;

    double reducing = model_terms(&slice, terms);
    double first = (layout->islands - 1) * model_between(&slice, 1, 1, false) +
                   (layout->size - layout->islands) * model_within(&slice, 1, 2) +
                   (layout->size - 1) * reducing;
    return first + (slices - 1) * (model_shift(&slice, 1, 1, 1) + reducing);
}

double model_terms(const struct model *model, double blocks)
{
    return blocks * model->block_bytes * model->prices->term;
}

struct model model_of_parts(const struct model *model)
{
    struct model parts = *model;
    parts.block_bytes /= model->layout->size;
    return parts;
}

int model_strangers(const struct model *model)
{
    return model->layout->size - model->layout->smallest_island;
}

double model_crossings(const struct model *model)
{
    int island = model->layout->largest_island;
    return (double)island * (model->layout->size - island);
}

bool model_affords_peers(const struct model *model, int peers)
{
    int allowed = SPARE_PEERS;
    for (int rest = model->layout->size - 1; rest > 0; rest /= 2)
        allowed++;
    return model->any_peers || peers <= allowed;
}
