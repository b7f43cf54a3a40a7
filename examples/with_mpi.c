/* Rondo beside the site's MPI: MPI starts the job and hands the id round, Rondo does the
 * collectives, and MPI checks them.
 *
 *     mpicc with_mpi.c $(pkg-config --cflags --libs rondo) -o with_mpi
 *     mpirun -n 4 ./with_mpi
 */
#include <mpi.h>
#include <rondo.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 10000 };

static void check(rondo_status status)
{
    if (status != RONDO_OK) {
        fprintf(stderr, "%s\n", rondo_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* A Rondo communicator with the same ranks as an MPI one. */
static rondo_comm *mirror(MPI_Comm ranks)
{
    int rank, size;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    rondo_id id;
    if (rank == 0)
        check(rondo_id_create(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, ranks);
    rondo_comm *comm;
    check(rondo_comm_join(&id, rank, size, RONDO_HOST, &comm, rondo_now()));
    return comm;
}

/* Integers, since two libraries may round a sum of floats differently. */
static int sums_agree(rondo_comm *comm, MPI_Comm ranks, int seed)
{
    static int64_t values[COUNT], by_rondo[COUNT], by_mpi[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (int64_t)(seed + 1) * i;
    check(rondo_all_reduce(values, by_rondo, COUNT, RONDO_INT64, RONDO_SUM, comm, rondo_now()));
    MPI_Allreduce(values, by_mpi, COUNT, MPI_INT64_T, MPI_SUM, ranks);
    return memcmp(by_rondo, by_mpi, sizeof by_mpi) == 0;
}

int main(int argc, char **argv)
{
    /* Rondo's threads make no MPI calls. */
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    rondo_comm *world = mirror(MPI_COMM_WORLD), *half;
    int rank = rondo_rank(world);

    MPI_Comm mpi_half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &mpi_half);
    check(rondo_comm_split(world, rank % 2, rank, &half, rondo_now()));

    int agree = sums_agree(world, MPI_COMM_WORLD, rank);
    agree &= sums_agree(half, mpi_half, rank);
    MPI_Allreduce(MPI_IN_PLACE, &agree, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks: Rondo and MPI %s\n", rondo_size(world), agree ? "agree" : "differ");

    check(rondo_comm_free(&half));
    check(rondo_comm_free(&world));
    MPI_Comm_free(&mpi_half);
    MPI_Finalize();
    return !agree;
}
