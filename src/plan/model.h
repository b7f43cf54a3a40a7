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
    double term;                  /* for a byte of a reduction's source */
    double slice_bytes;           /* about what the engine cuts a block into */
    bool readers_share_a_link;    /* to whoever writes once for its island */
};

/* One call on one machine. */
struct model {
    const struct layout *layout;
    const struct prices *prices;
    double block_bytes;
    bool any_peers; /* connections are no object, since nothing else will do */
};

/* A round inside an island, in which a rank reads `reads` blocks from others and makes `copies`
 * copies in all. Each block read counts as a message, since each is a copy of its own. */
double model_within(const struct model *model, double reads, double copies);

/* A round in which a rank exchanges `messages` with other islands, while `blocks` leave its island.
 * `scattered` traffic goes elsewhere than to the next rank of the ring. */
double model_between(const struct model *model, double messages, double blocks, bool scattered);

/* A round in which one rank in every `spacing` sends `width` blocks `distance` along the ring. */
double model_shift(const struct model *model, int distance, int width, int spacing);

/* Likewise for all ranks, where some have as many as `peers` to serve. */
double model_swap(const struct model *model, int distance, int width, int peers);

/* A round in which a rank has a message with every other. In its island that takes `messages` and
 * `copies`, and `crossing` blocks leave or enter it. */
double model_direct(const struct model *model, double messages, double copies, double crossing);

/* Such a round with a block from each rank for each other. Infinite for too many peers. */
double model_exchange(const struct model *model);

/* A block's slices pass along all ranks, each of which reduces that many sources. */
double model_chain(const struct model *model, int terms);

/* Reading that many blocks as the sources of reductions. */
double model_terms(const struct model *model, double blocks);

/* The same call, with its block cut into a part for each rank. */
struct model model_of_parts(const struct model *model);

/* The most ranks outside an island, and the most pairs of a rank inside one and a rank outside. */
int model_strangers(const struct model *model);
double model_crossings(const struct model *model);

/* Whether a rank can afford connections to that many ranks of other islands. */
bool model_affords_peers(const struct model *model, int peers);

#endif
