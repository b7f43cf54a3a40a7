/* mpi_times OPERATIONS SIZES [--rotate SIZE] [--rewrite]: times and checks operations of any MPI,
 * on host memory. Linked as mpi_gpu_times it uses a GPU's memory, and also takes --kernel. MPI's
 * default error handler ends the job if one of its calls fails. */
#include "bench/mpi_buffers.h"

#include <mpi.h>

enum { TAG = 0 };

struct trial {
    const struct work *work;
    struct call call;
    struct buffers *buffers;
    float *in, *out;
};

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
        MPI_Bcast(rank == ROOT ? in : out, count, MPI_FLOAT, ROOT, MPI_COMM_WORLD);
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

static double run_batch(void *context, int calls)
{
    struct trial *trial = context;
    bool works_between = spoils_input(trial->work) || trial->work->kernel;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = clock_microseconds();
    for (int i = 0; i < calls; i++) {
        if (works_between)
            buffers_between_calls(trial->buffers, &trial->in, &trial->out);
        call_once(trial);
    }
    double mine = (clock_microseconds() - start) / calls, slowest;
    MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static void run_size(struct trial *trial)
{
    struct call call = trial->call;
    size_t count = call.count;
    buffers_fill(trial->buffers, call, &trial->in, &trial->out);

    int window = call.operation == BANDWIDTH ? window_for(count) : 1;
    int transfers = call.operation == PING_PONG ? 2 : window;
    double microseconds = median_time(run_batch, trial, MAX_CALLS / window) / transfers;

    if (spoils_input(trial->work)) {
        buffers_fill(trial->buffers, call, &trial->in, &trial->out);
        call_once(trial);
    }
    /* MPI's broadcast has one buffer, which on the root is the input. */
    if (call.operation != BROADCAST || call.rank != ROOT)
        buffers_check(trial->buffers);
    /* bench/compare takes a printed time to mean that every rank's result was right. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (call.rank == 0)
        print_time(count, microseconds);
}

static void run_operation(struct trial *trial, enum operation operation)
{
    if ((operation == PING_PONG || operation == BANDWIDTH) && trial->call.ranks < 2) {
        fprintf(stderr, "mpi_times: %s needs 2 ranks\n", operation_names[operation]);
        MPI_Abort(MPI_COMM_WORLD, EXIT_USAGE);
    }
    if (trial->call.rank == 0)
        print_heading(operation_names[operation]);
    trial->call.operation = operation;
    for (int i = 0; i < sizes_of(trial->work, operation); i++) {
        trial->call.count = count_at(trial->work, operation, i);
        run_size(trial);
    }
}

int main(int argc, char **argv)
{
    struct work work;
    if (!take_options(&work, argc, argv, 3, buffers_options) ||
        !parse_work(&work, argv[1], argv[2])) {
        fprintf(stderr, "Usage: %s OPERATIONS SIZES [OPTION]...\n", argv[0]);
        return EXIT_USAGE;
    }

    struct trial trial = {.work = &work};
    buffers_start();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &trial.call.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trial.call.ranks);
    trial.buffers = buffers_open(&work, trial.call.rank, trial.call.ranks);

    for (int i = 0; i < work.operation_count; i++)
        run_operation(&trial, work.operations[i]);

    buffers_close(trial.buffers);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
