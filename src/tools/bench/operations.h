/* The operations that rondo-bench knows: their buffers, their right results, their bandwidths. */
#ifndef RONDO_BENCH_OPERATIONS_H
#define RONDO_BENCH_OPERATIONS_H

#include <rondo.h>

#include <stdint.h>

/* No input holds this byte, so an output that still does was not written. */
enum { POISON = 0xff };

/* One rank's call at one size. */
struct trial {
    rondo_comm *comm;
    int rank, ranks;
    char *in, *out;
    rondo_type type;
    size_t count, block_bytes;
    uint64_t seed; /* chooses the data; the same on all ranks */
};

/* Bytes of one block of a buffer. The offset is a multiple of 8. */
struct piece {
    int block;
    size_t offset, bytes;
};

enum shape { ONE_BLOCK, BLOCK_FOR_EACH_RANK };

struct operation {
    const char *name;
    enum shape in, out;
    rondo_status (*call)(const struct trial *trial, rondo_when when);
    /* Writes what a piece of this rank's output must hold. */
    void (*expect)(const struct trial *trial, struct piece piece, void *to);
    /* Bus bandwidth over algorithm bandwidth, as in doc/PERFORMANCE.md of nccl-tests. */
    double (*bus_factor)(int ranks);
};

extern const struct operation operations[];

/* NULL past the last. */
const char *operation_name(int index);

/* The bytes in the larger of its two buffers, which is also what algorithm bandwidth counts. */
size_t operation_bytes(const struct operation *operation, int ranks, size_t block_bytes);

int shape_blocks(enum shape shape, int ranks);

/* Writes a piece of any rank's input. */
void trial_input(const struct trial *trial, int rank, struct piece piece, void *to);

#endif
