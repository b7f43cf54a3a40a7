/* Queues one call for all of a communicator's ranks in this process, from one thread. */
#include "engine/stream/internal.h"

#include <stdlib.h>

struct fusions {
    struct fusions *next;
    struct plan_key key;
    struct fusion *fusion; /* NULL where the plans do not fuse */
};

void fusions_free(struct fusions *fusions)
{
    for (struct fusions *next; fusions; fusions = next) {
        next = fusions->next;
        if (fusions->fusion)
            fusion_free(fusions->fusion);
        free(fusions);
    }
}

/* Without the memory for one, the call goes through the slots. */
static const struct fusion *find_fusion(struct stream_call *const *calls, int count,
                                        struct fusions **fusions)
{
    struct plan_key key = calls[0]->collective.plan->key;
    for (const struct fusions *kept = *fusions; kept; kept = kept->next)
        if (!memcmp(&kept->key, &key, sizeof key))
            return kept->fusion;
    const struct plan *plans[SPIN_RANKS];
    for (int rank = 0; rank < count; rank++)
        plans[rank] = calls[rank]->collective.plan;
    struct fusions *kept = malloc(sizeof *kept);
    if (!kept || fusion_build(calls[0]->engine->planner.layout, plans, &kept->fusion)) {
        free(kept);
        return NULL;
    }
    kept->next = *fusions;
    kept->key = key;
    *fusions = kept;
    return kept->fusion;
}

static bool open_to_other_devices(const struct collective *call)
{
    for (size_t i = 0; i < COUNT_OF(call->buffers); i++)
        if (call->buffers[i].memory.kind == MEMORY_DEVICE && !call->buffers[i].memory.exportable)
            return false;
    return true;
}

/* The moves of a direct copy, if this call can take them and gains by it. */
static const struct fusion *choose_fusion(struct stream_call *const *calls, int count,
                                          struct fusions **fusions)
{
    const struct stream_engine *first = calls[0]->engine;
    const struct collective *call = &calls[0]->collective;
    if (!first->shape.spins || count != first->shape.islanders ||
        call->plan->key.algorithm != ALGORITHM_DIRECT || spin_is_flagged(call))
        return NULL;
    bool one_device = true, open = true, in_place = false;
    for (int i = 0; i < count; i++) {
        if (!calls[i]->direct_copy)
            return NULL;
        one_device &= calls[i]->engine->device == first->device;
        open &= calls[i]->engine->reaches_company && open_to_other_devices(&calls[i]->collective);
        in_place |= calls[i]->collective.in_place;
    }
    const struct fusion *fusion = one_device || open ? find_fusion(calls, count, fusions) : NULL;
    return fusion && (!in_place || fusion->safe_in_place) ? fusion : NULL;
}

static bool signatures_agree(struct stream_call *const *calls, int count)
{
    int other = 1;
    while (other < count &&
           signature_equal(&calls[0]->collective.signature, &calls[other]->collective.signature))
        other++;
    for (int i = 0; other < count && i < count; i++) {
        const struct signature *mine = &calls[i]->collective.signature;
        const struct stream_call *peer =
            calls[signature_equal(mine, &calls[0]->collective.signature) ? other : 0];
        struct fault *fault = calls[i]->engine->fault;
        fault->mismatch(fault, mine, peer->engine->rank, &peer->collective.signature);
    }
    return other == count;
}

/* Runs one stage for a rank that has not failed, on its device. */
#define STAGE(call, action)                                          \
    do {                                                             \
        struct stream_engine *staged = (call)->engine;               \
        if (fault_status(staged->fault))                             \
            break;                                                   \
        rondo_status outcome = staged->table->enter(staged->device); \
        if (!outcome) {                                              \
            outcome = (action);                                      \
            staged->table->leave();                                  \
        }                                                            \
        if (outcome)                                                 \
            staged->fault->raise(staged->fault, outcome);            \
    } while (0)

/* One rank's kernels share its slots and counters, so a call in another stream waits for the last.
 * That stream may be gone by now, so the wait is for the ticket which the last kernel writes. */
static rondo_status follow_last_call(struct stream_call *call)
{
    struct stream_engine *engine = call->engine;
    if (call->state.capture) {
        void *last = engine->last_captured_stream;
        bool forked = call->state.capture == engine->last_capture && call->queue != last;
        engine->last_capture = call->state.capture;
        engine->last_captured_stream = call->queue;
        return forked ? engine_order(engine, last, call->queue) : RONDO_OK;
    }
    bool same = call->state.id == engine->last_stream_id;
    engine->last_stream_id = call->state.id;
    const struct device_signal wait = {true, &watch_on_device(engine)->finished, engine->ticket};
    return same || !wait.value ? RONDO_OK : engine->table->signal(call->queue, &wait, 1);
}

