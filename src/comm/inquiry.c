/* Asks where the ranks are, and judges their answers. */
#include "comm/inquiry.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

static const double first_after = 0.25;
static const double answers_within = 0.6;
static const double still_stuck_within = 0.02;

/* What a rank sent before it left may still be on its way, and a stall may be reported for a while
 * after its end. So a message is given up only once it has been stuck for this much longer. */
static const double last_messages_within = 0.6;

struct inquiry {
    uint32_t tag;
    struct stall stall;
    bool overdue;  /* it began at the deadline, and ends in a timeout */
    bool deserted; /* of a message: it began when the ranks that could end it had left */
    int asked;     /* of a message: the one rank that is asked, or -1 */
    double began;
    int missing;
    struct reply {
        bool came;
        struct whereabouts said;
    } replies[];
};

/* Every stuck rank would ask every other. So each waits for a share of this, and starts its wait
 * again when another asks first, whose inquiry serves them all. */
static double interval(const rondo_comm *comm)
{
    return comm->size <= 256 ? 0.5 : comm->size / 512.0;
}

static double stagger(const rondo_comm *comm)
{
    return interval(comm) * comm->rank / comm->size;
}

void inquiry_close(rondo_comm *comm)
{
    free(comm->inquiry);
    comm->inquiry = NULL;
}

static bool is_message(const struct signature *call)
{
    return signature_ordering(call) == ORDERED_BY_PAIR;
}

static bool is_gone(const rondo_comm *comm, int rank)
{
    return comm->health.left[rank] || process_lost(comm->processes[rank]);
}

void inquiry_note_leaver(rondo_comm *comm, enum ordering ordering, struct leaver leaver)
{
    struct leaver *first = &comm->health.leavers[ordering];
    if (leaver.rank >= 0 && leaver.rank < comm->size &&
        (first->rank < 0 || call_before(leaver.calls, first->calls)))
        *first = leaver;
}

struct whereabouts inquiry_whereabouts(rondo_comm *comm, const struct signature *asked)
{
    if (!comm)
        return (struct whereabouts){.leaver.rank = -1};
    enum ordering ordering = is_message(asked) ? ORDERED_BY_HOST : signature_ordering(asked);
    struct stall stall;
    if (health_stall(comm, &stall) && !is_message(asked) && signature_equal(&stall.call, asked))
        comm->next_inquiry = clock_now() + 2 * interval(comm) + stagger(comm);
    return (struct whereabouts){
        .last = health_recall(comm, ordering, comm->health.histories[ordering].last),
        .asked = health_recall(comm, ordering, asked->call),
        .stuck = stall.call,
        .leaver = comm->health.leavers[ordering],
        .known = true,
    };
}

static bool same_number(const struct signature *a, const struct signature *b)
{
    return a->call == b->call && signature_ordering(a) == signature_ordering(b);
}

void inquiry_take_answer(rondo_comm *comm, int from, uint32_t tag, const struct whereabouts *answer)
{
    struct inquiry *inquiry = comm->inquiry;
    if (!inquiry || inquiry->tag != tag || inquiry->replies[from].came)
        return;
    inquiry->replies[from] = (struct reply){true, *answer};
    inquiry->missing--;
    const struct signature *mine = &inquiry->stall.call;
    if (is_message(mine)) {
        comm->health.left[from] |= !answer->known;
        return;
    }
    const struct signature *theirs =
        same_number(mine, &answer->asked) ? &answer->asked : &answer->stuck;
    inquiry_note_leaver(comm, signature_ordering(mine), answer->leaver);
    if (same_number(mine, theirs) && !signature_equal(mine, theirs))
        health_mismatch(comm, mine, from, theirs);
}

/* A rank that is still there and could end the message, or -1. A message to or from one rank has
 * only that one, and a receive from any source has all the others. */
