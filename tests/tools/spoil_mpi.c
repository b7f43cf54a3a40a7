/* Linked into a copy of bench/mpi_times, this spoils the last element of rank 1's all-gather. */
#include <mpi.h>

int MPI_Allgather(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm)
{
    int rank, ranks;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    int status = PMPI_Allgather(in, in_count, in_type, out, out_count, out_type, comm);
    if (rank == 1)
        ((float *)out)[out_count * ranks - 1]++;
    return status;
}
