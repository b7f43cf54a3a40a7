/* Makes the call of a run, in the trial's mode. */
#include "tests/support/run.h"

enum { SHIFT_TAG = 7 };

rondo_when when_of(struct run *run, int request)
{
    switch (run->trial.mode) {
    case ASYNC:
        return rondo_async(&run->requests[request]);
    case PERSISTENT:
        return rondo_persistent(&run->requests[request]);
    case ON_STREAM:
        return rondo_on(run->memory->stream);
    case ON_RING:
        return rondo_on_ring();
    default:
        return rondo_now();
    }
}

static const size_t *counts_of(const struct run *run, const struct side *side)
{
    return side->blocks || !run->trial.nulls ? side->counts : NULL;
}

static const size_t *offsets_of(const struct run *run, const struct side *side)
{
    return run->trial.scattered && counts_of(run, side) ? side->offsets : NULL;
}

static rondo_status call_uneven(struct run *run, rondo_when when)
{
    const struct side *in = &run->sides[FOR_INPUT], *out = &run->sides[FOR_OUTPUT];
    const size_t *in_counts = counts_of(run, in), *in_offsets = offsets_of(run, in);
    const size_t *out_counts = counts_of(run, out), *out_offsets = offsets_of(run, out);
    switch (run->trial.operation) {
    case ALL_GATHER_V:
        return rondo_all_gather_v(in->data, out->data, out_counts, out_offsets, run->type,
                                  run->comm, when);
    case GATHER_V:
        return rondo_gather_v(in->data, in->extent, out->data, out_counts, out_offsets, run->type,
                              run->trial.root, run->comm, when);
    case SCATTER_V:
        return rondo_scatter_v(in->data, in_counts, in_offsets, out->data, out->extent, run->type,
                               run->trial.root, run->comm, when);
    case ALL_TO_ALL_V:
        return rondo_all_to_all_v(in->data, in_counts, in_offsets, out->data, out_counts,
                                  out_offsets, run->type, run->comm, when);
    default:
        return rondo_reduce_scatter_v(in->data, out->data, in_counts, in_offsets, run->type,
                                      run->op, run->comm, when);
    }
}

static rondo_status call_shift(struct run *run)
{
    const struct trial *trial = &run->trial;
    int to = (run->rank + trial->root) % run->size;
    int from = (run->rank + run->size - trial->root) % run->size;
    EXPECT_OK(rondo_group_begin());
    EXPECT_OK(rondo_send(run->sides[FOR_INPUT].data, trial->count, run->type, to, SHIFT_TAG,
                         run->comm, when_of(run, 0)));
    EXPECT_OK(rondo_recv(run->sides[FOR_OUTPUT].data, trial->count, run->type, from, SHIFT_TAG,
                         NULL, run->comm, when_of(run, 1)));
    return rondo_group_end();
}

static rondo_status call_operation(struct run *run)
{
    const void *in = run->sides[FOR_INPUT].data;
    void *out = run->sides[FOR_OUTPUT].data;
    size_t count = run->trial.count;
    int root = run->trial.root;
    rondo_when when = when_of(run, 0);
    switch (run->trial.operation) {
    case ALL_GATHER:
        return rondo_all_gather(in, out, count, run->type, run->comm, when);
    case ALL_TO_ALL:
        return rondo_all_to_all(in, out, count, run->type, run->comm, when);
    case GATHER:
        return rondo_gather(in, out, count, run->type, root, run->comm, when);
    case SCATTER:
        return rondo_scatter(in, out, count, run->type, root, run->comm, when);
    case BROADCAST:
        return rondo_broadcast(in, out, count, run->type, root, run->comm, when);
    case REDUCE:
        return rondo_reduce(in, out, count, run->type, run->op, root, run->comm, when);
    case ALL_REDUCE:
        return rondo_all_reduce(in, out, count, run->type, run->op, run->comm, when);
    case REDUCE_SCATTER:
        return rondo_reduce_scatter(in, out, count, run->type, run->op, run->comm, when);
    case SCAN:
        return rondo_scan(in, out, count, run->type, run->op, run->comm, when);
    case EXCLUSIVE_SCAN:
        return rondo_exclusive_scan(in, out, count, run->type, run->op, run->comm, when);
    case BARRIER:
        return rondo_barrier(run->comm, when);
    case SHIFT:
        return call_shift(run);
    default:
        return call_uneven(run, when);
    }
}

rondo_status run_call(struct run *run)
{
    if (run->trial.mode != GROUPED)
        return call_operation(run);
    EXPECT_OK(rondo_group_begin());
    EXPECT_OK(call_operation(run));
    return rondo_group_end();
}

void run_start(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->requests); i++)
        if (run->requests[i])
            EXPECT_OK(rondo_start(run->requests[i]));
}

void run_wait(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->requests); i++)
        EXPECT_OK(rondo_wait(&run->requests[i]));
    if (run->trial.mode >= ON_STREAM)
        EXPECT_OK(rondo_comm_sync(run->comm));
}

void run_execute(struct run *run)
{
    if (!run->requests[0])
        EXPECT_OK(run_call(run));
    if (run->trial.mode == PERSISTENT)
        run_start(run);
    run_wait(run);
}

void run_trial(const struct trial *trial, rondo_comm *comm, const struct memory *memory)
{
    struct run run;
    run_open(&run, trial, comm, memory);
    run_execute(&run);
    run_check(&run);
    if (trial->mode == PERSISTENT) {
        run_refill(&run);
        run_execute(&run);
        run_check(&run);
    }
    run_close(&run);
}

void run_described(const struct trial *trial, rondo_comm *comm, const struct memory *memory)
{
    char text[TRIAL_TEXT_BYTES];
    expect_context("%s", trial_describe(trial, text));
    run_trial(trial, comm, memory);
}