static int partner_of(const rondo_comm *comm, const struct signature *message)
{
    int peer = signature_peer(message, comm->rank);
    if (peer >= 0)
        return peer < comm->size && !is_gone(comm, peer) ? peer : -1;
    for (int i = 1; i < comm->size; i++)
        if (!is_gone(comm, (comm->rank + i) % comm->size))
            return (comm->rank + i) % comm->size;
    return comm->size == 1 ? comm->rank : -1;
}

/* A rank that only tests a receive from any source may yet send to itself, or cancel it. */
static bool is_deserted(const rondo_comm *comm, const struct stall *stall)
{
    return is_message(&stall->call) && partner_of(comm, &stall->call) < 0 &&
           (stall->blocked || signature_peer(&stall->call, comm->rank) >= 0);
}

static void begin(rondo_comm *comm, const struct stall *stall, bool overdue, double now)
{
    static uint32_t last_tag;
    struct inquiry *inquiry =
        calloc(1, sizeof *inquiry + (size_t)comm->size * sizeof(struct reply));
    if (!inquiry) {
        comm->fault.raise(&comm->fault, FAIL_NO_MEMORY("asking why a call is stuck"));
        return;
    }
    bool asks_all = !is_message(&stall->call);
    *inquiry = (struct inquiry){.tag = ++last_tag,
                                .stall = *stall,
                                .overdue = overdue,
                                .deserted = is_deserted(comm, stall),
                                .asked = asks_all ? -1 : partner_of(comm, &stall->call),
                                .began = now};
    comm->inquiry = inquiry;
    for (int rank = 0; rank < comm->size; rank++) {
        if (rank == comm->rank || !(asks_all || rank == inquiry->asked) || is_gone(comm, rank))
            continue;
        const struct notice notice = {comm->id, NOTICE_QUESTION, comm->rank, rank, inquiry->tag};
        notice_send(comm->processes[rank], notice, &stall->call, sizeof stall->call, -1);
        inquiry->missing++;
    }
}

/* From the least to blame for a timeout to the most. */
enum standing {
    WAITS_TOO,
    HAS_LEFT,
    IS_AHEAD,
    HAS_CALLED, /* and yet is not waiting in the call */
    STUCK_EARLIER,
    IS_GONE,
    HAS_NOT_CALLED,
    IS_SILENT
};

static bool is_start_up(const struct signature *call)
{
    return signature_ordering(call) == ORDERED_BY_SETUP && call->operation == SETUP_CREATE;
}

static enum standing standing_of(const rondo_comm *comm, int rank)
{
    const struct signature *call = &comm->inquiry->stall.call;
    const struct reply *reply = &comm->inquiry->replies[rank];
    const struct signature *stuck = &reply->said.stuck;
    if (rank == comm->rank || (reply->came && same_number(stuck, call)))
        return WAITS_TOO;
    if (comm->health.left[rank])
        return HAS_LEFT;
    if (!reply->came)
        return process_lost(comm->processes[rank]) ? IS_GONE : IS_SILENT;
    if (!reply->said.known)
        return is_start_up(call) ? HAS_NOT_CALLED : IS_GONE;
    if (stuck->call && signature_ordering(stuck) == signature_ordering(call))
        return call_before(stuck->call, call->call) ? STUCK_EARLIER : IS_AHEAD;
    return call_before(reply->said.last.call, call->call) ? HAS_NOT_CALLED : HAS_CALLED;
}

static const char *name_call(const struct signature *call, char text[CALL_TEXT_BYTES])
{
    enum ordering ordering = signature_ordering(call);
    if (is_message(call))
        return signature_describe(call, text);
    snprintf(text, CALL_TEXT_BYTES, "%s, call %u%s", signature_operation(call), call->call,
             ordering == ORDERED_BY_STREAM ? " on a stream"
             : ordering == ORDERED_BY_HOST ? " from the host"
                                           : "");
    return text;
}

