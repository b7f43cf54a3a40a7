/* One rank's communicator, and the process's list of them, which is also the ring table. */
#ifndef RONDO_COMM_COMM_H
#define RONDO_COMM_COMM_H

#include "comm/health.h"
#include "comm/settings.h"
#include "engine/host/host.h"
#include "engine/stream/stream.h"
#include "launch/channel.h"
#include "topology/topology.h"

#include <pthread.h>
#include <rondo/comm.h>

/* What a communicator is before it has spoken to anyone. */
struct comm_birth {
    uint64_t id; /* the same on its ranks, and no other communicator's */
    int rank, size, ring_id, device;
    uint64_t lineage; /* shared by a rank's communicator and its descendants */
    uint64_t parent;  /* its id, or 0 */
};

struct rondo_comm {
    struct fault fault; /* first, so that a fault leads to its communicator */
    uint64_t id, lineage, parent;
    int rank, size, ring_id;
    atomic_int device;
    struct process **processes; /* of each rank, as are the next two */
    uint64_t *process_ids;
    int *node_of; /* the lowest rank on the same node */
    int *locals;  /* the ranks on this node, in order */
    int local_rank, local_size;
    struct settings settings;

    /* Set-up fills these in. Its release of `ready` lets calls use them. */
    atomic_bool ready;
    atomic_bool greeted; /* every rank is known to have made it */
    atomic_bool closing;
    atomic_int setups; /* under way */
    bool crowded, shares_memory;
    struct site *sites; /* of the local ranks */
    struct host_engine *host;
    struct link *shm;
    _Atomic(struct stream_engine *) stream;
    atomic_bool mixed; /* some of its ranks have a GPU and some do not, so it has no streams */

    /* Guards `health`, `order`, `children`, the settings that are not atomic, and the end of
     * `stream`. It is taken after the list's lock, and nothing blocks under it. */
    pthread_mutex_t lock;
    int *order;
    struct child_count *children;
    struct health health;

    struct inquiry *inquiry; /* the monitor's, as is the next */
    double next_inquiry;
    struct rondo_comm *next, **place;
};

/* Makes it and files it. `processes` has each rank's. It refuses a ring id that the lineage has in
 * use on that device, or with `any_lineage` that any other communicator has. */
rondo_status comm_create(const struct comm_birth *birth, struct process *const *processes,
                         const struct settings *settings, bool any_lineage, rondo_comm **comm);

/* Makes the parent's child, in which `ranks[rank]` is the parent's rank. */
rondo_status comm_create_child(rondo_comm *parent, int ring_id, const int *ranks, int size,
                               int rank, rondo_comm **comm);

/* Lets its pending calls finish, tells its peers that it has left, and frees it. */
void comm_destroy(rondo_comm *comm);

void comm_copy_settings(rondo_comm *comm, struct settings *settings);
uint64_t comm_new_lineage(void);

/* The list. A communicator stays valid for whoever holds the lock, under which nothing blocks. */
rondo_comm *comms_lock(void);
void comms_unlock(void);

#endif
