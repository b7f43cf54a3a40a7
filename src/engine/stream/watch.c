/* The host's side of the watch: what kernels report, and how their waits are ended. */
#include "engine/stream/internal.h"

#include "base/clock.h"

static struct signature read_signature(const struct signature *written)
{
    uint64_t words[SIGNATURE_WORDS];
    struct signature signature;
    for (int i = 0; i < SIGNATURE_WORDS; i++)
        words[i] = __atomic_load_n((const uint64_t *)written + i, __ATOMIC_RELAXED);
    memcpy(&signature, words, sizeof signature);
    return signature;
}

void stream_engine_collect(struct stream_engine *engine)
{
    const struct watch *watch = watch_on_host(engine);
    /* Pairs with the fence in check_signature. */
    if (!fault_status(engine->fault) && __atomic_load_n(&watch->mismatched, __ATOMIC_ACQUIRE))
        engine->fault->mismatch(engine->fault, &watch->mine, watch->peer, &watch->theirs);
}

/* A signature that is being written may be torn, so it counts only when it is seen twice. */
void stream_engine_inspect(struct stream_engine *engine)
{
    stream_engine_collect(engine);
    const struct watch *watch = watch_on_host(engine);
    struct signature call = {0};
    for (int queue = 0; queue < QUEUES && !call.call; queue++)
        call = read_signature(&watch->calls[queue]);
    uint64_t waited = __atomic_load_n(&watch->waited, __ATOMIC_RELAXED);
    uint64_t beat = __atomic_load_n(&watch->beat, __ATOMIC_RELAXED);
    double now = clock_now();
    bool same =
        call.call && signature_equal(&call, &engine->seen.call) && beat == engine->seen.beat;
    if (!same)
        engine->seen.since = now;
    else if (!engine->shape.spins)
        engine->fault->stalled(engine->fault, &call, now - engine->seen.since, true);
    else if (waited != engine->seen.waited)
        engine->fault->stalled(engine->fault, &call, 1e-9 * (double)waited, true);
    engine->seen.call = call;
    engine->seen.waited = waited;
    engine->seen.beat = beat;
}

void stream_engine_release(struct stream_engine *engine)
{
    /* This comes first, so that the kernel after a wait finds it. */
    __atomic_store_n(&watch_on_host(engine)->stop, 1, __ATOMIC_SEQ_CST);
    doorbell_release(engine);
}
