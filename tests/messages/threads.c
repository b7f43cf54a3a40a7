/* Several threads of a rank call at once. */
#include "tests/messages/parcel.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, TURNS = 60 };

struct worker {
    const struct rank *self;
    int index;
    rondo_comm *own; /* a communicator that no other thread of the rank uses */
    atomic_int *seen;
};

static size_t size_of(int turn)
{
    return turn % 10 == 9 ? MEDIUM : (size_t)turn * 37;
}

static void run_workers(struct rank *self, void *(*work)(void *), atomic_int *seen)
{
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){self, i, NULL, seen};
        EXPECT_OK(rondo_ring_create(self->comm, i + 1, NULL, 0, &workers[i].own, rondo_now()));
    }
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        EXPECT_OK(rondo_comm_free(&workers[i].own));
    }
}

static void count_call(rondo_status status, void *context)
{
    *(int *)context += status == RONDO_OK;
}

static void *exchange(void *argument)
{
    const struct worker *worker = argument;
    int peer = 1 - worker->self->rank, calls = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        struct parcel out;
        int tag = turn * THREADS + worker->index;
        parcel_send(&out, worker->self, size_of(turn), peer, tag, (unsigned)tag);
        EXPECT_OK(rondo_request_notify(out.request, count_call, &calls));
        if (turn % 4 == 0)
            gather_ranks(worker->own);
        receive_now(worker->self, size_of(turn), peer, tag);
        parcel_sent(&out);
        EXPECT(calls == turn + 1);
    }
    return NULL;
}

static void messages_and_collectives(struct rank *self)
{
    run_workers(self, exchange, NULL);
}

static void *compete(void *argument)
{
    const struct worker *worker = argument;
    for (int turn = 0; turn < TURNS; turn++) {
        if (worker->self->rank == 0) {
            send_now(worker->self, size_of(turn), 1, turn * THREADS + worker->index);
            continue;
        }
        rondo_matched *matched;
        rondo_message seen;
        EXPECT_OK(rondo_probe_matched(RONDO_ANY_SOURCE, RONDO_ANY_TAG, NULL, &seen, &matched,
                                      worker->self->comm));
        struct parcel in = {.buffer = guarded_new(seen.bytes, 0)};
        EXPECT_OK(rondo_recv_matched(in.buffer.data, seen.bytes, RONDO_BYTE, &matched, &in.got,
                                     rondo_now()));
        parcel_expect(&in, size_of(seen.tag / THREADS), 0, seen.tag, (unsigned)seen.tag);
        worker->seen[seen.tag]++;
    }
    return NULL;
}

static void matched_probes(struct rank *self)
{
    atomic_int seen[THREADS * TURNS] = {0};
    run_workers(self, compete, seen);
    for (int tag = 0; self->rank == 1 && tag < THREADS * TURNS; tag++)
        EXPECT(seen[tag] == 1);
}

static const struct test tests[] = {
    {"threads share a communicator for messages, beside their own collectives",
     messages_and_collectives, EVERY_WAY("2") "; 2 threads RONDO_PROGRESS_THREAD=1"},
    {"threads that probe at once each claim a different message", matched_probes, EVERY_WAY("2")},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
