/* Compares conversions in any memory with the host's. */
#include "tests/tensor/cases.h"
#include "tests/tensor/values.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 0xa5, MARGIN = 64, REPEATS = 3, ROOM = REPEATS * SAMPLES * 8 + 2 * MARGIN };

struct trial {
    rondo_type from, to;
    size_t count, in_offset, out_offset; /* in elements */
    bool on_stream, in_place;
};

struct bench {
    const struct place *place;
    enum memory_kind in_kind, out_kind;
    unsigned char *samples, *wanted, *got; /* on the host, with ROOM */
};

static struct bench bench_open(const struct place *place)
{
    unsigned char *room = malloc(3 * (size_t)ROOM);
    EXPECT(room);
    return (struct bench){place, DEVICE_MEMORY, DEVICE_MEMORY, room, room + ROOM, room + 2 * ROOM};
}

static void bench_fill(const struct bench *bench, rondo_type type)
{
    unsigned char *samples = samples_of(type);
    size_t bytes = SAMPLES * formats[type].bytes;
    for (size_t i = 0; i < REPEATS; i++)
        memcpy(bench->samples + i * bytes, samples + i * 8, bytes - i * 8);
    for (size_t i = 1; i < REPEATS; i++)
        memset(bench->samples + (i + 1) * bytes - i * 8, 0, i * 8);
    free(samples);
}

static void run(const struct bench *bench, struct trial trial)
{
    const struct memory *memory = bench->place->memory;
    size_t in_size = formats[trial.from].bytes, out_size = formats[trial.to].bytes;
    size_t start = MARGIN + trial.out_offset * out_size, end = start + trial.count * out_size;
    expect_context("%zu x %s at +%zu in %s memory to %s at +%zu in %s memory, %s%s", trial.count,
                   formats[trial.from].name, trial.in_offset, memory_names[bench->in_kind],
                   formats[trial.to].name, trial.out_offset, memory_names[bench->out_kind],
                   trial.on_stream ? "in a stream" : "now", trial.in_place ? ", in place" : "");
    unsigned char *in = memory->take(memory, bench->in_kind, FOR_INPUT, ROOM);
    unsigned char *out = memory->take(memory, bench->out_kind, FOR_OUTPUT, ROOM);
    unsigned char *source = trial.in_place ? out + start : in + trial.in_offset * in_size;
    memset(bench->got, GUARD, end + MARGIN);
    memory->copy(memory, out, bench->got, end + MARGIN);
    memory->copy(memory, source, bench->samples, trial.count * in_size);

    EXPECT_OK(rondo_convert(source, trial.from, out + start, trial.to, trial.count,
                            trial.on_stream ? rondo_on(memory->stream) : rondo_now()));
    if (trial.on_stream)
        bench->place->wait(memory->stream);
    memory->copy(memory, bench->got, out, end + MARGIN);
    EXPECT_OK(rondo_convert(bench->samples, trial.from, bench->wanted, trial.to, trial.count,
                            rondo_now()));
    expect_same(trial.from, bench->samples, trial.to, bench->got + start, bench->wanted,
                trial.count);
    for (size_t i = 1; i <= MARGIN; i++)
        EXPECT(bench->got[start - i] == GUARD && bench->got[end + i - 1] == GUARD);
    memory->give_back(in);
    memory->give_back(out);
}

void convert_every_pair(const struct place *place)
{
    struct bench bench = bench_open(place);
    for (rondo_type from = FIRST_REAL; from <= LAST_REAL; from++) {
        bench_fill(&bench, from);
        for (rondo_type to = FIRST_REAL; to <= LAST_REAL; to++) {
            run(&bench, (struct trial){from, to, SAMPLES + 1001, 0, 0, true, false});
            run(&bench, (struct trial){from, to, 9001, 1, 0, true, false});
            run(&bench, (struct trial){from, to, 8192, 0, 3, false, false});
            run(&bench, (struct trial){from, to, 1, 2, 1, true, false});
            if (formats[from].bytes == formats[to].bytes)
                run(&bench, (struct trial){from, to, 9001, 0, 0, true, true});
        }
    }
    free(bench.samples);
}

void convert_between_kinds(const struct place *place)
{
    struct bench bench = bench_open(place);
    bench_fill(&bench, RONDO_FLOAT32);
    for (int pair = 0; pair < MEMORY_KINDS * MEMORY_KINDS; pair++) {
        bench.in_kind = pair / MEMORY_KINDS;
        bench.out_kind = pair % MEMORY_KINDS;
        if (!(place->memory->kinds >> bench.in_kind & place->memory->kinds >> bench.out_kind & 1))
            continue;
        struct trial trial = {RONDO_FLOAT32, RONDO_BFLOAT16, REPEATS * SAMPLES - 5, 0, 0, 0, 0};
        run(&bench, trial);
        trial.to = RONDO_FLOAT32;
        run(&bench, trial);
        trial.to = RONDO_INT64;
        trial.on_stream = bench.in_kind != PAGEABLE_MEMORY && bench.out_kind != PAGEABLE_MEMORY;
        run(&bench, trial);
    }
    free(bench.samples);
}
