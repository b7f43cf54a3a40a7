/* Seats the ranks that come with an id, and gives them their verdict. */
#include "comm/meeting.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct seat {
    struct process *process; /* NULL while it is empty */
    uint64_t comm;
};

/* One that has succeeded leaves the list. One that has failed stays, to tell those who come late.
 */
struct meeting {
    struct meeting *next;
    struct meeting_token token;
    int size, seated, first_rank;
    struct seat *seats; /* from the first application until a failure */
    struct failure failure;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct meeting *meetings;

/* The last to succeed keeps its seats, for a rank that cannot take its verdict in. */
static struct meeting *concluded;

static const struct failure no_memory = {
    .status = RONDO_ERROR_NO_MEMORY, .text = "the id's maker has no memory for the ranks' cards"};

rondo_status meeting_open(rondo_id *id)
{
    struct meeting *meeting = calloc(1, sizeof *meeting);
    rondo_status status = meeting ? id_make(id, &meeting->token) : FAIL_NO_MEMORY("an id");
    if (status) {
        free(meeting);
        return status;
    }
    pthread_mutex_lock(&lock);
    meeting->next = meetings;
    meetings = meeting;
    pthread_mutex_unlock(&lock);
    return RONDO_OK;
}

uint64_t meeting_comm_id(const struct meeting_token *token)
{
    return hash_mix(token->words[0], token->words[1]) | 1;
}

/* It takes the same time wherever two tokens differ. */
static bool has_token(const struct meeting *meeting, const struct meeting_token *token)
{
    return !((meeting->token.words[0] ^ token->words[0]) |
             (meeting->token.words[1] ^ token->words[1]));
}

static struct meeting **find(const struct meeting_token *token)
{
    struct meeting **place = &meetings;
    while (*place && !has_token(*place, token))
        place = &(*place)->next;
    return place;
}

static rondo_status tell(struct seat seat, int rank, const void *verdict, size_t bytes)
{
    const struct notice notice = {.comm = seat.comm, .kind = NOTICE_VERDICT, .to = rank};
    return notice_send(seat.process, notice, verdict, bytes, -1);
}

static void adjourn(struct meeting *meeting)
{
    for (int rank = 0; meeting->seats && rank < meeting->size; rank++)
        if (meeting->seats[rank].process)
            tell(meeting->seats[rank], rank, &meeting->failure, sizeof meeting->failure);
    free(meeting->seats);
    meeting->seats = NULL;
}

PRINTF_LIKE(3)
static void fail(struct meeting *meeting, rondo_status status, const char *format, ...)
{
    meeting->failure.status = (int32_t)status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(meeting->failure.text, sizeof meeting->failure.text, format, arguments);
    va_end(arguments);
    adjourn(meeting);
}

/* Fails the communicator that the ranks have gone on to make. */
static void revoke_verdict(const struct meeting *meeting, const struct failure *failure)
{
    for (int rank = 0; rank < meeting->size; rank++)
        notice_send_failure(meeting->seats[rank].process, meeting_comm_id(&meeting->token), rank,
                            failure);
}

static void announce(const struct meeting *meeting, const struct verdict *verdict, size_t bytes)
{
    bool all_told = true;
    for (int rank = 0; rank < meeting->size; rank++) {
        if (!tell(meeting->seats[rank], rank, verdict, bytes))
            continue;
        tell(meeting->seats[rank], rank, &no_memory, sizeof no_memory);
        all_told = false;
    }
    if (!all_told)
        revoke_verdict(meeting, &no_memory);
}

static void conclude(struct meeting **place)
{
    struct meeting *meeting = *place;
    size_t bytes = sizeof(struct verdict) + (size_t)meeting->size * sizeof(struct card);
    struct verdict *verdict = calloc(1, bytes);
    if (!verdict) {
        fail(meeting, RONDO_ERROR_NO_MEMORY, "%s", no_memory.text);
        return;
    }
    for (int rank = 0; rank < meeting->size; rank++)
        channel_copy_card(meeting->seats[rank].process, &verdict->cards[rank]);
    announce(meeting, verdict, bytes);
    free(verdict);
    *place = meeting->next;
    if (concluded)
        free(concluded->seats);
    free(concluded);
    concluded = meeting;
}

/* A rank that was turned away had no seat, and must not harm those that had. */
static bool had_seat(const struct meeting_token *token, const struct notice *notice)
{
    return concluded && has_token(concluded, token) && notice->from < concluded->size &&
           concluded->seats[notice->from].comm == notice->comm;
}

/* Fails the meeting if there is no such seat. */
static bool has_seat(struct meeting *meeting, int rank, int size, const struct card *card)
{
    if (!meeting->seats) {
        meeting->seats = calloc((size_t)size, sizeof *meeting->seats);
        meeting->size = size;
        meeting->first_rank = rank;
    }
    if (!meeting->seats) {
        fail(meeting, RONDO_ERROR_NO_MEMORY, "the id's maker has no memory for %d ranks", size);
    } else if (size != meeting->size) {
        const struct card *first = process_card(meeting->seats[meeting->first_rank].process);
        fail(meeting, RONDO_ERROR_MISMATCH,
             "rank %d (%s, pid %d) gave size %d, and rank %d (%s, pid %d) gave size %d",
             meeting->first_rank, first->host, first->pid, meeting->size, rank, card->host,
             card->pid, size);
    } else if (meeting->seats[rank].process) {
        const struct card *first = process_card(meeting->seats[rank].process);
        fail(meeting, RONDO_ERROR_MISMATCH,
             "rank %d was given twice: on %s by pid %d, and on %s by pid %d", rank, first->host,
             first->pid, card->host, card->pid);
    }
    return !meeting->failure.status;
}

static void enter(struct meeting **place, struct seat seat, int rank, int size)
{
    static const struct failure spent = {
        .status = RONDO_ERROR_ARGUMENT,
        .text = "its id has been used already, and an id serves one communicator; make another"};
    struct meeting *meeting = *place;
    if (!meeting) {
        tell(seat, rank, &spent, sizeof spent);
    } else if (meeting->failure.status ||
               !has_seat(meeting, rank, size, process_card(seat.process))) {
        tell(seat, rank, &meeting->failure, sizeof meeting->failure);
    } else {
        meeting->seats[rank] = seat;
        if (++meeting->seated == size)
            conclude(place);
    }
}

static void time_out(struct meeting *meeting, double timeout)
{
    int missing = 0;
    while (meeting->seats[missing].process)
        missing++;
    char more[48] = "";
    if (meeting->size - meeting->seated > 1)
        snprintf(more, sizeof more, " (nor have %d more)", meeting->size - meeting->seated - 1);
    meeting->failure.whole = true;
    fail(meeting, RONDO_ERROR_TIMEOUT,
         "comm_join timed out after %g s: rank %d has not called it%s", timeout, missing, more);
}

void meeting_hear(struct process *from, const struct notice *notice, const void *body, size_t bytes)
{
    struct application application;
    if (bytes != sizeof application)
        return;
    memcpy(&application, body, bytes);
    if (notice->from < 0 || notice->from >= application.size || application.size > MEETING_LIMIT ||
        application.card.id != process_card(from)->id || channel_process(&application.card, &from))
        return;
    pthread_mutex_lock(&lock);
    struct meeting **place = find(&application.token), *meeting = *place;
    bool sitting = meeting && meeting->seats;
    if (application.plea == PLEA_ENTER)
        enter(place, (struct seat){from, notice->comm}, notice->from, application.size);
    else if (sitting && application.plea == PLEA_OVERDUE)
        time_out(meeting, application.timeout);
    else if (sitting && application.failure.status)
        fail(meeting, (rondo_status)application.failure.status, "%.*s", ERROR_TEXT_BYTES - 1,
             application.failure.text);
    else if (application.failure.status && had_seat(&application.token, notice))
        revoke_verdict(concluded, &application.failure);
    pthread_mutex_unlock(&lock);
}

void meetings_mourn(const struct process *process, const char *how)
{
    const struct card *card = process_card(process);
    pthread_mutex_lock(&lock);
    for (struct meeting *meeting = meetings; meeting; meeting = meeting->next)
        for (int rank = 0; meeting->seats && rank < meeting->size; rank++)
            if (meeting->seats[rank].process == process)
                fail(meeting, RONDO_ERROR_PEER_LOST, "rank %d (%s, pid %d) %s", rank, card->host,
                     card->pid, how);
    pthread_mutex_unlock(&lock);
}
