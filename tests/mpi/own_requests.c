/* The part of tests/mpi/own on the lives of requests, and on partitioned ones. */
#include "src/compat/mpi/include/mpi.h"
#include "tests/mpi/suite.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *cancel_soon(void *handle)
{
    MPI_Request request = handle;
    usleep(20000);
    MPI_Cancel(&request);
    return NULL;
}

static void a_cancel_ends_another_threads_wait(void)
{
    int got, cancelled;
    MPI_Request request;
    MPI_Status status;
    pthread_t thread;
    MPI_Irecv(&got, 1, MPI_INT, previous, 0, WORLD, &request);
    pthread_create(&thread, NULL, cancel_soon, request);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled);
}

static int count_call(void *calls)
{
    ++*(int *)calls;
    return MPI_SUCCESS;
}

/* The older one is not complete, and stays ahead of it among the freed requests. */
static void a_freed_generalized_request_ends_at_completion(void)
{
    int freed[2] = {0};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        MPI_Grequest_start(NULL, count_call, NULL, &freed[i], &requests[i]);
        MPI_Request_free(&(MPI_Request){requests[i]});
    }
    MPI_Grequest_complete(requests[1]);
    EXPECT(freed[0] == 0 && freed[1] == 1);
    MPI_Grequest_complete(requests[0]);
    EXPECT(freed[0] == 1 && freed[1] == 1);
}

/* Its receive is done when it is freed, and its long send only after the buffer has a new use. */
static void a_freed_exchange_writes_its_buffer_once(void)
{
    enum { BYTES = 1 << 20 };
    char *in = allocate(BYTES), *out = allocate(BYTES);
    int spaced[3] = {0};
    MPI_Datatype ends;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Isendrecv(in, BYTES, MPI_CHAR, 0, 1, spaced, 1, ends, 0, 0, MPI_COMM_SELF, &request);
    MPI_Request_free(&request);
    EXPECT(spaced[2] == 2);
    spaced[2] = UNSET;
    MPI_Recv(out, BYTES, MPI_CHAR, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_flush(); /* it frees the requests that are done */
    EXPECT(spaced[2] == UNSET);
    MPI_Type_free(&ends);
    free(in);
    free(out);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* More than Rondo has numbers for operators. */
static void many_calls_share_an_operator(void)
{
    enum { CALLS = 4200 };
    static MPI_Request requests[CALLS];
    static int sums[CALLS];
    MPI_Op op;
    MPI_Op_create(add, true, &op);
    for (int i = 0; i < CALLS; i++) {
        sums[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, op, WORLD, &requests[i]);
    }
    MPI_Op_free(&op);
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < CALLS; i++)
        EXPECT(sums[i] == 2 * i + 1);
}

static MPI_Request partitioned_send(const int *data, int count, int dest, int tag, MPI_Comm comm)
{
    MPI_Request request;
    MPI_Psend_init(data, 1, count, MPI_INT, dest, tag, comm, MPI_INFO_NULL, &request);
    return request;
}

static MPI_Request partitioned_receive(int *data, int count, int source, int tag, MPI_Comm comm)
{
    MPI_Request request;
    MPI_Precv_init(data, 1, count, MPI_INT, source, tag, comm, MPI_INFO_NULL, &request);
    return request;
}

static void finish_and_free(MPI_Request request)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

/* Rank 0 is ready before the receive is made, and then waits for something else. */
static void partitions_leave_during_another_call(void)
{
    int data = rank ? UNSET : 5;
    MPI_Request request;
    if (rank == 0) {
        request = partitioned_send(&data, 1, 1, 0, WORLD);
        MPI_Start(&request);
        MPI_Pready(0, request);
        MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
        finish_and_free(request);
    } else {
        MPI_Barrier(WORLD);
        request = partitioned_receive(&data, 1, 0, 0, WORLD);
        MPI_Start(&request);
        finish_and_free(request);
        MPI_Barrier(WORLD);
    }
    EXPECT(data == 5);
}

/* The last send is never matched, and MPI_Finalize must not mind. */
static void a_freed_partitioned_request_keeps_its_turn(void)
{
    int out = UNSET;
    MPI_Request_free(&(MPI_Request){partitioned_send(&size, 1, next, 0, WORLD)});
    MPI_Request send = partitioned_send(&rank, 1, next, 0, WORLD);
    MPI_Barrier(WORLD);
    MPI_Request_free(&(MPI_Request){partitioned_receive(&out, 1, previous, 0, WORLD)});
    MPI_Request receive = partitioned_receive(&out, 1, previous, 0, WORLD);
    MPI_Startall(2, (MPI_Request[]){send, receive});
    MPI_Pready(0, send);
    finish_and_free(send);
    finish_and_free(receive);
    EXPECT(out == previous);
    MPI_Request_free(&(MPI_Request){partitioned_send(&rank, 1, next, 1, WORLD)});
}

/* Each is made differently, in rank orders that differ from the world's. */
static void each_communicator_has_its_own_partitioned_messages(void)
{
    enum { COMMS = 5 };
    MPI_Comm comms[COMMS], part;
    MPI_Group group;
    MPI_Request requests[2 * COMMS];
    int in[COMMS], out[COMMS];
    MPI_Comm_split(WORLD, rank ? MPI_UNDEFINED : 0, 0, &part);
    MPI_Comm_split(WORLD, 0, -rank, &comms[0]);
    MPI_Comm_group(comms[0], &group);
    MPI_Comm_dup(comms[0], &comms[1]);
    MPI_Comm_create(WORLD, group, &comms[2]);
    MPI_Comm_create_group(WORLD, group, 0, &comms[3]);
    MPI_Comm_create_group(WORLD, group, 0, &comms[4]);
    for (int i = 0, j = COMMS - 1; i < COMMS; i++, j--) {
        in[i] = 10 * rank + i;
        requests[i] = partitioned_send(&in[i], 1, rank, 0, comms[i]);
        requests[COMMS + j] = partitioned_receive(&out[j], 1, rank, 0, comms[j]);
    }
    MPI_Startall(2 * COMMS, requests);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_free(&comms[i]);
        MPI_Pready(0, requests[i]);
    }
    for (int i = 0; i < 2 * COMMS; i++)
        finish_and_free(requests[i]);
    for (int i = 0; i < COMMS; i++)
        EXPECT(out[i] == 10 * previous + i);
    if (part != MPI_COMM_NULL)
        MPI_Comm_free(&part);
    MPI_Group_free(&group);
}

