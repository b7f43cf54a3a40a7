/* Queues host-ordered calls, and lends them the threads that wait.
 *
 * A rank's calls run one after another, in the order that all ranks made them. An engine's memory
 * is used again but never freed, so a thread may look at any engine, even one that has been
 * destroyed meanwhile, with no lock on the list and no count of references.
 */
#include "engine/host/host.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "engine/host/run.h"

#include <stdalign.h>
#include <stdlib.h>

#define SHARED_MEMORY_SLICE (256 * KIB)
#define WIDE_SLICE (4 * MIB)
#define STALL_SECONDS 0.01

struct host_engine {
    alignas(2 * CACHE_LINE) struct host_engine *next; /* fixed once it is in the list */
    atomic_bool in_use;
    atomic_bool locked;  /* guards the queue, the run and the links */
    atomic_bool pending; /* the queue is not empty; a hint, unless read under the lock */
    atomic_int waiters;  /* a hint */
    atomic_bool crowded;

    struct rondo_request *first, *last;
    bool started, withdrawn;
    double tested_since; /* when rondo_test first found it stuck, or 0 */
    struct run run;
    struct routes routes;
    struct planner planner;
};

static _Atomic(struct host_engine *) engines;

/* The requests that may have no thread waiting for them. While there are none, which is the common
 * case, a wait looks at no engine but its own. A hint, which orders nothing. */
static atomic_int unattended;

static bool try_lock(struct host_engine *engine)
{
    return !atomic_exchange_explicit(&engine->locked, true, memory_order_acquire);
}

static void lock(struct host_engine *engine)
{
    struct backoff backoff = {0};
    while (!try_lock(engine))
        backoff_pause(&backoff);
}

static void unlock(struct host_engine *engine)
{
    atomic_store_explicit(&engine->locked, false, memory_order_release);
}

static void finish_first(struct host_engine *engine, rondo_status status, const char *error)
{
    struct rondo_request *request = engine->first;
    engine->first = request->next;
    engine->started = false;
    if (!engine->first)
        atomic_store_explicit(&engine->pending, false, memory_order_relaxed);
    if (!request->on_stack)
        atomic_fetch_sub_explicit(&unattended, 1, memory_order_relaxed);
    request_finish(request, status, error);
}

/* The buffers go back to the caller only once no link touches them. */
static void fail_first(struct host_engine *engine)
{
    struct routes *routes = &engine->routes;
    if (!engine->withdrawn && routes->near)
        routes->near->operations->withdraw(routes->near);
    if (!engine->withdrawn && routes->far)
        routes->far->operations->withdraw(routes->far);
    engine->withdrawn = true;
    char text[ERROR_TEXT_BYTES];
    routes->fault->describe(routes->fault, &engine->first->call.signature, text);
    finish_first(engine, fault_status(routes->fault), text);
}

/* Says whether anything moved. The caller holds the lock. */
static bool advance(struct host_engine *engine)
{
    struct fault *fault = engine->routes.fault;
    engine->run.moved = false;
    while (engine->first) {
        if (fault_status(fault)) {
            fail_first(engine);
        } else if (!engine->started) {
            rondo_status status = run_start(&engine->run, &engine->routes, &engine->first->call);
            if (status)
                fault->raise(fault, status);
            engine->started = true;
        } else if (run_advance(&engine->run)) {
            finish_first(engine, RONDO_OK, NULL);
        } else {
            break;
        }
        engine->run.moved = true;
    }
    if (engine->run.moved)
        engine->tested_since = 0;
    return engine->run.moved;
}

enum outcome { NOTHING, OTHERS_MOVED, MOVED };

static enum outcome try_advance(struct host_engine *engine)
{
    if (!try_lock(engine))
        return NOTHING;
    engine->run.network_busy = false;
    enum outcome outcome = advance(engine)            ? MOVED
                           : engine->run.network_busy ? OTHERS_MOVED
                                                      : NOTHING;
    unlock(engine);
    return outcome;
}

static void report_stall(const struct host_engine *engine, double seconds, bool blocked)
{
    struct fault *fault = engine->routes.fault;
    if (engine->first)
        fault->stalled(fault, &engine->first->call.signature, seconds, blocked);
}

bool host_progress(void)
{
    if (!atomic_load_explicit(&unattended, memory_order_relaxed))
        return false;
    bool moved = false;
    for (struct host_engine *engine = engines; engine; engine = engine->next)
        if (atomic_load_explicit(&engine->pending, memory_order_relaxed) &&
            !atomic_load_explicit(&engine->waiters, memory_order_relaxed))
            moved |= try_advance(engine) != NOTHING;
    return moved;
}

