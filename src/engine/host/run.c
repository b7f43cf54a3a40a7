/* The host's way to run a plan.
 *
 * The plan runs once for each slice, round by round. Within a round every step moves its bytes as a
 * stream of messages whose sizes the sender picks, so ranks need not agree on how they send: one
 * may lend a GPU buffer whole while another copies host memory through slots.
 */
#include "engine/host/run.h"

#include "base/copy.h"

#include <stdlib.h>

#define SCRATCH_LIMIT (32 * MIB)
#define LOCAL_CHUNK (128 * KIB) /* so that a copy finds in the cache what was just sent */
#define CACHED_OUTPUT (4 * MIB) /* larger ones would only push each other out of the cache */

/* Bytes that follow each other, in one block. */
struct piece {
    char *address;
    size_t bytes;
    struct memory memory;
    bool past_cache;
};

static size_t length_of(const struct run *run, const struct step *step, int block)
{
    return slice_of(step_block_bytes(run->call, step, block), run->slice_start, run->slice_bytes);
}

/* Moves on by that many bytes within the cursor's block, and then past any empty blocks. */
static void step_cursor(const struct run *run, const struct step *step, struct cursor *cursor,
                        size_t bytes)
{
    cursor->offset += bytes;
    while (cursor->block < step->width && cursor->offset == length_of(run, step, cursor->block)) {
        cursor->block++;
        cursor->offset = 0;
    }
}

static size_t bytes_left(const struct run *run, const struct step *step, struct cursor cursor,
                         size_t limit)
{
    size_t bytes = 0;
    for (int block = cursor.block; block < step->width && bytes < limit; block++)
        bytes += length_of(run, step, block) - (block == cursor.block ? cursor.offset : 0);
    return min_size(bytes, limit);
}

static struct piece piece_at(const struct run *run, const struct step *step, struct place place,
                             struct cursor cursor)
{
    if (cursor.block == step->width)
        return (struct piece){0};
    int block = place_block(run->call->plan, place, cursor.block);
    size_t bytes = length_of(run, step, cursor.block) - cursor.offset;
    if (place.kind == PLACE_SCRATCH)
        return (struct piece){.address =
                                  run->scratch + (size_t)block * run->slice_bytes + cursor.offset,
                              .bytes = bytes};
    return (struct piece){
        collective_block(run->call, place.kind, block) + run->slice_start + cursor.offset, bytes,
        run->call->buffers[place.kind].memory, run->past_cache && place.kind == PLACE_OUTPUT};
}

static void copy_piece(const struct run *run, struct piece to, struct piece from, size_t bytes)
{
    if (to.address == from.address)
        return;
    if (memory_on_device(to.memory) || memory_on_device(from.memory)) {
        rondo_status status = memory_copy(to.address, to.memory, from.address, from.memory, bytes);
        if (status)
            run->routes->fault->raise(run->routes->fault, status);
    } else if (to.past_cache) {
        copy_streaming(to.address, from.address, bytes);
    } else {
        memcpy(to.address, from.address, bytes);
    }
}

static void note_move(struct run *run, const struct step *step, struct cursor *cursor)
{
    run->moved = true;
    cursor->done = cursor->block == step->width;
    run->unfinished -= cursor->done;
}

static struct link *link_to(const struct routes *routes, struct place place)
{
    const int *island = routes->layout->island;
    return place.kind == PLACE_ISLAND || island[place.index] == island[routes->rank] ? routes->near
                                                                                     : routes->far;
}

static struct edge edge_of(struct place place)
{
    return (struct edge){place.index, place.kind == PLACE_ISLAND};
}

static void copy_locally(struct run *run, const struct step *step, struct place source,
                         struct place destination, struct cursor *cursor)
{
    struct piece from = piece_at(run, step, source, *cursor);
    struct piece to = piece_at(run, step, destination, *cursor);
    bool whole =
        to.address == from.address || memory_on_device(to.memory) || memory_on_device(from.memory);
    size_t bytes = whole ? from.bytes : min_size(from.bytes, LOCAL_CHUNK);
    copy_piece(run, to, from, bytes);
    step_cursor(run, step, cursor, bytes);
    note_move(run, step, cursor);
}

