/* Moves messages through the queues of a segment. */
#include "transports/shm/layout.h"

#include <stdlib.h>

static int outlet_index(const struct shm_link *link, struct edge edge)
{
    return edge.shared ? link->self : member_index(link, edge.peer);
}

struct inlet *shm_inlet(struct link *link, struct edge edge)
{
    return &shm(link)->inlets[inlet_index(member_index(shm(link), edge.peer), edge.shared)];
}

/* This reads lines that other ranks write, so it is left until the queue looks full. */
static void see_releases(const struct shm_link *link, int index)
{
    struct outlet *outlet = &link->outlets[index];
    bool shared = index == link->self;
    uint32_t most_behind = 0;
    for (int member = shared ? 0 : index; member < (shared ? link->count : index + 1); member++) {
        if (member == link->self)
            continue;
        _Atomic uint32_t *count = &desk_of(link, member)->released[inlet_index(link->self, shared)];
        uint32_t behind = outlet->sent - atomic_load_explicit(count, memory_order_acquire);
        most_behind = behind > most_behind ? behind : most_behind;
    }
    outlet->released = outlet->sent - most_behind;
}

static bool has_room(const struct outlet *outlet, uint32_t end)
{
    uint32_t unreleased = outlet->sent - outlet->released;
    return unreleased == 0 ||
           (unreleased < CELLS &&
            end - outlet->starts[outlet->released % CELLS] <= outlet->ring_bytes);
}

/* A payload never wraps. Small ones go back to the start early, if that is free, and so keep to a
 * few pages. */
static bool place_payload(struct outlet *outlet, uint32_t bytes)
{
    uint32_t offset = outlet->head & (outlet->ring_bytes - 1);
    uint32_t next_lap = outlet->head - offset + outlet->ring_bytes;
    bool wraps = offset + bytes > outlet->ring_bytes ||
                 (bytes && offset > max_size(64 * KIB, 16 * (size_t)bytes) &&
                  has_room(outlet, next_lap + bytes));
    outlet->reserved = wraps ? next_lap : outlet->head;
    return has_room(outlet, outlet->reserved + bytes);
}

bool outlet_make_room(struct outlet *outlet, uint32_t bytes)
{
    if (place_payload(outlet, bytes))
        return true;
    see_releases(outlet->link, (int)(outlet - outlet->link->outlets));
    return place_payload(outlet, bytes);
}

void outlet_claim(struct outlet *outlet, uint32_t bytes)
{
    uint32_t start = outlet->claimed, end = (uint32_t)min_size(start + bytes, outlet->expected);
    outlet->claimed = end;
    if (!place_payload(outlet, outlet->expected)) {
        outlet->claimed = outlet->expected;
        return;
    }
    const char *payload = outlet->queue->ring + reserved_offset(outlet);
    for (uint32_t at = start; at < end; at += CACHE_LINE)
        prefetch_to_write(payload + at);
}

static struct guest_book *guest_book_of(const struct shm_link *link, int member)
{
    return (struct guest_book *)((char *)desk_of(link, member) + guest_book_offset(link->count));
}

static void introduce(const struct shm_link *link, int index)
{
    link->outlets[index].introduced = true;
    if (index == link->self)
        return;
    struct guest_book *book = guest_book_of(link, index);
    int place = atomic_fetch_add_explicit(&book->places_taken, 1, memory_order_relaxed);
    atomic_store_explicit(&book->guests[place], link->members[link->self].rank + 1,
                          memory_order_relaxed);
}

/* The book has a place for this rank too, so an empty one always ends it. */
static int senders(struct link *base, const int **peers)
{
    struct shm_link *link = shm(base);
    atomic_int *guests = guest_book_of(link, link->self)->guests;
    int guest;
    while ((guest = atomic_load_explicit(&guests[link->sender_count], memory_order_relaxed)))
        link->senders[link->sender_count++] = guest - 1;
    *peers = link->senders;
    return link->sender_count;
}

struct outlet *shm_outlet(struct link *link, struct edge edge)
{
    int index = outlet_index(shm(link), edge);
    if (!shm(link)->outlets[index].introduced)
        introduce(shm(link), index);
    return &shm(link)->outlets[index];
}

static void *reserve(struct link *link, struct edge edge, size_t bytes)
{
    return outlet_reserve(shm_outlet(link, edge), bytes);
}