static void explain_absence(const struct signature *call, const struct whereabouts *said,
                            char *text, size_t bytes)
{
    char stuck[CALL_TEXT_BYTES];
    if (said->stuck.call)
        snprintf(text, bytes, "has not called it; it waits in %s", name_call(&said->stuck, stuck));
    else if (said->last.call)
        snprintf(text, bytes, "has not called it; its last was %s, call %u",
                 signature_operation(&said->last), said->last.call);
    else
        snprintf(text, bytes, "has not called it%s", is_start_up(call) ? "" : ", or any before it");
}

static void explain(const rondo_comm *comm, int rank, char *text, size_t bytes)
{
    const struct signature *call = &comm->inquiry->stall.call;
    const struct whereabouts *said = &comm->inquiry->replies[rank].said;
    char stuck[CALL_TEXT_BYTES];
    switch (standing_of(comm, rank)) {
    case IS_SILENT:
        snprintf(text, bytes, "does not answer; it is stopped or cut off");
        break;
    case HAS_NOT_CALLED:
        explain_absence(call, said, text, bytes);
        break;
    case IS_GONE:
    case HAS_LEFT:
        snprintf(text, bytes, "has left");
        break;
    case STUCK_EARLIER:
    case IS_AHEAD:
        snprintf(text, bytes, "waits in %s, call %u", signature_operation(&said->stuck),
                 said->stuck.call);
        break;
    case HAS_CALLED:
        if (is_message(&said->stuck))
            snprintf(text, bytes, "has called it, but waits in %s", name_call(&said->stuck, stuck));
        else
            snprintf(text, bytes, "has called it, but %s",
                     signature_ordering(call) == ORDERED_BY_STREAM
                         ? "its stream has not reached it, or does not replay it"
                         : "is not waiting for it");
        break;
    case WAITS_TOO:
        snprintf(text, bytes, "waits in it, as all ranks do, and yet nothing arrives");
        break;
    }
}

static void time_out_collective(rondo_comm *comm)
{
    int culprit = (comm->rank + 1) % comm->size, alike = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (standing_of(comm, rank) > standing_of(comm, culprit))
            culprit = rank;
    enum standing worst = standing_of(comm, culprit);
    for (int rank = 0; rank < comm->size; rank++)
        alike += worst != WAITS_TOO && rank != culprit && standing_of(comm, rank) == worst;

    const struct signature *call = &comm->inquiry->stall.call;
    char ring[NAME_TEXT_BYTES], name[NAME_TEXT_BYTES], why[2 * NAME_TEXT_BYTES], more[64] = "";
    explain(comm, culprit, why, sizeof why);
    if (alike)
        snprintf(more, sizeof more, " (%d more %s like it)", alike,
                 alike > 1 ? "ranks are" : "rank is");
    health_fail(comm, RONDO_ERROR_TIMEOUT, true, "%s, call %u on %s, timed out after %g s: %s %s%s",
                signature_operation(call), call->call, comm_name(comm, ring),
                comm->settings.timeout, rank_name(comm, culprit, name), why, more);
}

static void explain_partner(const rondo_comm *comm, char *text, size_t bytes)
{
    int rank = comm->inquiry->asked;
    const struct reply *reply = &comm->inquiry->replies[rank];
    char call[CALL_TEXT_BYTES];
    if (rank == comm->rank)
        snprintf(text, bytes, "is this rank itself, and has not made the matching call");
    else if (is_gone(comm, rank))
        snprintf(text, bytes, "has left");
    else if (!reply->came)
        snprintf(text, bytes, "does not answer; it is stopped or cut off");
    else if (reply->said.stuck.call)
        snprintf(text, bytes, "waits in %s", name_call(&reply->said.stuck, call));
    else if (reply->said.last.call)
        snprintf(text, bytes, "waits in no call on it; its last collective was %s",
                 name_call(&reply->said.last, call));
    else
        snprintf(text, bytes, "waits in no call on it");
}

