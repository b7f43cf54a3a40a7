/* Plans: what one rank does in a collective, as steps with no addresses or sizes in them.
 *
 * A call's input and output are cut into blocks. A step takes a list of blocks from its sources,
 * reduces the sources in their order if there are several, and puts the result in its destinations.
 * An engine may run the whole plan once for each slice, the same range of bytes of every block,
 * which is what bounds scratch memory and fills pipelines.
 *
 * The engines rely on these rules, and the checker holds every plan to them:
 *  - A message is sent and received in rounds of the same number.
 *  - A round has at most one message from one rank to another, be it to the peer or to the island.
 *  - A step that sends has one source, which is local.
 *  - A round's steps are independent: no step writes a block that another reads or writes, in place
 *    or not. Those that receive nothing come first, so that one slot on each edge is enough.
 */
#ifndef RONDO_PLAN_PLAN_H
#define RONDO_PLAN_PLAN_H

#include "base/call.h"
#include "plan/layout.h"

#include <rondo/status.h>

enum place_kind {
    PLACE_INPUT,
    PLACE_OUTPUT,
    PLACE_SCRATCH,
    PLACE_PEER,  /* a message from or to one rank */
    PLACE_ISLAND /* a message written once, which all other ranks of the sender's island read */
};

struct place {
    enum place_kind kind;
    /* In a local place, where its list starts in plan.blocks. In a message, the other rank, which
     * PLACE_ISLAND as a destination does not have. */
    int index;
};

struct step {
    int round;
    int width; /* the blocks in each list; a message holds them in that order */
    int sources, destinations;
    int first_place;       /* in plan.places: the sources, and then the destinations */
    struct place sized_by; /* blocks of the input or output that are as large as the step's */
    bool sends, receives;
    bool lasting; /* it sends blocks that no later step or slice writes, so they may be lent */
};

struct plan_key {
    enum operation operation;
    enum algorithm algorithm;
    int root; /* 0 where the operation has none */
};

struct plan {
    struct plan_key key;
    int step_count, place_count, block_count;
    struct step *steps; /* by round; a rank may skip rounds */
    struct place *places;
    int *blocks; /* where a buffer has a block for each rank, a block's number is its rank */

    /* These are the same on every rank, so that all cut the same slices. */
    int rounds;
    int widest;         /* no message has more blocks; at least 1 */
    int scratch_blocks; /* no rank uses more */
    bool uses_edges;    /* some rank sends to a PLACE_PEER */
};

static inline bool place_is_local(struct place place)
{
    return place.kind <= PLACE_SCRATCH;
}

static inline const struct place *step_sources(const struct plan *plan, const struct step *step)
{
    return plan->places + step->first_place;
}

static inline const struct place *step_destinations(const struct plan *plan,
                                                    const struct step *step)
{
    return plan->places + step->first_place + step->sources;
}

/* The number of the i-th block of a local place. */
static inline int place_block(const struct plan *plan, struct place place, int i)
{
    return plan->blocks[place.index + i];
}

bool plan_exists(enum operation operation, enum algorithm algorithm);

/* One plan serves in place and not: an engine skips a copy of a block onto itself. */
rondo_status plan_build(const struct layout *layout, struct plan_key key, int rank,
                        struct plan **plan);
void plan_free(struct plan *plan);

#endif
