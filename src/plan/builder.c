/* Collects an algorithm's moves into a plan, in time linear in the plan's size. */
#include "plan/builder.h"

#include "base/error.h"
#include "plan/array.h"
#include "plan/contract.h"

#include <stdlib.h>

void builder_begin(struct builder *builder, const struct layout *layout, struct plan_key key,
                   int rank)
{
    *builder = (struct builder){.layout = layout,
                                .size = layout->size,
                                .rank = rank,
                                .position = layout->position[rank],
                                .root = key.root,
                                .plan = {.key = key}};
}

/* Makes room for one more step with that many places. */
static bool reserve(struct builder *builder, int places, int width)
{
    struct plan *plan = &builder->plan;
    if (builder->out_of_memory)
        return false;
    void *more_steps =
        array_grow(plan->steps, &builder->step_room, plan->step_count, 1, sizeof *plan->steps);
    if (more_steps)
        plan->steps = more_steps;
    void *more_places = array_grow(plan->places, &builder->place_room, plan->place_count, places,
                                   sizeof *plan->places);
    if (more_places)
        plan->places = more_places;
    void *more_blocks = array_grow(plan->blocks, &builder->block_room, plan->block_count,
                                   places * width, sizeof *plan->blocks);
    if (more_blocks)
        plan->blocks = more_blocks;
    builder->out_of_memory = !more_steps || !more_places || !more_blocks;
    return !builder->out_of_memory;
}

/* Turns a spot into a place, and writes out its blocks if it is local. */
static struct place spell_out(struct builder *builder, struct spot spot, int width)
{
    struct plan *plan = &builder->plan;
    struct place place = {spot.kind, spot.first};
    if (!place_is_local(place))
        return place;

    place.index = plan->block_count;
    int next = spot.along_ring ? builder->layout->position[spot.first] : spot.first;
    for (int i = 0; i < width; i++, next++)
        plan->blocks[plan->block_count++] =
            spot.along_ring ? builder->layout->order[next % builder->size] : next;
    return place;
}

static struct step *last_step(struct builder *builder)
{
    return &builder->plan.steps[builder->plan.step_count - 1];
}

/* Returns whether the place is a message. */
static bool add_place(struct builder *builder, struct step *step, struct spot spot)
{
    struct place place = spell_out(builder, spot, step->width);
    builder->plan.places[builder->plan.place_count++] = place;
    if (place.kind < PLACE_SCRATCH && step->sized_by.kind == PLACE_SCRATCH)
        step->sized_by = place;
    return !place_is_local(place);
}

static void add_step(struct builder *builder, int width, const struct spot *from, int sources)
{
    struct plan *plan = &builder->plan;
    struct step *step = &plan->steps[plan->step_count++];
    *step = (struct step){.round = plan->rounds,
                          .width = width,
                          .sources = sources,
                          .first_place = plan->place_count,
                          .sized_by = {.kind = PLACE_SCRATCH}}; /* not known yet */
    for (int source = 0; source < sources; source++)
        step->receives |= add_place(builder, step, from[source]);
    builder->last_source = from[sources - 1];
}

static void add_destination(struct builder *builder, struct spot to)
{
    struct step *step = last_step(builder);
    step->destinations++;
    step->sends |= add_place(builder, step, to);
}

static bool continues_last_step(struct builder *builder, int width, struct spot from)
{
    if (builder->plan.step_count == 0)
        return false;
    const struct step *step = last_step(builder);
    struct spot last = builder->last_source;
    return step->round == builder->plan.rounds && step->width == width && step->sources == 1 &&
           last.kind == from.kind && last.first == from.first && last.along_ring == from.along_ring;
}

void builder_move(struct builder *builder, int width, struct spot from, struct spot to)
{
    if (!reserve(builder, 2, width))
        return;
    if (!continues_last_step(builder, width, from))
        add_step(builder, width, &from, 1);
    add_destination(builder, to);
}

