/* Prints what the front end adds to a call: each is timed on one rank through MPI and through
 * Rondo, in alternating batches, of which the fastest counts. `make check` builds it, and does not
 * run it. */
#include <mpi.h>
#include <rondo.h>

#include <stdio.h>

enum { BATCHES = 2000, CALLS = 200 };
enum { ALL_REDUCE, ALL_GATHER, ALL_TO_ALL_V, BARRIER, SEND_RECEIVE, NONBLOCKING, KINDS };

static const struct {
    const char *name;
    int calls;
} kinds[KINDS] = {{"Allreduce", 1}, {"Allgather", 1},  {"Alltoallv", 1},
                  {"Barrier", 1},   {"Send, Recv", 2}, {"Irecv, Isend, Wait, Wait", 4}};

static float in[2], out[2];
static rondo_comm *world;

static void through_mpi(int kind)
{
    MPI_Request requests[2];
    MPI_Status status;
    if (kind == ALL_REDUCE) {
        MPI_Allreduce(in, out, 2, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    } else if (kind == ALL_GATHER) {
        MPI_Allgather(in, 2, MPI_FLOAT, out, 2, MPI_FLOAT, MPI_COMM_WORLD);
    } else if (kind == ALL_TO_ALL_V) {
        MPI_Alltoallv(in, (int[]){2}, (int[]){0}, MPI_FLOAT, out, (int[]){2}, (int[]){0}, MPI_FLOAT,
                      MPI_COMM_WORLD);
    } else if (kind == BARRIER) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (kind == SEND_RECEIVE) {
        MPI_Send(in, 2, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(out, 2, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &status);
    } else {
        MPI_Irecv(out, 2, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(in, 2, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Wait(&requests[0], &status);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
}

static void through_rondo(int kind)
{
    rondo_request *requests[2];
    rondo_message got;
    if (kind == ALL_REDUCE) {
        rondo_all_reduce(in, out, 2, RONDO_FLOAT32, RONDO_SUM, world, rondo_now());
    } else if (kind == ALL_GATHER) {
        rondo_all_gather(in, out, 2, RONDO_FLOAT32, world, rondo_now());
    } else if (kind == ALL_TO_ALL_V) {
        rondo_all_to_all_v(in, (size_t[]){2}, NULL, out, (size_t[]){2}, NULL, RONDO_FLOAT32, world,
                           rondo_now());
    } else if (kind == BARRIER) {
        rondo_barrier(world, rondo_now());
    } else if (kind == SEND_RECEIVE) {
        rondo_send(in, 2, RONDO_FLOAT32, 0, 0, world, rondo_now());
        rondo_recv(out, 2, RONDO_FLOAT32, 0, 0, &got, world, rondo_now());
    } else {
        rondo_recv(out, 2, RONDO_FLOAT32, 0, 0, &got, world, rondo_async(&requests[0]));
        rondo_send(in, 2, RONDO_FLOAT32, 0, 0, world, rondo_async(&requests[1]));
        rondo_wait(&requests[0]);
        rondo_wait(&requests[1]);
    }
}

static void time_batch(void (*run)(int), int kind, double *fastest)
{
    double start = MPI_Wtime();
    for (int i = 0; i < CALLS; i++)
        run(kind);
    double nanoseconds = (MPI_Wtime() - start) * 1e9 / CALLS / kinds[kind].calls;
    *fastest = nanoseconds < *fastest ? nanoseconds : *fastest;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    if (rondo_init(&world) || rondo_size(world) > 1) {
        fputs("run this alone\n", stderr);
        return 1;
    }
    printf("%-26s %7s %7s %7s\n", "ns a call", "Rondo", "MPI", "added");
    for (int kind = 0; kind < KINDS; kind++) {
        double native = 1e9, wrapped = 1e9;
        for (int batch = 0; batch < BATCHES; batch++) {
            time_batch(through_rondo, kind, &native);
            time_batch(through_mpi, kind, &wrapped);
        }
        printf("%-26s %7.1f %7.1f %7.1f\n", kinds[kind].name, native, wrapped, wrapped - native);
    }
    rondo_finalize();
    return MPI_Finalize();
}
