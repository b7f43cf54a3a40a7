/* Times and checks an operation on one rank. bench/method.h times the peers in the same way.
 *
 * A CUDA call may block while another rank's kernel waits for this one. So a barrier stands between
 * any rank's work on its buffers and any rank's next operation. */
#include "tools/bench/rank.h"

#include "tools/bench/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WARM_UP_CALLS = 2,
    PROBE_CALLS = 3,
    BATCHES = 7,
    BATCH_MICROSECONDS = 20000,
    MIN_CALLS = 2,
    MAX_CALLS = 100000,
    MAX_STREAM_CALLS = 200 /* well within what a stream queues without blocking the host */
};

struct rank {
    const struct options *options;
    const struct memory *memory;
    struct buffers buffers;
    struct trial trial;
    int *ring_order;
    double *values; /* one from each rank */
    char *expected; /* STAGING_BYTES */
};

bool library_ok(rondo_status status)
{
    if (status)
        fprintf(stderr, "rondo-bench: %s: %s\n", rondo_status_name(status), rondo_last_error());
    return !status;
}

static double clock_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Replaces the value with the largest of all the ranks'. */
static bool take_maximum(struct rank *self, double *value)
{
    if (!library_ok(
            rondo_all_gather(value, self->values, 1, RONDO_FLOAT64, self->trial.comm, rondo_now())))
        return false;
    for (int rank = 0; rank < self->trial.ranks; rank++)
        if (self->values[rank] > *value)
            *value = self->values[rank];
    return true;
}

static bool barrier(struct rank *self)
{
    double nothing = 0;
    return take_maximum(self, &nothing);
}

static rondo_status call_once(struct rank *self)
{
    const struct operation *operation = self->options->operation;
    if (self->options->mode == MODE_NOW)
        return operation->call(&self->trial, rondo_now());
    if (self->options->mode == MODE_STREAM)
        return operation->call(&self->trial, rondo_on(self->buffers.stream));
    rondo_request *request;
    rondo_status status = operation->call(&self->trial, rondo_async(&request));
    return status ? status : rondo_wait(&request);
}

/* Makes calls back to back, and gives the slowest rank's time for one. */
static bool run_batch(struct rank *self, int calls, double *microseconds)
{
    if (!barrier(self))
        return false;
    double start = clock_microseconds();
    for (int i = 0; i < calls; i++)
        if (!library_ok(call_once(self)))
            return false;
    if (self->options->mode == MODE_STREAM && !self->memory->drain(&self->buffers))
        return false;
    *microseconds = (clock_microseconds() - start) / calls;
    return library_ok(rondo_comm_status(self->trial.comm)) && take_maximum(self, microseconds);
}