bool host_test(struct rondo_request *request)
{
    struct host_engine *engine = request->engine;
    host_progress();
    if (engine && !request_done(request) && try_lock(engine)) {
        if (!advance(engine)) {
            double now = clock_now();
            if (engine->tested_since == 0)
                engine->tested_since = now;
            report_stall(engine, now - engine->tested_since, false);
        }
        unlock(engine);
    }
    return request_done(request);
}

/* Waits for the request, or with NULL for the whole queue. What other engines do must not reset the
 * clock of this one's deadline, so the two are timed apart. */
static void attend(struct host_engine *engine, const struct rondo_request *request)
{
    struct backoff backoff = {.crowded = engine->crowded};
    double stuck_since = 0;
    atomic_fetch_add_explicit(&engine->waiters, 1, memory_order_relaxed);
    while (request ? !request_done(request) : engine->pending) {
        enum outcome outcome = try_advance(engine);
        if (outcome == MOVED) {
            backoff_reset(&backoff);
            stuck_since = 0;
            continue;
        }
        if (host_progress() || outcome == OTHERS_MOVED)
            backoff_reset(&backoff);
        else if (backoff_pause(&backoff) == 0)
            continue;
        double now = clock_now();
        if (stuck_since == 0)
            stuck_since = now;
        if (now - stuck_since > STALL_SECONDS && try_lock(engine)) {
            report_stall(engine, now - stuck_since, true);
            unlock(engine);
        }
    }
    atomic_fetch_sub_explicit(&engine->waiters, 1, memory_order_relaxed);
}

void host_wait(struct rondo_request *request)
{
    if (request->engine && !request_done(request))
        attend(request->engine, request);
    atomic_store_explicit(&request->awaited, true, memory_order_relaxed);
    struct backoff backoff = {.crowded = true};
    while (!request_done(request))
        if (!host_progress())
            backoff_pause(&backoff);
}

void host_engine_submit(struct host_engine *engine, struct rondo_request *request)
{
    request->engine = engine;
    request->next = NULL;
    if (!request->on_stack)
        atomic_fetch_add_explicit(&unattended, 1, memory_order_relaxed);
    lock(engine);
    if (engine->first)
        engine->last->next = request;
    else
        engine->first = request;
    engine->last = request;
    atomic_store_explicit(&engine->pending, true, memory_order_relaxed);
    advance(engine);
    unlock(engine);
}

bool host_engine_idle(const struct host_engine *engine)
{
    return !engine->pending;
}

struct planner *host_engine_planner(struct host_engine *engine)
{
    return &engine->planner;
}

void host_engine_lay_out(struct host_engine *engine, struct layout *layout, bool for_devices)
{
    attend(engine, NULL);
    lock(engine);
    planner_close(&engine->planner);
    planner_open(&engine->planner, layout, MACHINE_HOST, engine->routes.rank);
    engine->routes.layout = layout;
    engine->routes.slice_bytes =
        for_devices || layout->islands > 1 ? WIDE_SLICE : SHARED_MEMORY_SLICE;
    unlock(engine);
}

static struct host_engine *take_engine(void)
{
    for (struct host_engine *engine = engines; engine; engine = engine->next)
        if (!engine->in_use && !atomic_exchange(&engine->in_use, true))
            return engine;
    struct host_engine *engine = aligned_alloc(alignof(struct host_engine), sizeof *engine);
    if (!engine)
        return NULL;
    *engine = (struct host_engine){.next = engines, .in_use = true};
    while (!atomic_compare_exchange_weak(&engines, &engine->next, engine))
        ;
    return engine;
}

static void close_links(struct link *near, struct link *far)
{
    if (near)
        near->operations->close(near);
    if (far)
        far->operations->close(far);
}

rondo_status host_engine_create(int rank, struct link *near, struct link *far, struct fault *fault,
                                bool crowded, struct host_engine **created)
{
    struct host_engine *engine = take_engine();
    if (!engine) {
        close_links(near, far);
        return FAIL_NO_MEMORY("a communicator");
    }
    lock(engine);
    engine->routes = (struct routes){.rank = rank, .near = near, .far = far, .fault = fault};
    engine->crowded = crowded;
    engine->withdrawn = false;
    unlock(engine);
    *created = engine;
    return RONDO_OK;
}

void host_engine_destroy(struct host_engine *engine)
{
    attend(engine, NULL);
    lock(engine);
    close_links(engine->routes.near, engine->routes.far);
    engine->routes = (struct routes){0};
    run_free(&engine->run);
    planner_close(&engine->planner);
    unlock(engine);
    engine->in_use = false;
}
