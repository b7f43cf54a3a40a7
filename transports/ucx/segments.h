/* UCX makes its System V segments with mode 0660, and has no setting for that. */
#ifndef RONDO_TRANSPORTS_UCX_SEGMENTS_H
#define RONDO_TRANSPORTS_UCX_SEGMENTS_H

/* Closes those of this process to the user's group. */
void ucx_segments_make_private(void);

/* The same, for the price of one system call if the machine's segments are as at the last call. */
void ucx_segments_keep_private(void);

#endif
