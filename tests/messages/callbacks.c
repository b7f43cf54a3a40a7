/* Callbacks that start calls, that run in other threads, and that meet a communicator's end. */
#include "tests/messages/parcel.h"

#include <stdatomic.h>
#include <unistd.h>

enum { LONG_CHAIN = 200000, RACES = 5000 };

struct relay {
    rondo_comm *comm;
    rondo_request *request;
    rondo_message got;
    int runs;
    atomic_int calls, begun;
    rondo_status refusal;
};

static void start_again(rondo_status status, void *context)
{
    struct relay *relay = context;
    EXPECT_OK(status);
    int runs = relay->runs;
    if (++relay->calls < runs && (status = rondo_start(relay->request)))
        relay->refusal = status;
}

static void send_another(rondo_status status, void *context)
{
    struct relay *relay = context;
    EXPECT_OK(status);
    if (++relay->calls == relay->runs)
        return;
    rondo_request *request;
    EXPECT_OK(
        rondo_send(NULL, 0, RONDO_BYTE, RONDO_NO_RANK, 0, relay->comm, rondo_async(&request)));
    EXPECT_OK(rondo_request_notify(request, send_another, relay));
    EXPECT_OK(rondo_request_free(&request));
}

/* Each call has ended before it gets its callback, so nested ones would overflow the stack. */
static void long_chains(struct rank *self)
{
    struct relay fresh = {.comm = self->comm, .runs = LONG_CHAIN}, same = {.runs = LONG_CHAIN};
    send_another(RONDO_OK, &fresh);
    EXPECT(fresh.calls == LONG_CHAIN);
    EXPECT_OK(rondo_barrier(self->comm, rondo_persistent(&same.request)));
    EXPECT_OK(rondo_request_notify(same.request, start_again, &same));
    EXPECT_OK(rondo_start(same.request));
    EXPECT(same.calls == LONG_CHAIN);
    EXPECT_OK(rondo_request_free(&same.request));
}

static void start_receiving(struct relay *relay, rondo_comm *comm, int from,
                            rondo_callback *callback)
{
    EXPECT_OK(rondo_recv(NULL, 0, RONDO_BYTE, from, 0, &relay->got, comm,
                         rondo_persistent(&relay->request)));
    EXPECT_OK(rondo_request_notify(relay->request, callback, relay));
    EXPECT_OK(rondo_start(relay->request));
}

/* The progress thread starts the runs while this one waits. A wait that finds none under way, or
 * returns before its run's callback, lets the count fall behind the waits. */
static void restarts_beside_waits(struct rank *self)
{
    if (self->rank == 1) {
        for (int run = 0; run < RACES; run++)
            EXPECT_OK(rondo_send(NULL, 0, RONDO_BYTE, 0, 0, self->comm, rondo_now()));
        return;
    }
    struct relay relay = {.runs = RACES};
    EXPECT_OK(rondo_comm_set(self->comm, "progress_thread", "1"));
    start_receiving(&relay, self->comm, 1, start_again);
    for (int waits = 1; relay.calls < RACES; waits++) {
        if (waits % 8 == 0)
            usleep(50);
        EXPECT_OK(rondo_wait(&relay.request));
        EXPECT(relay.calls >= waits);
    }
    EXPECT_OK(rondo_request_free(&relay.request));
}

static rondo_comm *duplicate(const struct rank *self)
{
    rondo_comm *comm;
    EXPECT_OK(rondo_comm_duplicate(self->comm, &comm, rondo_now()));
    return comm;
}

static void restart_during_free(struct rank *self)
{
    rondo_comm *comm = duplicate(self);
    struct relay relay = {.runs = 2};
    EXPECT_OK(rondo_comm_set(comm, "timeout", "1"));
    start_receiving(&relay, comm, RONDO_ANY_SOURCE, start_again);
    EXPECT_OK(rondo_comm_free(&comm));
    EXPECT(relay.got.cancelled && relay.refusal == RONDO_ERROR_ARGUMENT);
    EXPECT_OK(rondo_request_free(&relay.request));
}

static void linger(rondo_status status, void *context)
{
    struct relay *relay = context;
    EXPECT_OK(status);
    relay->begun++;
    usleep(50000);
    relay->calls++;
}

static void free_outlasts_callback(struct rank *self)
{
    rondo_comm *comm = duplicate(self);
    struct relay relay = {0};
    bool collective = job_says("collective");
    if (self->rank == 0) {
        EXPECT_OK(rondo_comm_set(comm, "progress_thread", "1"));
        rondo_when when = rondo_async(&relay.request);
        EXPECT_OK(collective ? rondo_barrier(comm, when)
                             : rondo_recv(NULL, 0, RONDO_BYTE, 1, 0, NULL, comm, when));
        EXPECT_OK(rondo_request_notify(relay.request, linger, &relay));
        EXPECT_OK(rondo_request_free(&relay.request));
    }
    rank_barrier(self);
    if (self->rank == 1)
        EXPECT_OK(collective ? rondo_barrier(comm, rondo_now())
                             : rondo_send(NULL, 0, RONDO_BYTE, 0, 0, comm, rondo_now()));
    while (self->rank == 0 && !relay.begun)
        usleep(100);
    EXPECT_OK(rondo_comm_free(&comm));
    EXPECT(relay.calls == relay.begun);
}

static void free_own_request(rondo_status status, void *context)
{
    struct relay *relay = context;
    EXPECT_OK(status);
    EXPECT_OK(rondo_request_free(&relay->request));
    relay->calls++;
}

static void frees_itself(struct rank *self)
{
    struct relay relay = {0};
    EXPECT_OK(rondo_barrier(self->comm, rondo_persistent(&relay.request)));
    EXPECT_OK(rondo_request_notify(relay.request, free_own_request, &relay));
    EXPECT_OK(rondo_start(relay.request));
    while (!relay.calls)
        EXPECT_OK(rondo_probe(RONDO_ANY_SOURCE, 0, &(bool){0}, NULL, self->comm));
}

/* A rank never has to block: each of its messages to itself is there before the receive. */
static void brief_waits_advance_others(struct rank *self)
{
    rondo_comm *comm = duplicate(self);
    struct relay relay = {.runs = 1};
    EXPECT_OK(rondo_barrier(comm, rondo_async(&relay.request)));
    EXPECT_OK(rondo_request_notify(relay.request, start_again, &relay));
    while (!relay.calls) {
        rondo_request *request;
        int index;
        EXPECT_OK(rondo_send(NULL, 0, RONDO_BYTE, self->rank, 0, self->comm, rondo_now()));
        EXPECT_OK(rondo_recv(NULL, 0, RONDO_BYTE, self->rank, 0, NULL, self->comm,
                             rondo_async(&request)));
        EXPECT_OK(job_says("any") ? rondo_wait_any(&request, 1, &index) : rondo_wait(&request));
    }
    EXPECT_OK(rondo_wait(&relay.request));
    EXPECT_OK(rondo_comm_free(&comm));
}

static const struct test tests[] = {
    {"a chain of callbacks may be of any length", long_chains, "1 thread"},
    {"no callback is lost while another thread waits", restarts_beside_waits, "2 processes"},
    {"a callback cannot receive on a communicator that is being freed", restart_during_free,
     "1 thread"},
    {"a free returns only after the callbacks", free_outlasts_callback,
     "2 processes; 2 processes collective"},
    {"a persistent collective's callback may free its request", frees_itself, "3 processes"},
    {"waits that never block still advance other requests", brief_waits_advance_others,
     "2 processes; 2 processes any"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
