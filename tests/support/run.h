/* One rank's run of a trial: its buffers with their guards, the call, and the check. */
#ifndef RONDO_TESTS_SUPPORT_RUN_H
#define RONDO_TESTS_SUPPORT_RUN_H

#include "tests/support/trial.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The input or the output, in elements. */
struct side {
    int blocks; /* 0 if this rank does not use it */
    size_t counts[MOST_RANKS], offsets[MOST_RANKS], extent;
    enum purpose buffer; /* which holds it, which is the other's when it is in place */
    size_t start;        /* bytes into that */
    unsigned char *data; /* what the call is given */
};

struct test_buffer {
    unsigned char *base;  /* in the kind of memory under test */
    unsigned char *image; /* on the host: what all of it should hold */
    size_t bytes;
};

/* It must stay where it is while it is open. */
struct run {
    struct trial trial;
    rondo_comm *comm;
    int rank, size;
    const struct memory *memory;
    struct side sides[2];
    struct test_buffer buffers[2];
    size_t element_bytes;
    rondo_type type;
    rondo_op op;
    unsigned char *scalar;
    unsigned round;
    rondo_request *requests[2]; /* the second is for a shift's receive */
};

/* Opening gives the communicator the trial's settings, and fills the buffers. */
void run_open(struct run *run, const struct trial *trial, rondo_comm *comm,
              const struct memory *memory);
void run_close(struct run *run);

/* Gives the input new data, and the output the guards' value. */
void run_refill(struct run *run);

/* The call alone. A persistent one must then be started. */
rondo_status run_call(struct run *run);
void run_start(struct run *run);
void run_wait(struct run *run);

/* All three of those, as far as the mode has them. */
void run_execute(struct run *run);

/* These look at each byte of both buffers. The first fails the test at one that is wrong. */
void run_check(struct run *run);
bool run_is_right(struct run *run);

/* For after a failure: the output may hold anything, but nothing else may have changed. */
void run_check_guards(struct run *run);

/* Opens, executes, checks and closes. A persistent call runs twice. */
void run_trial(const struct trial *trial, rondo_comm *comm, const struct memory *memory);

/* The same, with the trial as the context of any failure. */
void run_described(const struct trial *trial, rondo_comm *comm, const struct memory *memory);

#ifdef __cplusplus
}
#endif

/* The trial's mode, with that one of the run's requests if the mode takes one. */
rondo_when when_of(struct run *run, int request);

#endif
