/* Keeps letters until their rank asks for them, which may be before its communicator exists. */
#include "comm/mail.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdlib.h>
#include <unistd.h>

/* A rank that waits for a letter must still advance its async calls. */
static const double longest_nap = 0.002;

struct letter {
    struct letter *next;
    struct notice notice;
    int fd;
    size_t bytes;
    char data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static struct letter *letters;

static void free_letter(struct letter *letter)
{
    if (letter->fd >= 0)
        close(letter->fd);
    free(letter);
}

/* A letter that finds no memory is lost, and its rank's call times out. */
void mail_deliver(const struct notice *notice, const void *data, size_t bytes, int fd)
{
    struct letter *letter = malloc(sizeof *letter + bytes);
    if (!letter) {
        if (fd >= 0)
            close(fd);
        return;
    }
    *letter = (struct letter){NULL, *notice, fd, bytes};
    memcpy(letter->data, data, bytes);
    pthread_mutex_lock(&lock);
    letter->next = letters;
    letters = letter;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&arrived);
}

void mail_interrupt(void)
{
    pthread_cond_broadcast(&arrived);
}

void mail_discard(const rondo_comm *comm)
{
    pthread_mutex_lock(&lock);
    for (struct letter **place = &letters; *place;) {
        struct letter *letter = *place;
        if (letter->notice.comm == comm->id && letter->notice.to == comm->rank) {
            *place = letter->next;
            free_letter(letter);
        } else {
            place = &letter->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

static struct notice envelope(const struct setup *setup, int from, int to)
{
    return (struct notice){setup->comm->id, NOTICE_LETTER, from, to,
                           setup->call.call << 16 | setup->step};
}

static rondo_status post(const struct setup *setup, int to, const void *data, size_t bytes, int fd)
{
    const rondo_comm *comm = setup->comm;
    return notice_send(comm->processes[to], envelope(setup, comm->rank, to), data, bytes, fd);
}

static struct letter *take(const struct notice *wanted, bool nap)
{
    pthread_mutex_lock(&lock);
    struct letter **place = &letters;
    while (*place && memcmp(&(*place)->notice, wanted, sizeof *wanted) != 0)
        place = &(*place)->next;
    struct letter *letter = *place;
    if (letter)
        *place = letter->next;
    else if (nap)
        thread_wait(&arrived, &lock, longest_nap);
    pthread_mutex_unlock(&lock);
    return letter;
}

static rondo_status collect(const struct setup *setup, int from, void *data, size_t bytes, int *fd)
{
    struct fault *fault = &setup->comm->fault;
    const struct notice wanted = envelope(setup, from, setup->comm->rank);
    double since = clock_now();
    bool blocked = !setup->request;
    struct letter *letter;
    while (!(letter = take(&wanted, !host_progress()))) {
        if (fault_status(fault))
            return fault_status(fault);
        if (!blocked && (setup->request->awaited || setup->comm->closing)) {
            blocked = true;
            since = clock_now();
        }
        if (clock_now() - since > 10 * longest_nap)
            fault->stalled(fault, &setup->call, clock_now() - since, blocked);
    }
    rondo_status status = RONDO_OK;
    if (letter->bytes != bytes)
        status = FAIL(RONDO_ERROR_MISMATCH, "rank %d is at another step of set-up", from);
    else if (fd && letter->fd < 0)
        status =
            FAIL(RONDO_ERROR_NO_MEMORY, "there is no descriptor left for rank %d's memory", from);
    if (!status && bytes)
        memcpy(data, letter->data, bytes);
    if (!status && fd) {
        *fd = letter->fd;
        letter->fd = -1;
    }
    free_letter(letter);
    return status;
}

/* Bruck's all-gather, in which a rank holds its own block first and then those of the ranks after
 * it. So a process connects to 2 log2 N others, and they are who will notice if it dies. */
static rondo_status gather_rotated(struct setup *setup, char *blocks, size_t bytes)
{
    int rank = setup->comm->rank, size = setup->comm->size;
    rondo_status status = RONDO_OK;
    for (int held = 1; held < size && !status; held *= 2) {
        size_t part = (size_t)(held < size - held ? held : size - held) * bytes;
        status = post(setup, (rank - held + size) % size, blocks, part, -1);
        if (!status)
            status =
                collect(setup, (rank + held) % size, blocks + (size_t)held * bytes, part, NULL);
    }
    setup->step++;
    return status;
}

rondo_status mail_all_gather(struct setup *setup, const void *mine, size_t bytes, void **all)
{
    size_t rank = (size_t)setup->comm->rank, size = (size_t)setup->comm->size;
    char *rotated = calloc(size, bytes), *sorted = calloc(size, bytes);
    rondo_status status = rotated && sorted ? RONDO_OK : FAIL_NO_MEMORY("set-up");
    if (!status) {
        memcpy(rotated, mine, bytes);
        status = gather_rotated(setup, rotated, bytes);
    }
    if (!status) {
        memcpy(sorted + rank * bytes, rotated, (size - rank) * bytes);
        memcpy(sorted, rotated + (size - rank) * bytes, rank * bytes);
        *all = sorted;
    } else {
        free(sorted);
    }
    free(rotated);
    return status;
}

rondo_status mail_barrier(struct setup *setup)
{
    char nothing = 0;
    return gather_rotated(setup, &nothing, 0);
}

rondo_status mail_hand_out(struct setup *setup, const int *ranks, int count, int from, void *data,
                           size_t bytes, int *fd)
{
    rondo_status status = RONDO_OK;
    if (from != setup->comm->rank)
        status = collect(setup, from, data, bytes, fd);
    for (int i = 0; from == setup->comm->rank && i < count && !status; i++)
        if (ranks[i] != from)
            status = post(setup, ranks[i], data, bytes, fd ? *fd : -1);
    setup->step++;
    return status;
}
