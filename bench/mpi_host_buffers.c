/* The buffers of mpi_times in the host's ordinary memory. */
#include "bench/mpi_buffers.h"

enum { ALIGNMENT = 4096 };

struct buffers {
    const struct work *work;
    struct call call;
    struct rotation in, out;
};

const int buffers_options = TAKES_BETWEEN;

static _Noreturn void fail(int rank, const char *reason)
{
    fprintf(stderr, "mpi_times: rank %d: %s\n", rank, reason);
    exit(EXIT_FAILURE);
}

static void *allocate(int rank, size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, bytes))
        fail(rank, "out of memory");
    return memory;
}

static struct rotation open_one(const struct work *work, struct call call,
                                size_t (*count_of)(struct call))
{
    size_t bytes = buffer_bytes(work, call, count_of);
    struct rotation rotation = {.base = allocate(call.rank, bytes), .room = bytes};
    if (work->rotate)
        memset(rotation.base, FILLER, bytes);
    return rotation;
}

void buffers_start(void)
{
}

struct buffers *buffers_open(const struct work *work, int rank, int ranks)
{
    struct call call = {.rank = rank, .ranks = ranks};
    struct buffers *buffers = allocate(rank, sizeof *buffers);
    *buffers = (struct buffers){work, call, open_one(work, call, input_count),
                                open_one(work, call, output_count)};
    return buffers;
}

void buffers_close(struct buffers *buffers)
{
    free(buffers->in.base);
    free(buffers->out.base);
    free(buffers);
}

static void move_on(struct buffers *buffers, float **in, float **out)
{
    bool rotates = buffers->work->rotate;
    *in = rotate(&buffers->in, rotates ? input_count(buffers->call) : 0);
    *out = rotate(&buffers->out, rotates ? output_count(buffers->call) : 0);
}

void buffers_fill(struct buffers *buffers, struct call call, float **in, float **out)
{
    buffers->call = call;
    move_on(buffers, in, out);
    for (size_t i = 0, count = input_count(call); i < count; i++)
        (*in)[i] = input_value(call.rank, call.count, i);
    memset(*out, POISON, output_count(call) * sizeof(float));
}

void buffers_between_calls(struct buffers *buffers, float **in, float **out)
{
    if (buffers->work->rotate)
        move_on(buffers, in, out);
    if (buffers->work->rewrite)
        memset(*in, FILLER, input_count(buffers->call) * sizeof(float));
}

void buffers_check(struct buffers *buffers)
{
    struct call call = buffers->call;
    const float *out = (const float *)(buffers->out.base + buffers->out.offset);
    for (size_t i = 0, count = output_count(call); i < count; i++)
        if (out[i] != expected_value(call, i))
            fail(call.rank, "the result is wrong");
}
