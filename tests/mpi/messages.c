/* Messages round a ring of the ranks, in each mode, and the ways to wait for them. */
#include "tests/mpi/suite.h"

#include <pthread.h>
#include <stdlib.h>

enum { LENGTH = 5, TAG = 3 };

static bool came(const MPI_Status *status, int source, int tag, int count)
{
    int found;
    MPI_Get_count(status, MPI_INT, &found);
    return status->MPI_SOURCE == source && status->MPI_TAG == tag && found == count;
}

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void send_in_mode(int mode, enum form form, const struct integers *in)
{
    blocking_send *const now[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    request_send *const later[][4] = {
        {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
        {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init}};
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BLOCKING)
        now[mode](in->buffer, LENGTH, in->type, next, TAG, WORLD);
    else
        later[form == PERSISTENT][mode](in->buffer, LENGTH, in->type, next, TAG, WORLD, &request);
    if (form == PERSISTENT)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        MPI_Request_free(&request);
}

static void each_mode_delivers(void)
{
    static char room[4 * (MPI_BSEND_OVERHEAD + 64)];
    MPI_Buffer_attach(room, sizeof room);
    for (int i = 0; i < 4 * FORMS; i++) {
        struct integers in, out;
        integers_open(&in, i % 2);
        integers_open(&out, i % 5 < 2);
        integers_set(&in, 0, LENGTH, 100 * rank + i);
        integers_expect(&out, 0, LENGTH, 100 * previous + i);
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(out.buffer, LENGTH + 2, out.type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Barrier(WORLD);
        send_in_mode(i / FORMS, i % FORMS, &in);
        MPI_Wait(&request, &status);
        EXPECT(came(&status, previous, TAG, LENGTH) && request == MPI_REQUEST_NULL);
        EXPECT(integers_close(&in));
        EXPECT(integers_close(&out));
    }
    void *detached;
    int bytes;
    MPI_Buffer_detach(&detached, &bytes);
    EXPECT(detached == room && bytes == sizeof room);
}

static void a_large_buffered_send_needs_no_receive(void)
{
    enum { COUNT = 1 << 18 };
    int bytes = COUNT * sizeof(int) + MPI_BSEND_OVERHEAD, *data = allocate(COUNT * sizeof(int));
    void *room = allocate((size_t)bytes);
    MPI_Buffer_attach(room, bytes);
    data[COUNT - 1] = rank;
    MPI_Bsend(data, COUNT, MPI_INT, next, TAG, WORLD);
    data[COUNT - 1] = UNSET;
    MPI_Barrier(WORLD);
    MPI_Recv(data, COUNT, MPI_INT, previous, TAG, WORLD, MPI_STATUS_IGNORE);
    EXPECT(data[COUNT - 1] == previous);
    MPI_Buffer_detach(&room, &bytes);
    free(room);
    free(data);
}

static void a_synchronous_send_waits(void)
{
    MPI_Request request;
    int done, got;
    MPI_Issend(&rank, 1, MPI_INT, next, TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(&got, 1, MPI_INT, previous, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(got == previous);
}

static void persistent_requests_send_fresh_data(void)
{
    struct integers in, out;
    integers_open(&in, true);
    integers_open(&out, true);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(out.buffer, LENGTH, out.type, previous, TAG, WORLD, &requests[0]);
    MPI_Send_init(in.buffer, LENGTH, in.type, next, TAG, WORLD, &requests[1]);
    for (int run = 0; run < 3; run++) {
        integers_set(&in, 0, LENGTH, 10 * run + rank);
        integers_expect(&out, 0, LENGTH, 10 * run + previous);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        EXPECT(came(&statuses[0], previous, TAG, LENGTH));
    }
    MPI_Wait(&requests[0], &statuses[0]);
    EXPECT(came(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0));
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    EXPECT(integers_close(&in));
    EXPECT(integers_close(&out));
}

static void a_buffer_is_replaced(void)
{
    for (int spaced = 0; spaced < 2; spaced++) {
        struct integers both;
        MPI_Status status;
        integers_open(&both, spaced);
        integers_set(&both, 0, LENGTH, 10 * rank);
        integers_expect(&both, 0, LENGTH, 10 * previous);
        MPI_Sendrecv_replace(both.buffer, LENGTH, both.type, next, TAG, previous, TAG, WORLD,
                             &status);
        EXPECT(came(&status, previous, TAG, LENGTH));
        MPI_Sendrecv_replace(both.buffer, LENGTH, both.type, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0,
                             WORLD, &status);
        EXPECT(came(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0));
        EXPECT(integers_close(&both));
    }
}

static void probes_find_and_claim(void)
{
    int in[] = {rank, 1}, out[2] = {0}, found;
    MPI_Request requests[3];
    MPI_Status status;
    MPI_Message message;
    MPI_Isend(in, 2, MPI_INT, next, TAG, WORLD, &requests[0]);
    MPI_Isend(in + 1, 1, MPI_INT, next, TAG, WORLD, &requests[1]);
    MPI_Probe(MPI_ANY_SOURCE, TAG, WORLD, &status);
    EXPECT(came(&status, previous, TAG, 2));
    MPI_Iprobe(previous, TAG + 1, WORLD, &found, &status);
    EXPECT(!found);
    MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Recv(out, 2, MPI_INT, previous, TAG, WORLD, &status);
    EXPECT(came(&status, previous, TAG, 1) && out[0] == 1);
    MPI_Imrecv(out, 2, MPI_INT, &message, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EXPECT(out[0] == previous && message == MPI_MESSAGE_NULL);
    MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &found, &message, &status);
    EXPECT(found && message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(out, 2, MPI_INT, &message, &status);
    EXPECT(came(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0) && message == MPI_MESSAGE_NULL);
}

static void some_requests_complete(void)
{
    int got[3], which, flag, count, indices[4];
    MPI_Request requests[4] = {[3] = MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    for (int tag = 0; tag < 3; tag++)
        MPI_Irecv(&got[tag], 1, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]);
    MPI_Testany(4, requests, &which, &flag, statuses);
    EXPECT(!flag && which == MPI_UNDEFINED);
    MPI_Send(&rank, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    for (flag = 0; !flag;)
        MPI_Request_get_status(requests[1], &flag, statuses);
    MPI_Testall(4, requests, &flag, statuses);
    EXPECT(!flag && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &which, statuses);
    EXPECT(which == 1 && came(statuses, 0, 1, 1) && requests[1] == MPI_REQUEST_NULL);
    MPI_Testsome(4, requests, &count, indices, statuses);
    EXPECT(count == 0);
    MPI_Send(&rank, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    EXPECT(count == 1 && indices[0] == 2 && came(statuses, 0, 2, 1));
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], statuses);
    MPI_Test_cancelled(statuses, &flag);
    MPI_Waitany(4, requests, &which, statuses);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    EXPECT(flag && which == MPI_UNDEFINED && count == MPI_UNDEFINED);
}

static void tests_report_completion(void)
{
    int got = UNSET, all = false, any = false, which = 0;
    MPI_Request requests[2];
    MPI_Irecv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
    while (!all)
        MPI_Testall(2, requests, &all, MPI_STATUSES_IGNORE);
    EXPECT(got == rank && requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    MPI_Testany(2, requests, &which, &any, MPI_STATUS_IGNORE);
    EXPECT(any && which == MPI_UNDEFINED);
}

static void freed_requests_still_deliver(void)
{
    struct integers in, out;
    integers_open(&in, true);
    integers_open(&out, true);
    integers_set(&in, 0, LENGTH, rank);
    integers_expect(&out, 0, LENGTH, previous);
    MPI_Request request;
    MPI_Irecv(out.buffer, LENGTH, out.type, previous, TAG, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    MPI_Isend(in.buffer, LENGTH, in.type, next, TAG, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Sendrecv(NULL, 0, MPI_INT, next, TAG, NULL, 0, MPI_INT, previous, TAG, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    EXPECT(integers_close(&in));
    EXPECT(integers_close(&out));
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    status->MPI_SOURCE = 0;
    status->MPI_TAG = TAG;
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_INT, LENGTH);
}

static int count_call(void *calls)
{
    ++*(int *)calls;
    return MPI_SUCCESS;
}

static int count_cancel(void *calls, int complete)
{
    return complete ? MPI_SUCCESS : count_call(calls);
}

static void *complete_request(void *request)
{
    MPI_Grequest_complete(request);
    return NULL;
}

static void a_generalized_request_is_waited_for(void)
{
    int calls = 0, got, which;
    MPI_Request requests[2];
    MPI_Status status;
    pthread_t thread;
    MPI_Irecv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Grequest_start(query, count_call, count_cancel, &calls, &requests[1]);
    MPI_Cancel(&requests[1]);
    pthread_create(&thread, NULL, complete_request, requests[1]);
    MPI_Waitany(2, requests, &which, &status);
    pthread_join(thread, NULL);
    EXPECT(which == 1 && came(&status, 0, TAG, LENGTH) && calls == 2);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

struct talker {
    pthread_t thread;
    int tag, sum, is_main;
};

static void *talk(void *argument)
{
    struct talker *talker = argument;
    MPI_Is_thread_main(&talker->is_main);
    for (int i = 0; i < 10; i++) {
        int in = talker->tag * i + rank, out;
        MPI_Sendrecv(&in, 1, MPI_INT, next, talker->tag, &out, 1, MPI_INT, previous, talker->tag,
                     WORLD, MPI_STATUS_IGNORE);
        talker->sum += out;
    }
    return NULL;
}

static void threads_talk_at_once(void)
{
    struct talker talkers[] = {{.tag = 1}, {.tag = 2}, {.tag = 3}};
    int is_main = false;
    EXPECT(!MPI_Is_thread_main(&is_main) && is_main);
    for (int i = 0; i < COUNT_OF(talkers); i++)
        pthread_create(&talkers[i].thread, NULL, talk, &talkers[i]);
    for (int i = 0; i < COUNT_OF(talkers); i++) {
        pthread_join(talkers[i].thread, NULL);
        EXPECT(talkers[i].sum == 45 * talkers[i].tag + 10 * previous && !talkers[i].is_main);
    }
}

static void truncation_fails_one_receive(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int in[] = {1, 2}, out[] = {UNSET, UNSET}, class;
    MPI_Request requests[2];
    MPI_Isend(in, 2, MPI_INT, next, 0, comm, &requests[0]);
    MPI_Isend(in, 2, MPI_INT, next, 0, comm, &requests[1]);
    MPI_Error_class(MPI_Recv(out, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE), &class);
    EXPECT(class == MPI_ERR_TRUNCATE && out[1] == UNSET);
    EXPECT(MPI_Recv(out, 2, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    EXPECT(out[0] == 1 && out[1] == 2);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&comm);
}

const struct test message_tests[] = {
    {"each mode of sending delivers, in each form", each_mode_delivers, true},
    {"a large buffered send returns before its receive", a_large_buffered_send_needs_no_receive,
     false},
    {"a synchronous send waits for its receive", a_synchronous_send_waits, false},
    {"a persistent request sends what its buffer holds at each start",
     persistent_requests_send_fresh_data, true},
    {"an exchange replaces its buffer, unless with MPI_PROC_NULL", a_buffer_is_replaced, true},
    {"probes find messages, and matched ones claim them", probes_find_and_claim, false},
    {"any, some or all requests complete, or are cancelled", some_requests_complete, false},
    {"a test says when all requests are complete, or none is left", tests_report_completion, false},
    {"requests that are freed still deliver", freed_requests_still_deliver, true},
    {"a generalized request is waited for beside a receive", a_generalized_request_is_waited_for,
     false},
    {"threads exchange messages at once", threads_talk_at_once, false},
    {"truncation fails only its own receive", truncation_fails_one_receive, false},
    {0},
};