static bool send_copy(const struct run *run, const struct step *step, struct place source,
                      struct link *link, struct edge edge, struct cursor *cursor)
{
    size_t bytes = bytes_left(run, step, *cursor, link->copy_limit);
    char *message = link->operations->reserve(link, edge, bytes);
    if (!message)
        return false;
    for (size_t filled = 0; filled < bytes;) {
        struct piece from = piece_at(run, step, source, *cursor);
        size_t part = min_size(from.bytes, bytes - filled);
        copy_piece(run, (struct piece){.address = message + filled}, from, part);
        step_cursor(run, step, cursor, part);
        filled += part;
    }
    /* A copy that failed must not pass for data. */
    if (fault_status(run->routes->fault))
        return false;
    link->operations->commit(link, edge, &run->call->signature, bytes);
    /* A link that would not borrow a block whole is not asked again for what remains of it. */
    cursor->copying = cursor->offset != 0;
    return true;
}

static void send_some(struct run *run, const struct step *step, struct place source,
                      struct place destination, struct cursor *cursor)
{
    struct link *link = link_to(run->routes, destination);
    struct edge edge = edge_of(destination);
    struct piece from = piece_at(run, step, source, *cursor);
    size_t loan = step->lasting && !cursor->copying && from.bytes
                      ? link->operations->would_borrow(link, edge, from.memory, from.bytes)
                      : 0;
    if (loan) {
        if (!link->operations->lend(link, edge, &run->call->signature, from.address, from.memory,
                                    loan))
            return;
        step_cursor(run, step, cursor, loan);
    } else if (!send_copy(run, step, source, link, edge, cursor)) {
        return;
    }
    note_move(run, step, cursor);
}

/* A step with a local source. Its messages go first, since other ranks wait for them. */
static void push(struct run *run, const struct step *step)
{
    const struct place *source = step_sources(run->call->plan, step);
    struct cursor *cursors = run->cursors + step->first_place;
    for (int i = 1; step->sends && i <= step->destinations; i++)
        if (!cursors[i].done && !place_is_local(source[i]))
            send_some(run, step, *source, source[i], &cursors[i]);
    for (int i = 1; i <= step->destinations; i++)
        if (!cursors[i].done && place_is_local(source[i]))
            copy_locally(run, step, *source, source[i], &cursors[i]);
}

static void spread(const struct run *run, const struct step *step, struct piece message,
                   struct cursor *cursor)
{
    const struct place *destinations = step_destinations(run->call->plan, step);
    while (message.bytes) {
        size_t part = message.bytes;
        for (int i = 0; i < step->destinations; i++) {
            struct piece to = piece_at(run, step, destinations[i], *cursor);
            part = min_size(part, to.bytes);
            copy_piece(run, to, message, part);
        }
        step_cursor(run, step, cursor, part);
        message.address += part;
        message.bytes -= part;
    }
}

/* A step whose source is a message. */
static void pull(struct run *run, const struct step *step)
{
    const struct place *source = step_sources(run->call->plan, step);
    struct cursor *cursor = run->cursors + step->first_place;
    struct link *link = link_to(run->routes, *source);
    struct edge edge = edge_of(*source);
    struct arrival arrival;
    if (cursor->done || !link->operations->peek(link, edge, &arrival))
        return;
    if (!signature_equal(&arrival.signature, &run->call->signature) ||
        bytes_left(run, step, *cursor, arrival.bytes) < arrival.bytes) {
        struct fault *fault = run->routes->fault;
        fault->mismatch(fault, &run->call->signature, edge.peer, &arrival.signature);
        return;
    }
    struct piece message = {.address = (char *)arrival.data, .bytes = arrival.bytes};
    if (!arrival.data) {
        struct piece to = piece_at(run, step, source[1], *cursor);
        if (to.bytes < arrival.bytes || !to.bytes) {
            run->moved |= link->operations->fetch(link, edge, NULL, (struct memory){0});
            return;
        }
        if (!link->operations->fetch(link, edge, to.address, to.memory))
            return;
        message = (struct piece){to.address, arrival.bytes, to.memory, false};
    }
    spread(run, step, message, cursor);
    link->operations->release(link, edge);
    note_move(run, step, cursor);
}