void builder_reduce(struct builder *builder, int width, const struct spot *from, int sources,
                    struct spot to)
{
    if (!reserve(builder, sources + 1, width))
        return;
    add_step(builder, width, from, sources);
    add_destination(builder, to);
}

void builder_size_like(struct builder *builder, struct spot blocks)
{
    if (builder->out_of_memory)
        return;
    int width = last_step(builder)->width;
    if (reserve(builder, 1, width))
        last_step(builder)->sized_by = spell_out(builder, blocks, width);
}

void builder_end_round(struct builder *builder)
{
    builder->plan.rounds++;
}

/* Moves the steps that receive to the end of their rounds, and keeps the order otherwise. */
static bool put_receives_last(struct plan *plan)
{
    struct step *sorted = calloc(max_size(plan->step_count, 1), sizeof *sorted);
    if (!sorted)
        return false;
    int placed = 0;
    while (placed < plan->step_count) {
        int first = placed, end = placed;
        for (; end < plan->step_count && plan->steps[end].round == plan->steps[first].round; end++)
            if (!plan->steps[end].receives)
                sorted[placed++] = plan->steps[end];
        for (int i = first; i < end; i++)
            if (plan->steps[i].receives)
                sorted[placed++] = plan->steps[i];
    }
    free(plan->steps);
    plan->steps = sorted;
    return true;
}

/* Walks the plan backwards, and takes `lasting` from each step whose source has been written. */
static bool find_rewritten_sources(struct plan *plan, struct buffers buffers, bool in_place)
{
    bool *written = calloc(max_size(cell_count(buffers, plan), 1), sizeof *written);
    if (!written)
        return false;
    for (int index = plan->step_count - 1; index >= 0; index--) {
        struct step *step = &plan->steps[index];
        for (int destination = 0; destination < step->destinations; destination++) {
            if (step_destinations(plan, step)[destination].kind != PLACE_OUTPUT)
                continue;
            for (int i = 0; i < step->width; i++) {
                int cell = written_cell(plan, buffers, step, destination, i, in_place);
                if (cell != NO_CELL)
                    written[cell] = true;
            }
        }
        struct place source = *step_sources(plan, step);
        for (int i = 0; i < step->width && step->lasting; i++)
            step->lasting =
                !written[cell_of(buffers, source.kind, place_block(plan, source, i), in_place)];
    }
    free(written);
    return true;
}

static bool mark_lasting(struct builder *builder)
{
    struct plan *plan = &builder->plan;
    /* Scratch never lasts, since the next slice uses it again. */
    for (int index = 0; index < plan->step_count; index++) {
        struct step *step = &plan->steps[index];
        step->lasting = step->sends && step_sources(plan, step)->kind < PLACE_SCRATCH;
    }
    struct buffers buffers =
        contracts[plan->key.operation].buffers(builder->size, builder->root, builder->rank);
    return find_rewritten_sources(plan, buffers, false) &&
           find_rewritten_sources(plan, buffers, true);
}

static void free_arrays(struct plan *plan)
{
    free(plan->steps);
    free(plan->places);
    free(plan->blocks);
}

rondo_status builder_finish(struct builder *builder, struct bounds bounds, struct plan **plan)
{
    struct plan *draft = &builder->plan;
    if (draft->rounds == 0)
        draft->rounds = 1; /* a lone rank has its own copy to make */
    draft->widest = bounds.widest > 1 ? bounds.widest : 1;
    draft->scratch_blocks = bounds.scratch_blocks;
    draft->uses_edges = bounds.uses_edges;

    bool complete = !builder->out_of_memory && put_receives_last(draft) && mark_lasting(builder);
    *plan = complete ? malloc(sizeof **plan) : NULL;
    if (!*plan) {
        free_arrays(draft);
        return FAIL_NO_MEMORY("a plan");
    }
    **plan = *draft;
    return RONDO_OK;
}

void plan_free(struct plan *plan)
{
    if (plan)
        free_arrays(plan);
    free(plan);
}
