/* Prices rounds. The slowest rank sets the pace, and that is one of the largest island. */
#include "plan/model.h"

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

bool model_affords_peers(const struct model *model, int peers)
{
    int allowed = SPARE_PEERS;
    for (int rest = model->layout->size - 1; rest > 0; rest /= 2)
        allowed++;
    return peers <= allowed;
}
