/* mpi_times OPERATION SIZES: times and checks an operation of any MPI, on host memory. MPI's
 * default error handler ends the job if one of its calls fails. */
#include "bench/data.h"

#include <mpi.h>

enum { ALIGNMENT = 4096, TAG = 0 };

struct trial {
    struct call call;
    float *in, *out;
};

static _Noreturn void fail(const struct trial *trial, const char *reason)
{
    fprintf(stderr, "mpi_times: rank %d: %s\n", trial->call.rank, reason);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static float *allocate(const struct trial *trial, size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, bytes))
        fail(trial, "out of memory");
    return memory;
}

static void ping_pong(const struct trial *trial)
{
    int rank = trial->call.rank, count = (int)trial->call.count;
    if (rank == 0)
        MPI_Send(trial->in, count, MPI_FLOAT, 1, TAG, MPI_COMM_WORLD);
    if (rank < 2)
        MPI_Recv(trial->out, count, MPI_FLOAT, 1 - rank, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(trial->in, count, MPI_FLOAT, 0, TAG, MPI_COMM_WORLD);
}

static void send_window(const struct trial *trial)
{
    MPI_Request requests[MAX_WINDOW];
    size_t count = trial->call.count;
    int window = window_for(count);
    for (int i = 0; i < window; i++)
        MPI_Isend(trial->in + i * count, (int)count, MPI_FLOAT, 1, TAG, MPI_COMM_WORLD,
                  &requests[i]);
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    MPI_Recv(NULL, 0, MPI_FLOAT, 1, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void receive_window(const struct trial *trial)
{
    MPI_Request requests[MAX_WINDOW];
    size_t count = trial->call.count;
    int window = window_for(count);
    for (int i = 0; i < window; i++)
        MPI_Irecv(trial->out + i * count, (int)count, MPI_FLOAT, 0, TAG, MPI_COMM_WORLD,
                  &requests[i]);
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    MPI_Send(NULL, 0, MPI_FLOAT, 0, TAG, MPI_COMM_WORLD);
}

static void call_once(const struct trial *trial)
{
    float *in = trial->in, *out = trial->out;
    int rank = trial->call.rank, ranks = trial->call.ranks, count = (int)trial->call.count;
    switch (trial->call.operation) {
    case ALL_GATHER:
        MPI_Allgather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case ALL_REDUCE:
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case BROADCAST:
        MPI_Bcast(out, count, MPI_FLOAT, ROOT, MPI_COMM_WORLD);
        break;
    case REDUCE:
        MPI_Reduce(in, out, count, MPI_FLOAT, MPI_SUM, ROOT, MPI_COMM_WORLD);
        break;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter_block(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
    case ALL_TO_ALL:
        MPI_Alltoall(in, count, MPI_FLOAT, out, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
    case SEND_RECV:
        MPI_Sendrecv(in, count, MPI_FLOAT, (rank + 1) % ranks, TAG, out, count, MPI_FLOAT,
                     (rank + ranks - 1) % ranks, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        break;
    case PING_PONG:
        ping_pong(trial);
        break;
    case BANDWIDTH:
        if (rank < 2)
            (rank == 0 ? send_window : receive_window)(trial);
        break;
    default:
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static double run_batch(void *trial, int calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = clock_microseconds();
    for (int i = 0; i < calls; i++)
        call_once(trial);
    double mine = (clock_microseconds() - start) / calls, slowest;
    MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static void fill_buffers(const struct trial *trial)
{
    struct call call = trial->call;
    for (size_t i = 0, count = input_count(call); i < count; i++)
        trial->in[i] = input_value(call.rank, call.count, i);
    memset(trial->out, POISON, output_count(call) * sizeof(float));
    /* MPI's broadcast has one buffer. */
    if (call.operation == BROADCAST && call.rank == ROOT)
        memcpy(trial->out, trial->in, call.count * sizeof(float));
}

static void run_size(struct trial *trial, size_t count)
{
    trial->call.count = count;
    struct call call = trial->call;
    fill_buffers(trial);

    int window = call.operation == BANDWIDTH ? window_for(count) : 1;
    int transfers = call.operation == PING_PONG ? 2 : window;
    double microseconds = median_time(run_batch, trial, MAX_CALLS / window) / transfers;

    for (size_t i = 0, out_count = output_count(call); i < out_count; i++)
        if (trial->out[i] != expected_value(call, i))
            fail(trial, "the result is wrong");
    /* bench/compare takes a printed time to mean that every rank's result was right. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (call.rank == 0)
        print_time(count, microseconds);
}

int main(int argc, char **argv)
{
    struct work work;
    if (argc != 3 || !parse_work(&work, argv[1], argv[2])) {
        fputs("Usage: mpi_times OPERATION SIZES\n", stderr);
        return EXIT_USAGE;
    }

    struct trial trial = {.call.operation = work.operation};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &trial.call.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trial.call.ranks);
    if ((work.operation == PING_PONG || work.operation == BANDWIDTH) && trial.call.ranks < 2)
        fail(&trial, "the operation needs 2 ranks");
    trial.in = allocate(&trial, buffer_bytes(&work, trial.call, input_count));
    trial.out = allocate(&trial, buffer_bytes(&work, trial.call, output_count));

    for (int i = 0; i < work.size_count; i++)
        run_size(&trial, work.counts[i]);

    free(trial.in);
    free(trial.out);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
