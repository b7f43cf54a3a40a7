/* What lies in a link's segment, and what each rank keeps to itself.
 *
 * Each rank writes one queue to each peer, and one that all of them read.
 */
#ifndef RONDO_TRANSPORTS_SHM_LAYOUT_H
#define RONDO_TRANSPORTS_SHM_LAYOUT_H

#include "device/device.h"
#include "transports/shm/queue.h"
#include "transports/shm/shm.h"
#include "transports/shm/view.h"

/* What one rank tells the others; only it writes here. */
struct desk {
    alignas(APART) atomic_bool reads_processes; /* process_vm_readv works from here */
    atomic_bool reads_devices, reads_heaps;
    atomic_bool shows_gpu; /* its release publishes `gpu` */
    uint8_t gpu[DEVICE_UUID_BYTES];
    struct heap_name heap; /* written once; the cell of the first loan from there publishes it */

    /* A borrower sets `borrowing` and then reads the lender's `withdrawn`; a lender that gives up
     * does the reverse. All are sequentially consistent, so one of the two sees the other. */
    atomic_bool withdrawn;
    alignas(APART) atomic_int borrowing; /* the lender's index plus 1, or 0 */

    /* The messages released from each queue, by inlet_index. A release store lets the writer,
     * which acquires it, use their cells and bytes again. */
    alignas(APART) _Atomic uint32_t released[];
};

/* Who has ever written to a rank, which therefore need not poll, and so page in, the other queues.
 * A writer takes a place and puts its rank plus 1 there. It orders nothing: the cells do that. */
struct guest_book {
    alignas(APART) atomic_int places_taken;
    atomic_int guests[];
};

struct shm_link {
    struct link link;
    struct fault *fault;
    int count, self; /* members are known by their index */
    int first_rank;
    int *index_of; /* by rank, from first_rank */
    struct shm_member *members;
    bool one_process, broken;
    atomic_bool lends;         /* any thread may change it; it orders nothing */
    atomic_flag has_shown_gpu; /* it orders nothing */

    /* The desk's reads_devices publishes the first, and its shows_gpu the second. */
    atomic_int attached_device, shown_device;

    /* By member: the device last asked about, plus 1, and negated if its GPU does not reach it. */
    signed char *reached_from;

    int lending;              /* the outlets that are */
    struct shm_link *sibling; /* the segment's next link */
    char *segment;
    char *desks, *queues; /* this link's parts of it */
    size_t desk_bytes;    /* with the guest book that follows each */
    int *senders;         /* the ranks read from this one's guest book so far */
    int sender_count;
    struct outlet *outlets; /* to each member; the one at `self` is the shared queue */
    struct inlet *inlets;
    struct view *views; /* of each member's heap; NULL until one is read */
};

static inline struct shm_link *shm(struct link *link)
{
    return (struct shm_link *)link;
}

static inline int member_index(const struct shm_link *link, int rank)
{
    return link->index_of[rank - link->first_rank];
}

static inline int inlet_index(int writer, bool shared)
{
    return 2 * writer + shared;
}

static inline struct desk *desk_of(const struct shm_link *link, int member)
{
    return (struct desk *)(link->desks + (size_t)member * link->desk_bytes);
}

/* From the start of its desk. */
static inline size_t guest_book_offset(int members)
{
    return round_up(sizeof(struct desk) + 2 * (size_t)members * sizeof(uint32_t), APART);
}

/* Whether `member` reads the queue of the outlet at `outlet`. */
static inline bool reads_outlet(const struct shm_link *link, int outlet, int member)
{
    return outlet == link->self ? member != link->self : member == outlet;
}

/* The operations are in shm.c, but for `close`, which is in open.c. */
extern const struct link_operations shm_operations;
void shm_link_close(struct link *base);

/* loan.c: the direct-copy tier. */
void loans_open(struct shm_link *link);
void loans_close(struct shm_link *link);
size_t loan_size(const struct shm_link *link, int outlet, struct memory memory, size_t bytes,
                 bool may_call);
bool loan_needs_export(const struct shm_link *link, int outlet, struct memory memory);
rondo_status loan_export(const struct loan *loan, void *exported);
void loan_check_heap(const struct shm_link *link, int outlet, struct loan *loan);
bool loan_read(struct shm_link *link, int lender, const struct loan *loan, const void *exported,
               void *to, struct memory memory);
void loans_withdraw(struct shm_link *link);

#endif
