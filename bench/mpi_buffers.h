/* A rank's buffers in mpi_times, which is linked with those of the host or with those of a GPU.
 * Each function is done on return. One that fails says why and exits, which ends the job. */
#ifndef RONDO_BENCH_MPI_BUFFERS_H
#define RONDO_BENCH_MPI_BUFFERS_H

#include "bench/data.h"

#ifdef __cplusplus
extern "C" {
#endif

struct buffers;

/* For take_options. */
extern const int buffers_options;

/* It comes before MPI_Init, which looks for a current GPU. */
void buffers_start(void);

struct buffers *buffers_open(const struct work *work, int rank, int ranks);
void buffers_close(struct buffers *buffers);

/* Each gives the places for the next call. The first writes its input and poisons its output. */
void buffers_fill(struct buffers *buffers, struct call call, float **in, float **out);
void buffers_between_calls(struct buffers *buffers, float **in, float **out);

void buffers_check(struct buffers *buffers);

#ifdef __cplusplus
}
#endif

#endif
