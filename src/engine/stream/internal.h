/* What the stream engine's files share. */
#ifndef RONDO_ENGINE_STREAM_INTERNAL_H
#define RONDO_ENGINE_STREAM_INTERNAL_H

#include "engine/stream/draft.h"
#include "engine/stream/stream.h"
#include "plan/fuse.h"

#include <pthread.h>

enum protocol { PROTOCOL_SPIN, PROTOCOL_DIRECT, PROTOCOL_DOORBELL, PROTOCOLS };

struct stream_engine {
    const struct device_table *table;
    int device, rank;
    bool crowded;
    struct fault *fault;
    struct planner planner;
    struct stream_shape shape;
    struct island *island;
    struct arena_map map;
    struct meeting *meeting;
    int seat;
    bool reaches_company;

    void *stream, *event;
    pthread_mutex_t event_lock;
    void *kernels[PROTOCOLS][ARGUMENT_SIZES];
    struct draft draft;

    struct pinned watch;
    _Atomic uint64_t ticket; /* of the last call that was queued outside a graph */
    uint64_t last_stream_id; /* and its stream */
    uint64_t last_capture;
    void *last_captured_stream;

    /* With doorbells. */
    unsigned char *turns; /* which slot is next, by islander, direction and whether shared */
    struct relay *relay;

    /* What the monitor saw last. */
    struct {
        struct signature call;
        uint64_t waited, beat;
        double since;
    } seen;
};

static inline struct watch *watch_on_host(const struct stream_engine *engine)
{
    return (struct watch *)engine->watch.host;
}

static inline struct watch *watch_on_device(const struct stream_engine *engine)
{
    return (struct watch *)engine->watch.device;
}

/* Pairs with the fence before a kernel writes its ticket. */
static inline uint64_t engine_finished(const struct stream_engine *engine)
{
    return __atomic_load_n(&watch_on_host(engine)->finished, __ATOMIC_ACQUIRE);
}

/* engine.c. The device must be entered. A launch takes what the draft holds. */
rondo_status engine_order(struct stream_engine *engine, void *earlier, void *later);
rondo_status engine_launch(struct stream_engine *engine, enum protocol protocol,
                           const struct stream_call *call, size_t blocks, uint64_t ticket);
size_t engine_blocks_for(const struct stream_engine *engine, size_t bytes);

/* spin.c: programs for the kernels that spin. Each draft gives the blocks to launch. */
size_t spin_lay_out(const struct stream_shape *shape, struct arena_map *map, size_t *zeroed);
bool spin_is_flagged(const struct collective *call);
size_t spin_draft(struct stream_engine *engine, const struct collective *call);
size_t direct_draft(struct stream_engine *engine, const struct fusion *fusion,
                    struct stream_call *const *calls);

/* doorbell.c: launches between stream waits. */
size_t doorbell_lay_out(const struct stream_shape *shape, struct arena_map *map, size_t *zeroed);
rondo_status doorbell_start(struct stream_engine *engine);
void doorbell_release(struct stream_engine *engine);

rondo_status doorbell_connect(struct stream_call *call, uint64_t ticket);
rondo_status doorbell_begin(struct stream_call *call);
rondo_status doorbell_phase(struct stream_call *call, int round, bool receives);
bool doorbell_next_slice(struct stream_call *call);
rondo_status doorbell_end(struct stream_call *call, uint64_t ticket);

/* meeting.c */
rondo_status meeting_join(struct stream_company company, struct meeting **meeting);
void meeting_leave(struct meeting *meeting);

/* launch.c: queues the calls of all the ranks of a meeting. Failures go to their faults. */
struct fusions;
void launch_calls(struct stream_call *const *calls, int count, struct fusions **fusions);
void fusions_free(struct fusions *fusions);

#endif