static void commit(struct link *link, struct edge edge, const struct signature *signature,
                   size_t bytes)
{
    struct outlet *outlet = &shm(link)->outlets[outlet_index(shm(link), edge)];
    outlet_commit(outlet, signature, bytes);
    outlet_prepare(outlet);
}

static size_t would_borrow(struct link *base, struct edge edge, struct memory memory, size_t bytes)
{
    return loan_size(shm(base), outlet_index(shm(base), edge), memory, bytes, true);
}

size_t shm_would_map(struct link *link, struct edge edge, struct memory memory, size_t bytes)
{
    return loan_size(shm(link), outlet_index(shm(link), edge), memory, bytes, false);
}

static bool lend(struct link *base, struct edge edge, const struct signature *signature,
                 const void *data, struct memory memory, size_t bytes)
{
    struct shm_link *link = shm(base);
    int index = outlet_index(link, edge);
    struct outlet *outlet = shm_outlet(base, edge);
    uint32_t export_bytes =
        loan_needs_export(link, index, memory) ? ring_bytes_for(sizeof(rondo_device_export)) : 0;
    if (!outlet_make_room(outlet, export_bytes))
        return false;
    struct loan loan = {data, bytes, memory, reserved_offset(outlet)};
    rondo_status status =
        export_bytes ? loan_export(&loan, outlet->queue->ring + loan.exported) : RONDO_OK;
    if (status) {
        link->fault->raise(link->fault, status);
        return false;
    }
    loan_check_heap(link, index, &loan);
    next_cell(outlet)->loan = loan;
    outlet_publish(outlet, signature, CELL_IS_LOAN, export_bytes);
    outlet->last_loan = outlet->sent;
    link->lending += !outlet->lending;
    outlet->lending = true;
    return true;
}

static bool settled(struct link *base)
{
    struct shm_link *link = shm(base);
    for (int index = 0; link->lending && index < link->count; index++) {
        struct outlet *outlet = &link->outlets[index];
        if (!outlet->lending)
            continue;
        see_releases(link, index);
        if ((int32_t)(outlet->released - outlet->last_loan) < 0)
            return false;
        outlet->lending = false;
        link->lending--;
    }
    return true;
}

static void prefetch(struct link *base, struct edge edge)
{
    __builtin_prefetch(shm_inlet(base, edge)->oldest);
}

static bool peek(struct link *base, struct edge edge, struct arrival *arrival)
{
    const struct inlet *inlet = shm_inlet(base, edge);
    const struct cell *cell = inlet_peek(inlet);
    if (!cell)
        return false;
    arrival->signature = cell->signature;
    if (cell->bytes == CELL_IS_LOAN) {
        arrival->bytes = cell->loan.bytes;
        arrival->data = inlet->fetched ? inlet->buffer : NULL;
    } else {
        arrival->bytes = cell->bytes;
        arrival->data = cell_data(inlet, cell);
    }
    return true;
}

static bool grow_buffer(struct shm_link *link, struct inlet *inlet, size_t bytes)
{
    if (inlet->buffer_bytes >= bytes)
        return true;
    free(inlet->buffer);
    inlet->buffer = aligned_alloc(CACHE_LINE, round_up(bytes, CACHE_LINE));
    inlet->buffer_bytes = inlet->buffer ? bytes : 0;
    if (!inlet->buffer)
        link->fault->raise(link->fault, FAIL_NO_MEMORY("a message"));
    return inlet->buffer != NULL;
}

static bool fetch(struct link *base, struct edge edge, void *to, struct memory memory)
{
    struct shm_link *link = shm(base);
    struct inlet *inlet = shm_inlet(base, edge);
    const struct loan *loan = &inlet->oldest->loan;
    if (!to && !grow_buffer(link, inlet, loan->bytes))
        return false;
    bool done =
        loan_read(link, member_index(link, edge.peer), loan, inlet->queue->ring + loan->exported,
                  to ? to : inlet->buffer, to ? memory : (struct memory){0});
    inlet->fetched = done && !to;
    return done;
}

static void release(struct link *base, struct edge edge)
{
    inlet_release(shm_inlet(base, edge));
}

static void withdraw(struct link *base)
{
    loans_withdraw(shm(base));
}

const struct link_operations shm_operations = {
    .reserve = reserve,
    .commit = commit,
    .would_borrow = would_borrow,
    .lend = lend,
    .settled = settled,
    .senders = senders,
    .prefetch = prefetch,
    .peek = peek,
    .fetch = fetch,
    .release = release,
    .withdraw = withdraw,
    .close = shm_link_close,
};