static void prefetch_arrivals(const struct run *run, int first)
{
    const struct plan *plan = run->call->plan;
    for (const struct step *step = plan->steps + first; step < plan->steps + run->end; step++) {
        if (run->cursors[step->first_place].done)
            continue;
        struct place source = *step_sources(plan, step);
        struct link *link = link_to(run->routes, source);
        if (link->operations->prefetch)
            link->operations->prefetch(link, edge_of(source));
    }
}

/* In the first slice even a step with no bytes sends a message, which carries the signature. */
static void begin_step(struct run *run, const struct step *step)
{
    struct cursor start = {0};
    step_cursor(run, step, &start, 0);
    start.done = run->slice_start > 0 && start.block == step->width;
    int first = step->first_place + !step->receives;
    int count = step->receives ? 1 : step->destinations;
    for (int i = 0; i < count; i++)
        run->cursors[first + i] = start;
    run->unfinished += start.done ? 0 : count;
}

/* False when no round is left. */
static bool begin_round(struct run *run)
{
    const struct plan *plan = run->call->plan;
    if (run->end == plan->step_count) {
        if (run->call->longest_block - run->slice_start <= run->slice_bytes || !plan->step_count)
            return false;
        run->slice_start += run->slice_bytes;
        run->end = 0;
    }
    run->first = run->end;
    while (run->end < plan->step_count &&
           plan->steps[run->end].round == plan->steps[run->first].round)
        begin_step(run, &plan->steps[run->end++]);
    return true;
}

static bool settle(struct link *link)
{
    return !link || link->operations->settled(link);
}

bool run_advance(struct run *run)
{
    const struct routes *routes = run->routes;
    const struct step *steps = run->call->plan->steps;
    if (routes->far)
        run->network_busy = routes->far->operations->progress(routes->far);
    while (run->unfinished || begin_round(run)) {
        int i = run->first;
        while (i < run->end && !steps[i].receives)
            push(run, &steps[i++]);
        if (run->end - i > 1)
            prefetch_arrivals(run, i);
        while (i < run->end)
            pull(run, &steps[i++]);
        if (run->unfinished || fault_status(routes->fault))
            return false;
    }
    return settle(routes->near) && settle(routes->far);
}

/* A plan of one round has no pipeline to fill, so its blocks stay whole and can be lent whole. */
static size_t slice_size(const struct routes *routes, const struct collective *call)
{
    const struct plan *plan = call->plan;
    size_t whole = round_up(max_size(call->longest_block, 1), CACHE_LINE);
    if (plan->rounds <= 1 && !plan->scratch_blocks)
        return whole;
    size_t fitting =
        round_down(SCRATCH_LIMIT / max_size((size_t)plan->scratch_blocks, 1), CACHE_LINE);
    return min_size(whole, min_size(routes->slice_bytes, max_size(fitting, CACHE_LINE)));
}

static rondo_status make_room(struct run *run, const struct plan *plan)
{
    size_t scratch_bytes = (size_t)plan->scratch_blocks * run->slice_bytes;
    if (run->cursor_capacity < plan->place_count) {
        free(run->cursors);
        run->cursors = calloc((size_t)plan->place_count, sizeof *run->cursors);
        run->cursor_capacity = run->cursors ? plan->place_count : 0;
    }
    if (run->scratch_bytes < scratch_bytes) {
        free(run->scratch);
        run->scratch = aligned_alloc(CACHE_LINE, scratch_bytes);
        run->scratch_bytes = run->scratch ? scratch_bytes : 0;
    }
    if (run->cursor_capacity < plan->place_count || run->scratch_bytes < scratch_bytes)
        return FAIL_NO_MEMORY("a collective's scratch space");
    return RONDO_OK;
}

rondo_status run_start(struct run *run, const struct routes *routes, const struct collective *call)
{
    run->routes = routes;
    run->call = call;
    run->slice_start = 0;
    run->slice_bytes = slice_size(routes, call);
    run->first = run->end = run->unfinished = 0;
    /* A later round would read the output again. */
    run->past_cache = call->plan->rounds == 1 && call->buffers[PLACE_OUTPUT].bytes >= CACHED_OUTPUT;
    return make_room(run, call->plan);
}

void run_free(struct run *run)
{
    free(run->cursors);
    free(run->scratch);
    *run = (struct run){0};
}