static void time_out_message(rondo_comm *comm)
{
    const struct signature *message = &comm->inquiry->stall.call;
    char call[CALL_TEXT_BYTES], ring[NAME_TEXT_BYTES], name[NAME_TEXT_BYTES];
    char why[2 * NAME_TEXT_BYTES];
    explain_partner(comm, why, sizeof why);
    health_fail(comm, RONDO_ERROR_TIMEOUT, true,
                "%s of rank %d on %s timed out after %g s: %s%s %s",
                signature_describe(message, call), comm->rank, comm_name(comm, ring),
                comm->settings.timeout,
                signature_peer(message, comm->rank) < 0 ? "no rank has sent it; " : "",
                rank_name(comm, comm->inquiry->asked, name), why);
}

static void time_out(rondo_comm *comm)
{
    if (!is_message(&comm->inquiry->stall.call))
        time_out_collective(comm);
    else if (comm->inquiry->asked >= 0)
        time_out_message(comm);
}

static void check_desertion(rondo_comm *comm, const struct stall *stall)
{
    char call[CALL_TEXT_BYTES], name[NAME_TEXT_BYTES];
    if (stall->seconds < comm->inquiry->stall.seconds + last_messages_within)
        return;
    int peer = signature_peer(&stall->call, comm->rank);
    health_fail(comm, RONDO_ERROR_PEER_LOST, false,
                "%s has freed the communicator or exited, while rank %d waits in %s",
                peer < 0 ? "every other rank" : rank_name(comm, peer, name), comm->rank,
                signature_describe(&stall->call, call));
}

/* Fails a collective that needs a rank which will never make it. */
static void check_leavers(rondo_comm *comm, const struct signature *call)
{
    char name[NAME_TEXT_BYTES];
    struct leaver leaver = comm->health.leavers[signature_ordering(call)];
    if (leaver.rank >= 0 && same_number(&leaver.refused, call))
        health_mismatch(comm, call, leaver.rank, &leaver.refused);
    else if (leaver.rank >= 0 && call_before(leaver.calls, call->call))
        health_fail(comm, RONDO_ERROR_PEER_LOST, false,
                    "%s has freed the communicator or exited, without making call %u",
                    rank_name(comm, leaver.rank, name), leaver.calls + 1);
    /* One that never made the communicator has not said that it left it. */
    for (int rank = 0; !comm->greeted && rank < comm->size; rank++)
        if (process_lost(comm->processes[rank]) && !comm->health.left[rank])
            health_fail(comm, RONDO_ERROR_PEER_LOST, false, "%s has ended",
                        rank_name(comm, rank, name));
}

void inquiry_tick(rondo_comm *comm, double now)
{
    struct stall stall;
    bool stuck = health_stall(comm, &stall);
    if (comm->inquiry && (!stuck || !signature_equal(&stall.call, &comm->inquiry->stall.call)))
        inquiry_close(comm);
    if (!stuck) {
        comm->next_inquiry = 0;
        return;
    }
    if (comm->inquiry && comm->inquiry->deserted) {
        check_desertion(comm, &stall);
        return;
    }
    if (!is_message(&stall.call))
        check_leavers(comm, &stall.call);
    double timeout = comm->settings.timeout;
    bool overdue = stall.blocked && timeout > 0 && stall.seconds >= timeout;
    const struct inquiry *inquiry = comm->inquiry;
    if (inquiry && (!inquiry->missing || now - inquiry->began > answers_within)) {
        /* A stall takes a while to fade, and the call may have ended meanwhile. */
        if (inquiry->overdue && overdue && now - stall.reported < still_stuck_within)
            time_out(comm);
        inquiry_close(comm);
        comm->next_inquiry = now + interval(comm);
    }
    if (!comm->inquiry && !fault_status(&comm->fault) &&
        (overdue || is_deserted(comm, &stall) ||
         (stall.seconds >= first_after + stagger(comm) && now >= comm->next_inquiry)))
        begin(comm, &stall, overdue, now);
}
