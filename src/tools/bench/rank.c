/* Opens one rank's buffers, and takes it through the sizes. */
#include "tools/bench/rank.h"

#include "tools/bench/check.h"
#include "tools/bench/modes.h"
#include "tools/bench/report.h"

#include <stdio.h>
#include <stdlib.h>

static void choose_size(struct rank *self, size_t bytes)
{
    const struct operation *operation = self->options->operation;
    struct trial *trial = &self->trial;
    trial_set_size(trial, operation->counts, bytes);
    trial->in = self->options->in_place ? self->buffers.out : self->buffers.in;
    trial->out = self->buffers.out;
    if (self->options->in_place && operation->in.shape != operation->out.shape)
        *(operation->in.shape == ONE_BLOCK ? &trial->in : &trial->out) +=
            trial_block_start(trial, BLOCK_FOR_EACH_RANK, trial->rank);
}

static bool run_sizes(struct rank *self, bool *all_right)
{
    const struct options *options = self->options;
    for (int i = 0; i < options->size_count; i++) {
        struct result result;
        choose_size(self, options->sizes[i]);
        if (!fill_buffers(self) || !meet(self) || !mode_prepare(self) ||
            !measure(self, &result.times) || !check(self, &result.right) || !mode_release(self))
            return false;
        if (self->trial.rank == 0)
            report_size(options, self->trial.ranks, i, result);
        *all_right &= result.right;
    }
    return true;
}

static bool run_and_report(struct rank *self, bool *all_right)
{
    if (!library_ok(rondo_ring_order(self->trial.comm, self->ring_order)))
        return false;
    if (self->trial.rank == 0)
        report_begin(self->options, self->trial.ranks, self->ring_order);
    bool finished = run_sizes(self, all_right);
    if (self->trial.rank == 0)
        report_end(self->options);
    /* A launcher ends the job when one rank exits with an error, so let rank 0 print first. */
    return finished && meet(self);
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* The buffers are made once, to fit every size. */
static bool open_buffers(struct rank *self)
{
    const struct options *options = self->options;
    const struct operation *operation = options->operation;
    size_t in_bytes = 1, out_bytes = 1;
    for (int i = 0; i < options->size_count; i++) {
        trial_set_size(&self->trial, operation->counts, options->sizes[i]);
        in_bytes = larger(in_bytes, trial_buffer_bytes(&self->trial, operation->in.shape));
        out_bytes = larger(out_bytes, trial_buffer_bytes(&self->trial, operation->out.shape));
    }
    if (options->in_place)
        return self->memory->open(&self->buffers, 0, larger(in_bytes, out_bytes));
    return self->memory->open(&self->buffers, in_bytes, out_bytes);
}

/* They come after the buffers, which give the thread its device. */
static bool open_gate_and_timer(struct rank *self)
{
    return self->options->mode != MODE_STREAM || (library_ok(rondo_gate_create(&self->gate)) &&
                                                  library_ok(rondo_timer_create(&self->timer)));
}

static bool open_rank(struct rank *self)
{
    struct trial *trial = &self->trial;
    trial->counts = calloc(trial->ranks, sizeof *trial->counts);
    trial->offsets = calloc(trial->ranks, sizeof *trial->offsets);
    self->ring_order = calloc(trial->ranks, sizeof *self->ring_order);
    self->values = calloc(trial->ranks, sizeof *self->values);
    self->expected = malloc(STAGING_BYTES);
    if (trial->counts && trial->offsets && self->ring_order && self->values && self->expected)
        return open_buffers(self) && open_gate_and_timer(self);
    fputs("rondo-bench: out of memory\n", stderr);
    return false;
}

static void close_rank(struct rank *self)
{
    mode_release(self);
    rondo_gate_free(&self->gate);
    rondo_timer_free(&self->timer);
    rondo_graph_free(&self->graph);
    self->memory->close(&self->buffers);
    free(self->trial.counts);
    free(self->trial.offsets);
    free(self->ring_order);
    free(self->values);
    free(self->expected);
}

int rank_run(const struct options *options, const struct memory *memory, rondo_comm *comm)
{
    struct rank self = {
        .options = options,
        .memory = memory,
        .buffers = {.device = rondo_comm_device(comm)},
        .trial = {.comm = comm,
                  .rank = rondo_rank(comm),
                  .ranks = rondo_size(comm),
                  .root = options->root,
                  .type = options->type,
                  .op = options->op},
    };
    bool all_right = true;
    bool finished = open_rank(&self) && run_and_report(&self, &all_right);
    if (!finished)
        rondo_comm_abort(comm, "rondo-bench cannot go on");
    close_rank(&self);
    return finished && all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
