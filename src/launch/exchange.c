/* Put, fence and get, with a deadline, and with an ear for ranks that end meanwhile.
 *
 * The deadline is kept here, since not every server honours PMIX_TIMEOUT. So PMIx may call back
 * long after the caller has given up, and all that its callbacks touch is static.
 */
#include "launch/exchange.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fault.h"
#include "base/log.h"
#include "base/thread.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* News of a rank's end and the fence's result may overtake each other by this much. */
static const double OVERTAKE_SECONDS = 0.3;

/* The least time that the ranks get to show their cards, even past the deadline. */
static const double ROLL_CALL_SECONDS = 1;

struct answer {
    pmix_proc_t from;
    bool present;
    size_t bytes;
    struct card card;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* Guarded by the lock. */
static struct news {
    pmix_proc_t self;
    bool fenced;
    pmix_status_t fence_status;
    bool rank_ended;
    int ended_rank;         /* the first */
    double heard_at;        /* 0, or when a rank's end or the fence's failure was first heard of */
    struct answer *answers; /* of each rank; they stay while any is awaited */
    int awaited;
} news;

static void announce(bool bad)
{
    if (bad && news.heard_at == 0)
        news.heard_at = clock_now();
    pthread_cond_signal(&changed);
}

static void on_fence(pmix_status_t status, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    news.fenced = true;
    news.fence_status = status;
    announce(status != PMIX_SUCCESS);
    pthread_mutex_unlock(&lock);
}

static void on_rank_end(size_t handler, pmix_status_t code, const pmix_proc_t *source,
                        pmix_info_t info[], size_t count, pmix_info_t *results, size_t result_count,
                        pmix_event_notification_cbfunc_fn_t done, void *done_data)
{
    (void)handler, (void)code, (void)source, (void)results, (void)result_count;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count && !news.rank_ended; i++) {
        if (!PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROC) || info[i].value.type != PMIX_PROC)
            continue;
        const pmix_proc_t *ended = info[i].value.data.proc;
        if (strcmp(ended->nspace, news.self.nspace) == 0 && PMIX_RANK_IS_VALID(ended->rank)) {
            news.rank_ended = true;
            news.ended_rank = (int)ended->rank;
            announce(true);
        }
    }
    pthread_mutex_unlock(&lock);

    /* The handlers of an MPI library in this process still get their turn. */
    if (done)
        done(PMIX_EVENT_NO_ACTION_TAKEN, NULL, 0, NULL, NULL, done_data);
}

static void on_answer(pmix_status_t status, pmix_value_t *value, void *data)
{
    struct answer *answer = data;
    pthread_mutex_lock(&lock);
    if (status == PMIX_SUCCESS && value && value->type == PMIX_BYTE_OBJECT &&
        value->data.bo.size > 0) {
        answer->present = true;
        answer->bytes = value->data.bo.size;
        memcpy(&answer->card, value->data.bo.bytes, min_size(answer->bytes, sizeof answer->card));
    }
    if (--news.awaited == 0)
        announce(false);
    pthread_mutex_unlock(&lock);
}

static bool fence_is_settled(void)
{
    return news.fenced && (news.fence_status == PMIX_SUCCESS || news.rank_ended);
}

static bool all_have_answered(void)
{
    return news.awaited == 0;
}

/* Bad news ends the wait too, `patience` seconds after it came. */
static void await(bool (*done)(void), double deadline, double patience)
{
    pthread_mutex_lock(&lock);
    while (!done()) {
        if (news.heard_at > 0 && news.heard_at + patience < deadline)
            deadline = news.heard_at + patience;
        double left = deadline - clock_now();
        if (left <= 0)
            break;
        thread_wait(&changed, &lock, left < 60 ? left : 60);
    }
    pthread_mutex_unlock(&lock);
}

static struct news read_news(void)
{
    pthread_mutex_lock(&lock);
    struct news copy = news;
    pthread_mutex_unlock(&lock);
    return copy;
}

static rondo_status put_card(const char *key, const struct card *card)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)card, sizeof *card}};
    pmix_key_t padded_key = {0};
    snprintf(padded_key, sizeof padded_key, "%s", key);
    pmix_status_t result = PMIx_Put(PMIX_GLOBAL, padded_key, &value);
    if (result != PMIX_SUCCESS || (result = PMIx_Commit()) != PMIX_SUCCESS)
        return FAIL(RONDO_ERROR_LAUNCH, "the launcher did not take this rank's address: %s",
                    PMIx_Error_string(result));
    return RONDO_OK;
}

/* The handler stays until PMIx ends. The server does not answer its removal, which would hold the
 * next request up for a delayed acknowledgement. */
static void listen_for_ends(void)
{
    static pmix_status_t ends[] = {PMIX_EVENT_PROC_TERMINATED, PMIX_ERR_PROC_TERM_WO_SYNC,
                                   PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_ABORTED};
    PMIx_Register_event_handler(ends, COUNT_OF(ends), NULL, 0, on_rank_end, NULL, NULL);
}

/* Under srun no news comes of a rank that has ended before its PMIx began. Two ranks speak, since
 * either may be the one that is missing. */
static void warn_if_late(const struct exchange *exchange)
{
    double patience = seconds_before_warning(exchange->timeout);
    await(fence_is_settled, exchange->began + patience, OVERTAKE_SECONDS);
    struct news heard = read_news();
    int rank = (int)exchange->self.rank;
    if (!heard.fenced && heard.heard_at == 0 && (rank == 0 || rank == exchange->size - 1))
        log_line(
            LOG_WARN,
            "rank %d: start-up has waited %g s for a rank that is late, or has failed or ended "
            "before it could join; the deadline will name it",
            rank, patience);
}

