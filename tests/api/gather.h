/* One rank's part in an all-gather on host memory, from its buffers to its verdict. */
#ifndef RONDO_TESTS_API_GATHER_H
#define RONDO_TESTS_API_GATHER_H

#include "tests/support/guarded.h"
#include "tests/support/ranks.h"

struct gather {
    /* The test sets these. The ranks agree on the first three, and zeros give bytes. */
    size_t count;
    rondo_type type;
    unsigned seed;
    bool in_place;
    size_t in_offset, out_offset; /* elements past a cache line */

    int rank, size;
    struct guarded in, out;
};

/* Makes and fills the buffers, and calls. */
rondo_status gather_start(struct gather *gather, rondo_comm *comm, rondo_when when);

/* Both check the guards and free the buffers. The first also checks every byte of data. */
void gather_finish(struct gather *gather);
void gather_discard(struct gather *gather);

/* A whole call, now, whose result is checked if it gives RONDO_OK. */
rondo_status gather_bytes(rondo_comm *comm, size_t bytes, unsigned seed);

#endif
