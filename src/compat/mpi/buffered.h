/* The buffers that programs attach for MPI_Bsend. */
#ifndef RONDO_COMPAT_MPI_BUFFERED_H
#define RONDO_COMPAT_MPI_BUFFERED_H

struct send_buffer;

/* Detaches it, if there is one, and lets its sends go on. */
void send_buffer_abandon(struct send_buffer **place);

#endif
