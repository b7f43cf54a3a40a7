/* mpi_times OPERATION SIZES: times and checks a collective of any MPI, on host memory. MPI's
 * default error handler ends the job if one of its calls fails. */
#include "bench/method.h"

#include <mpi.h>

enum { ALIGNMENT = 4096 };

struct trial {
    enum operation operation;
    int rank, ranks;
    float *in, *out;
    int count;
};

static _Noreturn void fail(const struct trial *trial, const char *reason)
{
    fprintf(stderr, "mpi_times: rank %d: %s\n", trial->rank, reason);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static float *allocate(const struct trial *trial, size_t count)
{
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, count * sizeof(float)))
        fail(trial, "out of memory");
    return memory;
}

static void call_once(const struct trial *trial)
{
    if (trial->operation == ALL_GATHER)
        MPI_Allgather(trial->in, trial->count, MPI_FLOAT, trial->out, trial->count, MPI_FLOAT,
                      MPI_COMM_WORLD);
    else
        MPI_Allreduce(trial->in, trial->out, trial->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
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

static void run_size(struct trial *trial, size_t count)
{
    size_t out_count = output_count(trial->operation, trial->ranks, count);
    trial->count = (int)count;
    for (size_t i = 0; i < count; i++)
        trial->in[i] = input_value(trial->rank, count, i);
    memset(trial->out, POISON, out_count * sizeof(float));

    double microseconds = median_time(run_batch, trial, MAX_CALLS);

    for (size_t i = 0; i < out_count; i++)
        if (trial->out[i] != expected_value(trial->operation, trial->ranks, count, i))
            fail(trial, "the result is wrong");
    if (trial->rank == 0)
        print_time(count, microseconds);
}

int main(int argc, char **argv)
{
    struct work work;
    if (argc != 3 || !parse_work(&work, argv[1], argv[2])) {
        fputs("Usage: mpi_times OPERATION SIZES\n", stderr);
        return EXIT_USAGE;
    }

    struct trial trial = {.operation = work.operation};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &trial.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trial.ranks);
    trial.in = allocate(&trial, work.largest_count);
    trial.out = allocate(&trial, output_count(work.operation, trial.ranks, work.largest_count));

    for (int i = 0; i < work.size_count; i++)
        run_size(&trial, work.counts[i]);

    free(trial.in);
    free(trial.out);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