static int calls_in_batch(enum mode mode, double microseconds)
{
    int most = mode == MODE_STREAM ? MAX_STREAM_CALLS : MAX_CALLS;
    if (microseconds * most < BATCH_MICROSECONDS)
        return most;
    int calls = (int)(BATCH_MICROSECONDS / microseconds);
    return calls < MIN_CALLS ? MIN_CALLS : calls;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool measure(struct rank *self, double *median)
{
    double probe, times[BATCHES];
    if (!run_batch(self, WARM_UP_CALLS, &probe) || !run_batch(self, PROBE_CALLS, &probe))
        return false;
    int calls = calls_in_batch(self->options->mode, probe);
    for (int i = 0; i < BATCHES; i++)
        if (!run_batch(self, calls, &times[i]))
            return false;
    qsort(times, BATCHES, sizeof *times, ascending);
    *median = times[BATCHES / 2];
    return true;
}

/* Steps through a buffer in pieces that fit the staging buffer, starting from a zeroed piece. */
static bool next_piece(const struct trial *trial, enum shape shape, struct piece *piece)
{
    piece->offset += piece->bytes;
    if (piece->offset == trial->block_bytes)
        *piece = (struct piece){.block = piece->block + 1};
    size_t left = trial->block_bytes - piece->offset;
    piece->bytes = left < STAGING_BYTES ? left : STAGING_BYTES;
    return left && piece->block < shape_blocks(shape, trial->ranks);
}

static size_t piece_start(const struct trial *trial, struct piece piece)
{
    return piece.block * trial->block_bytes + piece.offset;
}

/* Poisons the output, and then writes new data to the input, which may be a part of it. */
static bool fill_buffers(struct rank *self)
{
    const struct operation *operation = self->options->operation;
    struct trial *trial = &self->trial;
    size_t out_bytes = trial->block_bytes * shape_blocks(operation->out, trial->ranks);
    if (out_bytes && !self->memory->set(&self->buffers, trial->out, POISON, out_bytes))
        return false;

    trial->seed++;
    for (struct piece piece = {0}; next_piece(trial, operation->in, &piece);) {
        trial_input(trial, trial->rank, piece, self->buffers.staging);
        if (!self->memory->copy(&self->buffers, trial->in + piece_start(trial, piece),
                                self->buffers.staging, piece.bytes))
            return false;
    }
    return true;
}

static void print_difference(const struct rank *self, struct piece piece)
{
    const unsigned char *got = (unsigned char *)self->buffers.staging;
    const unsigned char *expected = (unsigned char *)self->expected;
    size_t at = 0;
    while (got[at] == expected[at])
        at++;
    fprintf(stderr,
            "rondo-bench: rank %d, size %zu: byte %zu of block %d is 0x%02x, not 0x%02x%s\n",
            self->trial.rank, self->trial.block_bytes, piece.offset + at, piece.block, got[at],
            expected[at], got[at] == POISON ? "; it was never written" : "");
}

static bool compare_output(struct rank *self, bool *right)
{
    const struct operation *operation = self->options->operation;
    const struct trial *trial = &self->trial;
    *right = true;
    for (struct piece piece = {0}; *right && next_piece(trial, operation->out, &piece);) {
        if (!self->memory->copy(&self->buffers, self->buffers.staging,
                                trial->out + piece_start(trial, piece), piece.bytes))
            return false;
        operation->expect(trial, piece, self->expected);
        *right = memcmp(self->buffers.staging, self->expected, piece.bytes) == 0;
        if (!*right)
            print_difference(self, piece);
    }
    return true;
}

/* One call on new data, so that nothing which earlier calls left behind can pass for its result. */
static bool check(struct rank *self, bool *right)
{
    double microseconds;
    if (!fill_buffers(self) || !run_batch(self, 1, &microseconds) || !compare_output(self, right))
        return false;
    double wrong = !*right;
    if (!take_maximum(self, &wrong))
        return false;
    *right = wrong == 0;
    return true;
}

static void choose_size(struct rank *self, size_t bytes)
{
    const struct operation *operation = self->options->operation;
    struct trial *trial = &self->trial;
    trial->block_bytes = bytes;
    trial->count = bytes / rondo_type_size(trial->type);
    trial->in = self->options->in_place ? self->buffers.out : self->buffers.in;
    trial->out = self->buffers.out;
    if (self->options->in_place && operation->in != operation->out)
        *(operation->in == ONE_BLOCK ? &trial->in : &trial->out) += trial->rank * bytes;
}

static bool run_sizes(struct rank *self, bool *all_right)
{
    const struct options *options = self->options;
    for (int i = 0; i < options->size_count; i++) {
        struct result result;
        choose_size(self, options->sizes[i]);
        if (!fill_buffers(self) || !measure(self, &result.microseconds) ||
            !check(self, &result.right))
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
    return finished && barrier(self);
}

/* The buffers are made once, for the largest size. */
static bool open_buffers(struct rank *self)
{
    const struct options *options = self->options;
    int ranks = self->trial.ranks;
    size_t block = 1;
    for (int i = 0; i < options->size_count; i++)
        if (options->sizes[i] > block)
            block = options->sizes[i];
    if (options->in_place)
        return self->memory->open(&self->buffers, 0,
                                  operation_bytes(options->operation, ranks, block));
    return self->memory->open(&self->buffers, block * shape_blocks(options->operation->in, ranks),
                              block * shape_blocks(options->operation->out, ranks));
}

static bool open_rank(struct rank *self)
{
    self->ring_order = calloc(self->trial.ranks, sizeof *self->ring_order);
    self->values = calloc(self->trial.ranks, sizeof *self->values);
    self->expected = malloc(STAGING_BYTES);
    if (self->ring_order && self->values && self->expected)
        return open_buffers(self);
    fputs("rondo-bench: out of memory\n", stderr);
    return false;
}

static void close_rank(struct rank *self)
{
    self->memory->close(&self->buffers);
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
                  .type = options->type},
    };
    bool all_right = true;
    bool finished = open_rank(&self) && run_and_report(&self, &all_right);
    if (!finished)
        rondo_comm_abort(comm, "rondo-bench cannot go on");
    close_rank(&self);
    return finished && all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