static uint64_t ticket_for(const struct stream_call *call)
{
    return call->state.capture ? 0 : call->engine->ticket + 1;
}

static rondo_status note_queued(struct stream_call *call, rondo_status status)
{
    if (!status && !call->state.capture)
        call->engine->ticket++;
    return status;
}

static rondo_status launch_spinning(struct stream_call *call, const struct fusion *fusion,
                                    struct stream_call *const *calls)
{
    struct stream_engine *engine = call->engine;
    rondo_status status = engine->table->stream_state(call->queue, &call->state);
    if (!status)
        status = follow_last_call(call);
    if (status)
        return status;
    size_t blocks = fusion ? direct_draft(engine, fusion, calls) : call->lanes;
    return note_queued(call, engine_launch(engine, fusion ? PROTOCOL_DIRECT : PROTOCOL_SPIN, call,
                                           blocks, ticket_for(call)));
}

static rondo_status connect_with_doorbells(struct stream_call *call)
{
    rondo_status status = call->engine->table->stream_state(call->queue, &call->state);
    return status ? status : doorbell_connect(call, ticket_for(call));
}

static rondo_status begin_with_doorbells(struct stream_call *call)
{
    rondo_status status = follow_last_call(call);
    if (!status)
        status = doorbell_begin(call);
    call->begun = !status;
    return status;
}

/* Also after a failure, so that a sync waits for what was queued before it. */
static void end_with_doorbells(struct stream_call *call)
{
    struct stream_engine *engine = call->engine;
    if (!call->begun || engine->table->enter(engine->device))
        return;
    rondo_status status = note_queued(call, doorbell_end(call, ticket_for(call)));
    engine->table->leave();
    if (status)
        engine->fault->raise(engine->fault, status);
}

/* The ranks go phase by phase together, so whatever is in a stream waits only for what has already
 * been queued, or for another process. A queue that is full therefore empties. */
static void launch_with_doorbells(struct stream_call *const *calls, int count)
{
    /* Pinning memory may wait for the streams, so it comes before any of them waits. */
    for (int i = 0; i < count; i++)
        STAGE(calls[i], connect_with_doorbells(calls[i]));
    for (int i = 0; i < count; i++)
        STAGE(calls[i], begin_with_doorbells(calls[i]));
    for (bool more = true; more;) {
        for (int half = 0; half < 2 * calls[0]->collective.plan->rounds; half++)
            for (int i = 0; i < count; i++)
                STAGE(calls[i], doorbell_phase(calls[i], half / 2, half % 2));
        more = false;
        for (int i = 0; i < count; i++)
            more |= !fault_status(calls[i]->engine->fault) && doorbell_next_slice(calls[i]);
    }
    for (int i = 0; i < count; i++)
        end_with_doorbells(calls[i]);
}

/* Moves a call to the engine's stream, behind what its own holds. */
static rondo_status launch_from_own_stream(struct stream_call *call)
{
    call->queue = call->engine->stream;
    return engine_order(call->engine, call->stream, call->queue);
}

/* Two ranks' kernels would wait for each other in one stream, and the default stream takes turns
 * with others. */
static bool needs_own_stream(struct stream_call *const *calls, int count, int index)
{
    const struct stream_call *call = calls[index];
    for (int i = 0; i < count && call->queue == call->stream; i++)
        if (i != index && calls[i]->engine->device == call->engine->device &&
            (calls[i]->stream == call->stream ||
             call->engine->table->stream_kind(call->stream) == STREAM_DEFAULT))
            return true;
    return false;
}

void launch_calls(struct stream_call *const *calls, int count, struct fusions **fusions)
{
    if (!signatures_agree(calls, count))
        return;
    for (int i = 0; i < count; i++)
        if (needs_own_stream(calls, count, i))
            STAGE(calls[i], launch_from_own_stream(calls[i]));
    if (!calls[0]->engine->shape.spins) {
        launch_with_doorbells(calls, count);
        return;
    }
    const struct fusion *fusion = choose_fusion(calls, count, fusions);
    for (int i = 0; i < count; i++)
        STAGE(calls[i], launch_spinning(calls[i], fusion, calls));
}
