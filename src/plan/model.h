/* The terms in which an algorithm states its cost. All results are in seconds. */
#ifndef RONDO_PLAN_MODEL_H
#define RONDO_PLAN_MODEL_H

#include "plan/layout.h"

#include <stdbool.h>

struct price {
    double round, message, byte;
};

struct prices {
    struct price within, between; /* islands */
};

/* One call on one machine. */
struct model {
    const struct layout *layout;
    const struct prices *prices;
    double block_bytes;
};

/* A round inside an island, in which a rank reads `reads` blocks from others and makes `copies`
 * copies in all. Each block read counts as a message, since each is a copy of its own. */
double model_within(const struct model *model, double reads, double copies);

/* A round in which a rank exchanges `messages` with other islands, while `blocks` leave its island.
 * `scattered` traffic goes elsewhere than to the next rank of the ring. */
double model_between(const struct model *model, double messages, double blocks, bool scattered);

/* A round in which one rank in every `spacing` sends `width` blocks `distance` along the ring. */
double model_shift(const struct model *model, int distance, int width, int spacing);

/* Whether a rank can afford connections to that many ranks of other islands. */
bool model_affords_peers(const struct model *model, int peers);

#endif
