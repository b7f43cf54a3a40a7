/* The two ends of a queue in shared memory. They are inline, for the paths of small calls, which
 * take an edge's end from a shm link and then go round its table of operations.
 *
 * A queue has one writer. A message is a cell, which is one cache line, and takes one of three
 * forms: its payload lies in the cell, beside the flag; or in the queue's ring; or in the sender's
 * own buffer, as a loan.
 */
#ifndef RONDO_TRANSPORTS_SHM_QUEUE_H
#define RONDO_TRANSPORTS_SHM_QUEUE_H

#include "base/copy.h"
#include "base/util.h"
#include "transports/link.h"

#include <stdalign.h>

enum { CELLS = 64, CELL_PAYLOAD = 32, CLAIM_AT_ONCE = 4096 };

/* Processors fetch lines in pairs, so what different ranks write is kept this far apart. */
#define APART (2 * (size_t)CACHE_LINE)

struct loan {
    const void *address;
    uint64_t bytes;
    struct memory memory;
    uint32_t exported; /* where a device_export lies in the ring, for other processes */
};

#define CELL_IS_LOAN UINT32_MAX

struct cell {
    /* The message's number, from 1. Its release store publishes the cell and the payload. */
    alignas(CACHE_LINE) _Atomic uint32_t sequence;
    uint32_t bytes; /* or CELL_IS_LOAN */
    struct signature signature;
    union {
        char payload[CELL_PAYLOAD];
        uint32_t offset; /* in the ring */
        struct loan loan;
    };
};
_Static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is one line");

struct queue {
    struct cell cells[CELLS];
    char ring[];
};

/* The writer's side of a queue. Positions in the ring grow for ever, and wrap with their type. */
struct outlet {
    struct queue *queue;
    uint32_t sent, released; /* the second as last seen */
    uint32_t head;           /* where the next payload may start */
    uint32_t reserved;       /* where the payload between reserve and commit starts */
    uint32_t ring_bytes;     /* a power of two */
    uint32_t last_loan;      /* the number of the last message that was one */
    uint32_t expected; /* the size of the last payload in the ring, and so a guess of the next */
    uint32_t claimed;  /* how much of that has been prefetched */
    bool one_reader;
    bool lending;
    bool introduced; /* it is in the reader's guest book */
    const struct shm_link *link;
    uint32_t starts[CELLS]; /* where each message that is not released starts */
};

struct inlet {
    struct queue *queue;
    const struct cell *oldest; /* where the next message is, or will be */
    _Atomic uint32_t *released;
    uint32_t next; /* the messages released so far */
    bool fetched;  /* the oldest is a loan, and has been copied to the link's buffer */
    char *buffer;
    size_t buffer_bytes;
};

/* They last as long as the link, and may be used in turn with its operations. */
struct outlet *shm_outlet(struct link *link, struct edge edge);
struct inlet *shm_inlet(struct link *link, struct edge edge);

/* Makes room for a cell and `bytes` of the ring, which then start at `reserved`. */
bool outlet_make_room(struct outlet *outlet, uint32_t bytes);

/* Prefetches up to `bytes` more of the ring for the next payload. A store to a line that a reader
 * has cached must wait for that copy to go, and this takes the wait off the next message's path. */
void outlet_claim(struct outlet *outlet, uint32_t bytes);

/* Whether outlet_claim has anything to do. With several readers it costs more than it saves. */
static inline bool outlet_may_claim(const struct outlet *outlet)
{
    return outlet->claimed < outlet->expected && outlet->one_reader;
}

/* For a writer that has sent what others wait for. A long copy prefetches for itself. */
static inline void outlet_prepare(struct outlet *outlet)
{
    if (outlet_may_claim(outlet) && outlet->expected <= 4 * CLAIM_AT_ONCE)
        outlet_claim(outlet, CLAIM_AT_ONCE);
}

static inline struct cell *next_cell(const struct outlet *outlet)
{
    return &outlet->queue->cells[outlet->sent % CELLS];
}

static inline uint32_t reserved_offset(const struct outlet *outlet)
{
    return outlet->reserved & (outlet->ring_bytes - 1);
}

static inline uint32_t ring_bytes_for(size_t payload)
{
    return payload <= CELL_PAYLOAD ? 0 : (uint32_t)((payload + APART - 1) & -APART);
}

static inline void outlet_publish(struct outlet *outlet, const struct signature *signature,
                                  uint32_t bytes, uint32_t ring_bytes)
{
    struct cell *cell = next_cell(outlet);
    uint32_t number = outlet->sent;
    cell->bytes = bytes;
    cell->signature = *signature;
    atomic_store_explicit(&cell->sequence, number + 1, memory_order_release);
    outlet->sent = number + 1;
    outlet->starts[number % CELLS] = outlet->reserved;
    outlet->head = outlet->reserved + ring_bytes;
    outlet->expected = ring_bytes;
    outlet->claimed = 0;
}

/* The next four are the link's operations of those names. */
static inline void *outlet_reserve(struct outlet *outlet, size_t bytes)
{
    if (bytes > CELL_PAYLOAD)
        return outlet_make_room(outlet, ring_bytes_for(bytes))
                   ? outlet->queue->ring + reserved_offset(outlet)
                   : NULL;
    outlet->reserved = outlet->head;
    return outlet->sent - outlet->released < CELLS || outlet_make_room(outlet, 0)
               ? next_cell(outlet)->payload
               : NULL;
}

static inline void outlet_commit(struct outlet *outlet, const struct signature *signature,
                                 size_t bytes)
{
    if (bytes > CELL_PAYLOAD)
        next_cell(outlet)->offset = reserved_offset(outlet);
    outlet_publish(outlet, signature, (uint32_t)bytes, ring_bytes_for(bytes));
}

/* The oldest message's cell, or NULL if there is none. */
static inline const struct cell *inlet_peek(const struct inlet *inlet)
{
    const struct cell *cell = inlet->oldest;
    return atomic_load_explicit(&cell->sequence, memory_order_acquire) == inlet->next + 1 ? cell
                                                                                          : NULL;
}

static inline void inlet_release(struct inlet *inlet)
{
    uint32_t next = ++inlet->next;
    inlet->oldest = &inlet->queue->cells[next % CELLS];
    inlet->fetched = false;
    atomic_store_explicit(inlet->released, next, memory_order_release);
}

/* Of a cell that is no loan. */
static inline const char *cell_data(const struct inlet *inlet, const struct cell *cell)
{
    return cell->bytes <= CELL_PAYLOAD ? cell->payload : inlet->queue->ring + cell->offset;
}

#endif
