/* Keeps a messenger's peers, and takes posts from stage to stage and to their end. */
#include "base/log.h"
#include "engine/messages/state.h"

#include <stdio.h>
#include <stdlib.h>

/* Above this, the round trip of an offer costs less than a second copy. */
#define WHOLE_LIMIT (32 * KIB)

bool messenger_succeeds(struct messenger *messenger, rondo_status status)
{
    if (status)
        messenger->station.fault->raise(messenger->station.fault, status);
    return !status;
}

static struct link *link_to(const struct messenger *messenger, int rank)
{
    const struct station *station = &messenger->station;
    if (rank == station->rank)
        return NULL;
    bool near = messenger->links.near && station->node_of[rank] == station->node_of[station->rank];
    return near ? messenger->links.near : messenger->links.far;
}

struct peer *peer_add(struct messenger *messenger, int rank)
{
    if (!messenger->peers)
        messenger->peers = calloc((size_t)messenger->station.size, sizeof(struct peer *));
    struct peer *peer = messenger->peers ? malloc(sizeof *peer) : NULL;
    if (!peer) {
        messenger_succeeds(messenger, FAIL_NO_MEMORY("messages"));
        return NULL;
    }
    *peer = (struct peer){.rank = rank,
                          .link = link_to(messenger, rank),
                          .whole_limit = min_size(WHOLE_LIMIT, messenger->budget / 4),
                          .credit = messenger->budget};
    if (peer->link)
        peer->whole_limit = min_size(peer->whole_limit, peer->link->copy_limit);
    if (peer->link && peer->link == messenger->links.near)
        peer->inlet = shm_inlet(peer->link, edge_to(peer));
    for (enum stage stage = 0; stage < STAGES; stage++)
        chain_init(&peer->posts[stage]);
    chain_init(&peer->early);
    chain_init(&peer->busy);
    chain_init(&peer->known);
    chain_move(&messenger->known, &peer->known);
    messenger->peers[rank] = peer;
    return peer;
}

void peers_free(struct messenger *messenger)
{
    for (struct chain *place = messenger->known.next, *next; place != &messenger->known;
         place = next) {
        next = place->next;
        free(CHAIN_HOLDER(place, struct peer, known));
    }
    free(messenger->peers);
}

/* STAGES stands for a post that is in no list. */
static void set_stage(struct messenger *messenger, struct post *post, enum stage stage)
{
    int unmatched = atomic_load_explicit(&messenger->unmatched, memory_order_relaxed);
    unmatched += (stage == POSTED) - (post->stage == POSTED);
    atomic_store_explicit(&messenger->unmatched, unmatched, memory_order_relaxed);
    post->stage = stage;
}

void post_move(struct messenger *messenger, struct post *post, enum stage stage)
{
    set_stage(messenger, post, stage);
    chain_move(post->peer ? &post->peer->posts[stage] : &messenger->from_anyone, &post->place);
}

/* Both ends keep these lists in nearly the same order, so the search is short. */
struct post *post_with_ticket(struct messenger *messenger, const struct peer *peer,
                              enum stage stage, uint32_t ticket)
{
    const struct chain *head = &peer->posts[stage];
    for (const struct chain *place = head->next; place != head; place = place->next)
        if (post_at(place)->ticket == ticket)
            return post_at(place);
    messenger_succeeds(messenger, FAIL(RONDO_ERROR_TRANSPORT,
                                       "rank %d speaks of a message that is unknown", peer->rank));
    return NULL;
}

static void unlist(struct messenger *messenger, struct post *post)
{
    set_stage(messenger, post, STAGES);
    chain_remove(&post->place);
    messenger->moved = true;
    messenger->satisfied |= post->request.on_stack;
}

void post_end(struct messenger *messenger, struct post *post, rondo_status status,
              const char *error)
{
    unlist(messenger, post);
    strand_finish(messenger->strand, &post->request, status, error);
}

static void end_truncated(struct messenger *messenger, struct post *post)
{
    char text[ERROR_TEXT_BYTES];
    snprintf(text, sizeof text,
             "rank %d: the message from rank %d with tag %d has %zu bytes, and was truncated to "
             "the %zu that out holds",
             messenger->station.rank, post->peer->rank, post->tag, post->message_bytes,
             post->order.bytes);
    post_end(messenger, post, RONDO_ERROR_TRUNCATED, text);
}

void post_end_receive(struct messenger *messenger, struct post *post)
{
    if (post->order.got)
        *post->order.got =
            (rondo_message){.source = post->peer->rank,
                            .tag = post->tag,
                            .count = post->accepted_bytes / post->order.element_bytes,
                            .bytes = post->message_bytes};
    if (post->message_bytes > post->order.bytes)
        end_truncated(messenger, post);
    else
        post_end(messenger, post, RONDO_OK, NULL);
}

/* A rank that is itself in a free may never look at the request. */
void post_end_refused(struct messenger *messenger, struct post *send)
{
    char text[ERROR_TEXT_BYTES], call[CALL_TEXT_BYTES];
    snprintf(text, sizeof text,
             "rank %d: %s failed: rank %d has freed the communicator without receiving it",
             messenger->station.rank, signature_describe(&send->request.call.signature, call),
             send->peer->rank);
    if (messenger->finishing)
        log_line(LOG_WARN, "%s", text);
    post_end(messenger, send, RONDO_ERROR_PEER_LOST, text);
}

void post_cancel(struct messenger *messenger, struct post *post)
{
    if (post->order.got)
        *post->order.got =
            (rondo_message){.source = RONDO_NO_RANK, .tag = RONDO_ANY_TAG, .cancelled = true};
    post_end(messenger, post, RONDO_OK, NULL);
}

struct post *post_any(const struct messenger *messenger)
{
    for (const struct chain *place = messenger->known.next; place != &messenger->known;
         place = place->next)
        for (enum stage stage = 0; stage < STAGES; stage++) {
            struct post *post = first_post(CHAIN_HOLDER(place, struct peer, known), stage);
            if (post)
                return post;
        }
    return chain_empty(&messenger->from_anyone) ? NULL : post_at(messenger->from_anyone.next);
}

static void fail_list(struct messenger *messenger, const struct chain *head)
{
    while (!chain_empty(head)) {
        struct post *post = post_at(head->next);
        unlist(messenger, post);
        strand_fail(messenger->strand, &post->request);
    }
}

/* The buffers go back to the callers only once no link touches them. */
void posts_fail(struct messenger *messenger)
{
    if (!messenger->withdrawn)
        link_pair_withdraw(messenger->links);
    messenger->withdrawn = true;
    fail_list(messenger, &messenger->from_anyone);
    for (struct chain *place = messenger->known.next; place != &messenger->known;
         place = place->next)
        for (enum stage stage = 0; stage < STAGES; stage++)
            fail_list(messenger, &CHAIN_HOLDER(place, struct peer, known)->posts[stage]);
}