static void fence(const struct exchange *exchange, double deadline)
{
    static pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                  .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_status_t result = PMIx_Fence_nb(NULL, 0, &collect, 1, on_fence, NULL);
    if (result != PMIX_SUCCESS)
        on_fence(result == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : result, NULL);
    warn_if_late(exchange);
    await(fence_is_settled, deadline, OVERTAKE_SECONDS);
}

/* After a good fence it asks for one card at a time: PMIx leaves Nagle's algorithm on, so a burst
 * costs 40 ms. In a roll call some will not answer, and all are asked at once. */
static void ask_for_cards(const struct exchange *exchange, const char *key, struct answer *answers,
                          double deadline, bool roll_call)
{
    double soonest = clock_now() + ROLL_CALL_SECONDS;
    if (deadline < soonest)
        deadline = soonest;
    for (int rank = 0; rank < exchange->size; rank++) {
        if (rank == (int)exchange->self.rank)
            continue;
        answers[rank].from = exchange->self;
        answers[rank].from.rank = (pmix_rank_t)rank;
        pthread_mutex_lock(&lock);
        news.awaited++;
        pthread_mutex_unlock(&lock);
        pmix_status_t result =
            PMIx_Get_nb(&answers[rank].from, key, NULL, 0, on_answer, &answers[rank]);
        if (result != PMIX_SUCCESS)
            on_answer(result, NULL, &answers[rank]);
        if (!roll_call)
            await(all_have_answered, deadline, INFINITY);
    }
    await(all_have_answered, deadline, INFINITY);
}

/* Writes "rank 3" or "rank 3 and 2 more", and returns how many showed no card. */
static int name_absent(int size, char *text, size_t bytes)
{
    int count = 0, first = 0;
    for (int rank = 0; rank < size; rank++)
        if (!news.answers[rank].present && count++ == 0)
            first = rank;
    snprintf(text, bytes, count > 1 ? "rank %d and %d more" : "rank %d", first, count - 1);
    return count;
}

static rondo_status check_versions(const struct exchange *exchange)
{
    for (int rank = 0; rank < exchange->size; rank++) {
        const struct answer *answer = &news.answers[rank];
        if (answer->present &&
            (answer->card.wire_version != WIRE_VERSION || answer->bytes != sizeof answer->card))
            return FAIL(RONDO_ERROR_MISMATCH,
                        "rank %u: the ranks run different versions of Rondo: rank %d has wire "
                        "version %u, and this rank has %d",
                        exchange->self.rank, rank, answer->card.wire_version, WIRE_VERSION);
    }
    return RONDO_OK;
}

/* `fenced` is the news as it stood when the wait for the fence ended. */
static rondo_status judge(const struct exchange *exchange, const struct news *fenced)
{
    rondo_status status = check_versions(exchange);
    if (status)
        return status;
    unsigned self = exchange->self.rank;
    char who[64];
    int absent = name_absent(exchange->size, who, sizeof who);
    if (fenced->fenced && fenced->fence_status == PMIX_SUCCESS && absent == 0)
        return RONDO_OK;
    if (fenced->rank_ended)
        return FAIL(RONDO_ERROR_PEER_LOST, "rank %u: start-up failed: rank %d has died or exited",
                    self, fenced->ended_rank);
    if (fenced->fenced && fenced->fence_status != PMIX_SUCCESS)
        return FAIL(RONDO_ERROR_LAUNCH, "rank %u: start-up failed: the launcher's fence gave %s",
                    self, PMIx_Error_string(fenced->fence_status));
    if (fenced->fenced)
        return FAIL(RONDO_ERROR_LAUNCH,
                    "rank %u: start-up failed: %s passed the launcher's fence without calling "
                    "rondo_init",
                    self, who);
    if (absent == 0)
        return FAIL(RONDO_ERROR_TIMEOUT, "rank %u: start-up timed out after %g s: a rank was late",
                    self, exchange->timeout);
    return FAIL(RONDO_ERROR_TIMEOUT,
                "rank %u: start-up timed out after %g s: %s %s not called rondo_init", self,
                exchange->timeout, who, absent > 1 ? "have" : "has");
}

rondo_status exchange_cards(const struct exchange *exchange, const char *key,
                            const struct card *mine, struct card *cards)
{
    rondo_status status = put_card(key, mine);
    if (status)
        return status;
    struct answer *answers = calloc((size_t)exchange->size, sizeof *answers);
    if (!answers)
        return FAIL_NO_MEMORY("the ranks' addresses");
    answers[exchange->self.rank] =
        (struct answer){.present = true, .bytes = sizeof *mine, .card = *mine};
    pthread_mutex_lock(&lock);
    bool first = !news.fenced;
    news.self = exchange->self;
    news.answers = answers;
    news.fenced = false;
    pthread_mutex_unlock(&lock);
    if (first)
        listen_for_ends();

    double deadline = exchange->timeout > 0 ? exchange->began + exchange->timeout : INFINITY;
    fence(exchange, deadline);
    struct news fenced = read_news();
    if (fenced.fenced ? fenced.fence_status == PMIX_SUCCESS : !fenced.rank_ended)
        ask_for_cards(exchange, key, answers, deadline, !fenced.fenced);

    pthread_mutex_lock(&lock);
    status = judge(exchange, &fenced);
    for (int rank = 0; rank < exchange->size; rank++)
        cards[rank] = answers[rank].card;
    if (news.awaited == 0) {
        free(answers);
        news.answers = NULL;
    }
    pthread_mutex_unlock(&lock);
    return status;
}
