/* Runs a small call, in host memory and within one island, without cursors.
 *
 * Each of its messages is one block, so it sends just what the general way would, and a peer may
 * run the same call either way. It takes half of the instructions for each peer. */
#include "engine/host/step.h"

#include "base/reduce/reduce.h"

#include <limits.h>

/* No link would rather borrow a block of this size, and all can copy it as one message. */
#define LONGEST_BRIEF (4 * KIB)

enum { MOST_STEPS = 64 };

bool brief_start(struct run *run)
{
    const struct collective *call = run->call;
    const struct plan *plan = call->plan;
    if (call->longest_block > min_size(LONGEST_BRIEF, run->slice_bytes) || plan->widest != 1 ||
        plan->key.scaled || plan->step_count > MOST_STEPS || !run->routes->near ||
        run->routes->layout->islands != 1 || collective_traits(call) & EDGE_COUNTS ||
        memory_on_device(call->buffers[PLACE_INPUT].memory) ||
        memory_on_device(call->buffers[PLACE_OUTPUT].memory))
        return false;
    run->brief = (struct brief){.pending = plan->step_count ? ~0ULL >> (64 - plan->step_count) : 0};
    return true;
}

static inline char *address_of(const struct run *run, struct place place, int i)
{
    int block = place_block(run->call->plan, place, i);
    return place.kind == PLACE_SCRATCH ? run->work + (size_t)block * run->slice_bytes
                                       : collective_block(run->call, place.kind, block);
}

static inline void copy_block(char *to, const void *from, size_t bytes)
{
    if (bytes && to != from)
        memcpy(to, from, bytes);
}

/* A step with a local source. Its messages go first, since other ranks wait for them. */
static bool push(struct run *run, const struct step *step)
{
    const struct collective *call = run->call;
    const struct place *source = step_sources(call->plan, step);
    struct link *link = run->routes->near;
    for (int block = 0; block < step->width; block++) {
        size_t bytes = step_block_bytes(call, step, block);
        const char *from = address_of(run, *source, block);
        for (; step->sends && run->brief.places_done < step->destinations;
             run->brief.places_done++) {
            struct place to = source[1 + run->brief.places_done];
            if (place_is_local(to))
                continue;
            char *message = link->operations->reserve(link, edge_of(to), bytes);
            if (!message)
                return false;
            copy_block(message, from, bytes);
            link->operations->commit(link, edge_of(to), &call->signature, bytes);
            run->moved = true;
        }
        for (int i = 1; i <= step->destinations; i++)
            if (place_is_local(source[i]))
                copy_block(address_of(run, source[i], block), from, bytes);
    }
    run->brief.places_done = 0;
    return true;
}

/* Where a source's message lies, or NULL until it can be read. A peer may lend it from a GPU. */
static inline const void *arrived(struct run *run, struct place source, size_t bytes)
{
    struct link *link = run->routes->near;
    struct arrival arrival;
    if (!link->operations->peek(link, edge_of(source), &arrival) ||
        !is_of_call(run, &run->call->signature, source, &arrival) ||
        !fits(run, source, arrival.bytes, bytes))
        return NULL;
    if (!arrival.data)
        run->moved |= link->operations->fetch(link, edge_of(source), NULL, (struct memory){0});
    return arrival.data;
}

static bool pull(struct run *run, const struct step *step)
{
    const struct collective *call = run->call;
    const struct place *source = step_sources(call->plan, step);
    size_t bytes = step_block_bytes(call, step, 0);
    const void *message = arrived(run, *source, bytes);
    if (!message)
        return false;
    for (int i = 1; i <= step->destinations; i++)
        copy_block(address_of(run, source[i], 0), message, bytes);
    run->routes->near->operations->release(run->routes->near, edge_of(*source));
    return true;
}

static void reduce_block(struct run *run, const struct step *step, int block)
{
    const struct collective *call = run->call;
    const struct place *sources = step_sources(call->plan, step), *to = sources + step->sources;
    const void **operands = run->operands + step->first_place;
    size_t bytes = step_block_bytes(call, step, block);
    if (!bytes)
        return;
    for (int i = 0; i < step->sources; i++)
        if (place_is_local(sources[i]))
            operands[i] = address_of(run, sources[i], block);
    char *result = address_of(run, *to, block);
    rondo_status status = reduce(&call->op, call->type, call->element_bytes, result, operands,
                                 step->sources, bytes, divisor_of(call, step->averages));
    if (status)
        run->routes->fault->raise(run->routes->fault, status);
    for (int i = 1; i < step->destinations; i++)
        copy_block(address_of(run, to[i], block), result, bytes);
}

static bool combine(struct run *run, const struct step *step)
{
    const struct place *sources = step_sources(run->call->plan, step);
    const void **operands = run->operands + step->first_place;
    struct link *link = run->routes->near;
    size_t bytes = step_block_bytes(run->call, step, 0);
    bool ready = true;
    for (int i = 0; i < step->sources; i++)
        if (!place_is_local(sources[i]))
            ready &= (operands[i] = arrived(run, sources[i], bytes)) != NULL;
    if (!ready)
        return false;
    for (int block = 0; block < step->width; block++)
        reduce_block(run, step, block);
    for (int i = 0; i < step->sources; i++)
        if (!place_is_local(sources[i]))
            link->operations->release(link, edge_of(sources[i]));
    return true;
}

static void prefetch_pending(const struct run *run, int round)
{
    const struct plan *plan = run->call->plan;
    struct link *link = run->routes->near;
    for (uint64_t rest = run->brief.pending; rest; rest &= rest - 1) {
        const struct step *step = &plan->steps[__builtin_ctzll(rest)];
        if (step->round != round)
            return;
        const struct place *sources = step_sources(plan, step);
        for (int i = 0; i < step->sources; i++)
            if (!place_is_local(sources[i]))
                link->operations->prefetch(link, edge_of(sources[i]));
    }
}

/* A round's steps that receive nothing go in their order, and the others as their messages come. */
bool brief_advance(struct run *run)
{
    const struct step *steps = run->call->plan->steps;
    bool prefetches = run->routes->layout->size > 2 && run->routes->near->operations->prefetch;
    int prefetched = -1, waiting = INT_MAX; /* rounds */
    for (uint64_t rest = run->brief.pending; rest; rest &= rest - 1) {
        const struct step *step = &steps[__builtin_ctzll(rest)];
        if (step->round > waiting || fault_status(run->routes->fault))
            return false;
        if (step->receives && prefetches && prefetched < step->round)
            prefetch_pending(run, prefetched = step->round);
        if (step->sources > 1 ? combine(run, step)
            : step->receives  ? pull(run, step)
                              : push(run, step)) {
            run->brief.pending ^= rest & -rest;
            run->moved = true;
        } else if (step->receives) {
            waiting = step->round;
        } else {
            return false;
        }
    }
    return !run->brief.pending && !fault_status(run->routes->fault);
}