static void partitions_go_to_nobody(void)
{
    int data = UNSET;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(&data, 0, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    requests[1] = partitioned_receive(&data, 1, MPI_PROC_NULL, 0, WORLD);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    EXPECT(statuses[1].MPI_SOURCE == MPI_PROC_NULL && data == UNSET);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* The world's handler stays fatal, so each error must reach the request's own communicator. */
static void partitioned_mistakes_are_named(void)
{
    int data[2], arrived = false, code = MPI_SUCCESS;
    MPI_Comm comm;
    MPI_Request refused;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Request send = partitioned_send(&rank, 1, next, 0, comm);
    MPI_Request receive = partitioned_receive(data, 2, previous, 0, comm);
    EXPECT(fails(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, comm, MPI_INFO_NULL, &refused),
                 MPI_ERR_TAG, "no wildcard"));
    EXPECT(fails(MPI_Psend_init(data, -1, 1, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &refused),
                 MPI_ERR_ARG, "partitions is -1"));
    EXPECT(fails(MPI_Psend_init(data, 4, INT64_MAX, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &refused),
                 MPI_ERR_COUNT, "more than any memory"));
    EXPECT(fails(MPI_Pready(0, send), MPI_ERR_REQUEST, "not started"));
    MPI_Startall(2, (MPI_Request[]){send, receive});
    EXPECT(fails(MPI_Pready(1, send), MPI_ERR_ARG, "is 1, but the request has 1"));
    EXPECT(fails(MPI_Pready(0, receive), MPI_ERR_REQUEST, "not a partitioned send"));
    EXPECT(fails(MPI_Cancel(&receive), MPI_ERR_REQUEST, "cannot be cancelled"));
    MPI_Pready(0, send);
    EXPECT(fails(MPI_Pready(0, send), MPI_ERR_REQUEST, "ready already"));
    while (!arrived)
        code = MPI_Parrived(receive, 0, &arrived);
    EXPECT(fails(code, MPI_ERR_COUNT, "sent as 4 bytes, and received as 8"));
    EXPECT(MPI_Wait(&receive, MPI_STATUS_IGNORE) == MPI_ERR_COUNT);
    MPI_Request_free(&receive);
    finish_and_free(send);
    MPI_Comm_free(&comm);
}

const struct test own_request_tests[] = {
    {"a cancel ends another thread's wait", a_cancel_ends_another_threads_wait, false},
    {"a freed generalized request ends as it is completed",
     a_freed_generalized_request_ends_at_completion, false},
    {"a freed exchange writes its buffer once", a_freed_exchange_writes_its_buffer_once, false},
    {"thousands of calls under way share a program's operator", many_calls_share_an_operator,
     false},
    {"partitions leave while their sender is in another call", partitions_leave_during_another_call,
     false},
    {"a freed partitioned request keeps its turn", a_freed_partitioned_request_keeps_its_turn,
     false},
    {"each communicator has its own partitioned messages",
     each_communicator_has_its_own_partitioned_messages, false},
    {"partitions may be none, or go to MPI_PROC_NULL", partitions_go_to_nobody, false},
    {"mistakes with partitions get a class and a message", partitioned_mistakes_are_named, false},
    {0},
};
