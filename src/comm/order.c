/* Orders a communicator's ring: node by node, and within a node as its topology suggests. */
#include "comm/setup.h"

#include <stdlib.h>

struct stop {
    int node, place, rank;
};

static int along_ring(const void *a, const void *b)
{
    const struct stop *x = a, *y = b;
    return x->node != y->node ? x->node - y->node : x->place - y->place;
}

/* Gives this rank's place among those of its node. Only one rank of a node loads the topology. */
static rondo_status find_place(struct setup *setup, int *place)
{
    const rondo_comm *comm = setup->comm;
    const char *file = setup->settings.topology[0] ? setup->settings.topology : NULL;
    int *order = calloc((size_t)comm->local_size, sizeof *order);
    if (!order)
        return FAIL_NO_MEMORY("set-up");
    rondo_status status = RONDO_OK;
    if (comm->local_rank == 0)
        status = topology_order(file, comm->sites, comm->local_size, comm->ring_id, order);
    if (!status)
        status = mail_hand_out(setup, comm->locals, comm->local_size, comm->locals[0], order,
                               (size_t)comm->local_size * sizeof *order, NULL);
    for (int i = 0; i < comm->local_size; i++)
        if (order[i] == comm->local_rank)
            *place = i;
    free(order);
    return status;
}

rondo_status setup_order_ring(struct setup *setup)
{
    rondo_comm *comm = setup->comm;
    struct stop mine = {comm->node_of[comm->rank], 0, comm->rank}, *stops;
    rondo_status status = find_place(setup, &mine.place);
    if (!status)
        status = mail_all_gather(setup, &mine, sizeof mine, (void **)&stops);
    if (status)
        return status;
    qsort(stops, (size_t)comm->size, sizeof *stops, along_ring);
    pthread_mutex_lock(&comm->lock);
    for (int i = 0; i < comm->size; i++)
        comm->order[i] = stops[i].rank;
    pthread_mutex_unlock(&comm->lock);
    free(stops);
    return RONDO_OK;
}
