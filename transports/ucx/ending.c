/* Ends a link in a bounded time: after a failure, in good order, or as the process exits. */
#include "transports/ucx/ending.h"

#include "base/clock.h"
#include "base/log.h"
#include "transports/ucx/edges.h"
#include "transports/ucx/tending.h"

#define DRAIN_SECONDS 0.75   /* for a live peer to give a buffer back; an abort has a second */
#define CANCEL_SECONDS 3.0   /* for UCX to end the requests of an endpoint that was cut */
#define BEREFT_SECONDS 0.5   /* the same after a death, when UCX 1.13 may never end them */
#define FAREWELL_SECONDS 5.0 /* for what was sent to arrive */
#define LINGER_SECONDS 0.2   /* at exit, for the last notices to leave */

static bool nothing_borrowed(void *argument)
{
    const struct ucx_link *link = argument;
    for (const struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        if (edge->borrowing > 0)
            return false;
    return true;
}

static bool only_the_mute_borrow(void *argument)
{
    const struct ucx_link *link = argument;
    for (const struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        if (edge->borrowing > 0 &&
            (edge->connection->loopback || !link->is_mute(link->fault, edge->peer)))
            return false;
    return true;
}

/* Cutting a connection harms the other links on it, so the peers are asked first. One that does not
 * answer is dead or stopped. Copies may stay with UCX, since they lie in the link's own memory. */
static void withdraw(struct ucx_link *link)
{
    if (link->abandoned)
        return;
    atomic_store_explicit(&link->stopped, true, memory_order_relaxed);
    for (struct ucx_edge *edge = link->edges; edge; edge = edge->next) {
        ucx_edge_decline(edge);
        ucx_edge_notify(edge, WIRE_WITHDRAW, 0);
    }
    ucx_network_wait(link->network, only_the_mute_borrow, link, clock_now() + DRAIN_SECONDS);
    link->abandoned = true;
    for (struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        if (edge->borrowing > 0)
            ucx_connection_cut(edge->connection, UCS_ERR_ENDPOINT_TIMEOUT);
    bool bereft = fault_status(link->fault) == RONDO_ERROR_PEER_LOST;
    double deadline = clock_now() + (bereft ? BEREFT_SECONDS : CANCEL_SECONDS);
    if (!ucx_network_wait(link->network, nothing_borrowed, link, deadline))
        log_line(LOG_WARN, "rank %d: UCX has not given back a failed call's buffers", link->rank);
}

void ucx_link_withdraw(struct link *base)
{
    struct ucx_link *link = ucx_link_in_charge(base);
    ucx_lock(link->network);
    withdraw(link);
    ucx_unlock(link->network);
}

static bool peer_is_listening(const struct ucx_edge *edge)
{
    return !edge->peer_left && edge->connection->loss == UCS_OK;
}

/* The data of a rendezvous may take other lanes than the farewell does. */
static void flush(struct ucx_edge *edge)
{
    struct transfer *transfer = ucx_transfer_new(edge->link->network, 0);
    if (!transfer) {
        ucx_link_lacks_memory(edge->link);
        return;
    }
    transfer->edge = edge;
    edge->link->references++;
    edge->awaits_flush = true;
    ucx_transfer_flush(transfer, edge->connection);
}

/* A completed send may still be lost if this process exits: TCP resets the connection, and a peer's
 * UCX drops the fragments that it has yet to read. Only the peer's answer shows that all arrived.
 */
static void say_farewell(struct ucx_link *link)
{
    for (struct ucx_edge *edge = link->edges; edge; edge = edge->next) {
        if (!peer_is_listening(edge))
            continue;
        if (edge->has_lent)
            flush(edge);
        edge->awaits_answer = true;
        ucx_edge_notify(edge, WIRE_FAREWELL, 0);
    }
}

static bool farewell_heard(void *argument)
{
    const struct ucx_link *link = argument;
    for (const struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        if ((edge->awaits_answer || edge->awaits_flush) && peer_is_listening(edge))
            return ucx_link_failed(link);
    return true;
}

static bool all_sent(void *argument)
{
    const struct ucx_link *link = argument;
    return atomic_load_explicit(&link->unsettled, memory_order_relaxed) == 0 ||
           ucx_link_failed(link);
}

static void leave_in_good_order(struct ucx_link *link)
{
    double deadline = clock_now() + FAREWELL_SECONDS;
    link->closing = true;
    for (struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        ucx_edge_decline(edge);
    if (!ucx_network_wait(link->network, all_sent, link, deadline) || ucx_link_failed(link))
        return;
    say_farewell(link);
    ucx_network_wait(link->network, farewell_heard, link, deadline);
}

static void close_link(struct ucx_link *link)
{
    struct network *network = link->network;
    ucx_lock(network);
    leave_in_good_order(link);
    if (ucx_link_failed(link) || !nothing_borrowed(link))
        withdraw(link);
    atomic_store_explicit(&link->stopped, true, memory_order_relaxed);
    ucx_link_remove(link);
    ucx_link_drop_reference(link);
    ucx_unlock(network);
}

void ucx_link_close(struct link *base)
{
    struct ucx_link *first = (struct ucx_link *)base, *current = ucx_link_in_charge(base);
    if (current != first)
        close_link(current);
    close_link(first);
}

static bool true_of_all_links(struct network *network, bool (*test)(void *))
{
    for (int i = 0; i < NETWORK_BUCKETS; i++)
        for (struct ucx_link *link = network->links[i]; link; link = link->next)
            if (!test(link))
                return false;
    return true;
}

/* A lent message waits for its receiver's call, which an exiting process does not wait for. */
static bool copies_sent(void *argument)
{
    const struct ucx_link *link = argument;
    unsigned borrowing = 0;
    for (const struct ucx_edge *edge = link->edges; edge; edge = edge->next)
        borrowing += edge->borrowing;
    return atomic_load_explicit(&link->unsettled, memory_order_relaxed) == borrowing ||
           ucx_link_failed(link);
}

static bool all_copies_sent(void *network)
{
    return true_of_all_links(network, copies_sent);
}

static bool all_farewells_heard(void *network)
{
    return true_of_all_links(network, farewell_heard);
}

static bool no_requests(void *network)
{
    return ((struct network *)network)->requests == 0;
}

/* A signal handler may have called exit while its thread held the lock. */
static bool lock_before(struct network *network, double deadline)
{
    while (!ucx_try_lock(network)) {
        if (clock_now() > deadline)
            return false;
        clock_sleep(1e-5);
    }
    return true;
}

/* The tending thread ends here, so that it is out of UCX when UCX's destructors run. */
static void flush_network(struct network *network)
{
    double deadline = clock_now() + FAREWELL_SECONDS;
    if (!lock_before(network, deadline))
        return;
    ucx_network_wait(network, all_copies_sent, network, deadline);
    for (int i = 0; i < NETWORK_BUCKETS; i++)
        for (struct ucx_link *link = network->links[i]; link; link = link->next)
            if (!ucx_link_failed(link))
                say_farewell(link);
    ucx_network_wait(network, all_farewells_heard, network, deadline);
    ucx_network_wait(network, no_requests, network, clock_now() + LINGER_SECONDS);
    network->exiting = true;
    ucx_tending_wake(network);
    ucx_unlock(network);
}

void ucx_flush_at_exit(void)
{
    for (struct network *network = ucx_networks(); network; network = network->next)
        flush_network(network);
}
