/* Partitioned messages round a ring of the ranks. MPI 3 has none, and there the table is empty. */
#include "tests/mpi/suite.h"

#include <pthread.h>
#include <stdlib.h>

#if MPI_VERSION >= 4

enum { PARTITIONS = 4, EACH = 6, LENGTH = PARTITIONS * EACH, TAG = 3 };

static void await_partition(MPI_Request request, int partition)
{
    for (int arrived = false; !arrived;)
        MPI_Parrived(request, partition, &arrived);
}

/* The data is written after the start, and the two ends cut it differently. */
static void try_partitions(bool spaced)
{
    struct integers in, out;
    MPI_Request send, receive;
    MPI_Status status;
    int done, count;
    integers_open(&in, spaced);
    integers_open(&out, spaced);
    MPI_Psend_init(in.buffer, PARTITIONS, EACH, in.type, next, TAG, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(out.buffer, 2, LENGTH / 2, out.type, previous, TAG, WORLD, MPI_INFO_NULL,
                   &receive);
    for (int run = 0; run < 3; run++) {
        MPI_Start(&receive);
        MPI_Start(&send);
        integers_set(&in, 0, LENGTH, 100 * run + rank);
        integers_expect(&out, 0, LENGTH, 100 * run + previous);
        MPI_Pready_range(1, 2, send);
        MPI_Pready_list(1, (int[]){3}, send);
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        EXPECT(!done);
        MPI_Pready(0, send);
        await_partition(receive, 1);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(status.MPI_SOURCE == previous && status.MPI_TAG == TAG && count == LENGTH);
    }
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
    EXPECT(integers_close(&in));
    EXPECT(integers_close(&out));
}

static void partitions_deliver(void)
{
    try_partitions(false);
    try_partitions(true);
}

/* The two ends make them in different orders, but for the pair that shares an envelope. */
static void partitioned_messages_match_only_each_other(void)
{
    enum { PAIRS = 4 };
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    const MPI_Comm comms[PAIRS] = {WORLD, WORLD, copy, WORLD};
    const int tags[PAIRS] = {TAG, TAG, TAG, TAG + 1}, other_order[PAIRS] = {3, 2, 0, 1};
    int in[PAIRS], out[PAIRS], plain;
    MPI_Request requests[2 * PAIRS], wildcard;
    MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard);
    for (int i = 0; i < PAIRS; i++) {
        int j = other_order[i];
        in[i] = 10 * rank + i;
        MPI_Psend_init(&in[i], 1, 1, MPI_INT, next, tags[i], comms[i], MPI_INFO_NULL, &requests[i]);
        MPI_Precv_init(&out[j], 1, 1, MPI_INT, previous, tags[j], comms[j], MPI_INFO_NULL,
                       &requests[PAIRS + j]);
    }
    MPI_Startall(2 * PAIRS, requests);
    for (int i = PAIRS - 1; i >= 0; i--)
        MPI_Pready(0, requests[i]);
    for (int i = 0, which; i < 2 * PAIRS; i++)
        MPI_Waitany(2 * PAIRS, requests, &which, MPI_STATUS_IGNORE);
    MPI_Send(&size, 1, MPI_INT, next, TAG, WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    EXPECT(plain == size);
    for (int i = 0; i < 2 * PAIRS; i++) {
        EXPECT(out[i % PAIRS] == 10 * previous + i % PAIRS);
        MPI_Request_free(&requests[i]);
    }
    MPI_Comm_free(&copy);
}

enum { LONG_PARTITION = 1 << 16 };

struct worker {
    pthread_t thread;
    int partition, *in, *out, last;
    MPI_Request send, receive;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    int end = (worker->partition + 1) * LONG_PARTITION - 1;
    worker->in[end] = 10 * rank + worker->partition;
    MPI_Pready(worker->partition, worker->send);
    await_partition(worker->receive, worker->partition);
    worker->last = worker->out[end];
    return NULL;
}

/* The receives are made only after the sends have started. */
static void threads_fill_partitions(void)
{
    int *in = allocate(sizeof(int[PARTITIONS][LONG_PARTITION]));
    int *out = allocate(sizeof(int[PARTITIONS][LONG_PARTITION]));
    MPI_Request send, receive;
    struct worker workers[PARTITIONS];
    MPI_Psend_init(in, PARTITIONS, LONG_PARTITION, MPI_INT, next, TAG, WORLD, MPI_INFO_NULL, &send);
    MPI_Start(&send);
    MPI_Barrier(WORLD);
    MPI_Precv_init(out, PARTITIONS, LONG_PARTITION, MPI_INT, previous, TAG, WORLD, MPI_INFO_NULL,
                   &receive);
    MPI_Start(&receive);
    for (int i = 0; i < PARTITIONS; i++) {
        workers[i] =
            (struct worker){.partition = i, .in = in, .out = out, .send = send, .receive = receive};
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    for (int i = 0; i < PARTITIONS; i++) {
        pthread_join(workers[i].thread, NULL);
        EXPECT(workers[i].last == 10 * previous + i);
    }
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
    free(in);
    free(out);
}

#endif

const struct test partitioned_tests[] = {
#if MPI_VERSION >= 4
    {"partitioned messages deliver what was ready, at each start", partitions_deliver, true},
    {"partitioned messages match by envelope and order, and no other receive",
     partitioned_messages_match_only_each_other, false},
    {"partitioned messages are filled and read by threads", threads_fill_partitions, false},
#endif
    {0},
};
