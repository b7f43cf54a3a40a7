/* What each operation must produce, and how its buffers lie in place. */
#ifndef RONDO_PLAN_CONTRACT_H
#define RONDO_PLAN_CONTRACT_H

#include "plan/plan.h"

struct buffers {
    int inputs, outputs; /* in blocks */
    int overlay;         /* in place, input block i is output block i + overlay, if there is one */
};

/* One input block of each of some consecutive ranks, reduced. With one rank it is a copy, and with
 * none the output block is left alone. */
struct result {
    int block;
    int first_rank, ranks;
};

struct contract {
    struct buffers (*buffers)(int size, int root, int rank);
    struct result (*result)(int size, int root, int rank, int output_block);
};

extern const struct contract contracts[OPERATIONS];

enum { NO_CELL = -1 };

/* A cell is the memory of a local block. A rank's are numbered through its input, its output and
 * its scratch, and two blocks that are one in place have one cell. */
static inline int cell_of(struct buffers buffers, enum place_kind kind, int block, bool in_place)
{
    if (kind == PLACE_SCRATCH)
        return buffers.inputs + buffers.outputs + block;
    if (kind == PLACE_OUTPUT)
        return buffers.inputs + block;
    int over = block + buffers.overlay;
    return in_place && over >= 0 && over < buffers.outputs ? buffers.inputs + over : block;
}

static inline int cell_count(struct buffers buffers, const struct plan *plan)
{
    return buffers.inputs + buffers.outputs + plan->scratch_blocks;
}

/* The cell of a place's i-th block; NO_CELL in a message. */
static inline int place_cell(const struct plan *plan, struct buffers buffers, struct place place,
                             int i, bool in_place)
{
    if (!place_is_local(place))
        return NO_CELL;
    return cell_of(buffers, place.kind, place_block(plan, place, i), in_place);
}

/* Likewise for a step's destination, with NO_CELL too for a copy of a block onto itself. */
static inline int written_cell(const struct plan *plan, struct buffers buffers,
                               const struct step *step, int destination, int i, bool in_place)
{
    int cell = place_cell(plan, buffers, step_destinations(plan, step)[destination], i, in_place);
    bool onto_itself = step->sources == 1 &&
                       cell == place_cell(plan, buffers, *step_sources(plan, step), i, in_place);
    return onto_itself ? NO_CELL : cell;
}

#endif
