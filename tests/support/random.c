/* Draws the cases of the random test, runs them, and tallies what they covered. */
#include "tests/support/random.h"

#include "tests/support/run.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

/* The rest of a buffer is for guards, shifts and gaps. */
#define LARGEST_DATA ((size_t)LARGEST_BUFFER - MIB)

enum { DECK_STRIDE = 37, MOST_EXTRA_CASES = 2000 };

static size_t roll(uint64_t *state, size_t limit)
{
    *state = hash_mix(*state, 0);
    return *state % limit;
}

static bool on_stream(const struct trial *trial)
{
    return trial->mode >= ON_STREAM;
}

/* On a GPU, half of the cases are stream-ordered. */
static enum trial_mode draw_mode(uint64_t *state, const struct memory *memory)
{
    if (has_gpu(memory) && roll(state, 2))
        return roll(state, 2) ? ON_STREAM : ON_RING;
    return (enum trial_mode)roll(state, ON_STREAM);
}

static bool can_have_op(const struct trial *trial, const struct memory *memory)
{
    if (trial->op == USER_COMMUTATIVE || trial->op == USER_ORDERED)
        return !on_stream(trial);
    return trial->op != SCALED_ON_DEVICE || has_gpu(memory);
}

static void draw_elements(uint64_t *state, struct trial *trial, const struct memory *memory)
{
    static const size_t opaque_sizes[] = {1, 3, 24, 100, 4099};
    bool reduces = trial_has(trial, REDUCES);
    do
        trial->op = reduces ? (int)roll(state, TEST_OPS) : RONDO_SUM;
    while (!can_have_op(trial, memory));
    do
        trial->type = (int)roll(state, TEST_TYPES);
    while (reduces && !makes_sense(trial->op, trial->type));
    /* One type in nineteen would seldom bring opaque elements to the operators made for them. */
    if (makes_sense(trial->op, OPAQUE_TYPE) && roll(state, 2))
        trial->type = OPAQUE_TYPE;
    trial->opaque_bytes = opaque_sizes[roll(state, COUNT_OF(opaque_sizes))];
}

/* Tiers and chunks end at powers of two, for a block or for each rank's share of a vector. */
static size_t draw_count(uint64_t *state, const struct trial *trial, int size)
{
    size_t element = trial_element_bytes(trial), kind = roll(state, 100), count;
    if (kind < 5)
        return 0;
    if (kind < 20)
        return 1 + roll(state, 20);
    if (kind < 98) {
        count = max_size(((size_t)8 << roll(state, 18)) / element, 1);
        count *= kind < 75 ? 1 : (size_t)size;
        count += roll(state, 4) ? roll(state, 3) : roll(state, 40);
        count -= 1;
    } else {
        count = (2 * MIB + roll(state, 6 * MIB)) / element;
    }
    size_t blocks = trial_has(trial, MANY_IN | MANY_OUT) ? (size_t)size : 1;
    return min_size(count, LARGEST_DATA / blocks / element);
}

static enum memory_kind draw_kind(uint64_t *state, const struct trial *trial,
                                  const struct memory *memory)
{
    for (;;) {
        enum memory_kind kind = (enum memory_kind)roll(state, MEMORY_KINDS);
        if (memory->kinds >> kind & 1 && !(kind == PAGEABLE_MEMORY && on_stream(trial)))
            return kind;
    }
}

/* The fastest paths need all ranks to be aligned, or all in device memory, so some cases are. */
static void draw_own_choices(uint64_t *common, int rank, struct trial *trial,
                             const struct memory *memory)
{
    bool aligned = roll(common, 2), on_device = has_gpu(memory) && roll(common, 5) < 2;
    size_t in_place_odds = roll(common, 3);
    uint64_t own = hash_mix(*common, (uint64_t)rank + 1);
    trial->in_place = roll(&own, 2) < in_place_odds;
    trial->scattered = roll(&own, 3);
    trial->nulls = roll(&own, 2);
    for (int purpose = FOR_INPUT; purpose <= FOR_OUTPUT; purpose++) {
        trial->shift[purpose] = aligned ? 0 : roll(&own, 18);
        trial->kind[purpose] = on_device ? DEVICE_MEMORY : draw_kind(&own, trial, memory);
    }
}

struct trial random_trial(uint64_t seed, size_t number, int rank, int size,
                          const struct memory *memory)
{
    uint64_t state = hash_mix(seed, number);
    size_t card = (seed % CASES_IN_DECK + number * DECK_STRIDE) % CASES_IN_DECK;
    struct trial trial = {.operation = (enum trial_operation)(card % TRIAL_OPERATIONS),
                          .algorithm = (int)(card / TRIAL_OPERATIONS)};
    trial.seed = (unsigned)roll(&state, UINT32_MAX);
    trial.mode = draw_mode(&state, memory);
    draw_elements(&state, &trial, memory);
    trial.count = draw_count(&state, &trial, size);
    trial.root = (int)roll(&state, (size_t)size);
    trial.no_direct_copy = roll(&state, 2);
    trial.reproducible = roll(&state, 6) == 0;
    trial.symmetric = trial.operation == ALL_TO_ALL_V && roll(&state, 2);
    draw_own_choices(&state, rank, &trial, memory);
    return trial;
}

/* A bit for each that no case has had yet. */
struct missing {
    unsigned operations, types, ops, modes, algorithms;
};

static struct missing everything(const struct memory *memory)
{
    return (struct missing){(1U << TRIAL_OPERATIONS) - 1, (1U << TEST_TYPES) - 1,
                            (1U << TEST_OPS) - 1 - (has_gpu(memory) ? 0 : 1U << SCALED_ON_DEVICE),
                            (1U << (has_gpu(memory) ? TRIAL_MODES : ON_STREAM)) - 1,
                            (1U << TRIAL_ALGORITHMS) - 1};
}

/* Only a case with data shows anything about the rest. */
static void tick_off(struct missing *missing, const struct trial *trial)
{
    if (trial->count == 0)
        return;
    missing->operations &= ~(1U << trial->operation);
    if (trial->operation == BARRIER)
        return;
    missing->types &= ~(1U << trial->type);
    missing->modes &= ~(1U << trial->mode);
    missing->algorithms &= ~(1U << trial->algorithm);
    if (trial_has(trial, REDUCES))
        missing->ops &= ~(1U << trial->op);
}

static bool lacks_any(struct missing missing)
{
    return missing.operations | missing.types | missing.ops | missing.modes | missing.algorithms;
}

static size_t read_number(const char *text, char **end)
{
    size_t number = strtoul(text, end, 10);
    if (*end == text)
        FAIL("TEST_SEED and TEST_CASES take numbers, not \"%s\"", text);
    return number;
}

static struct trial run_case(const struct rank *self, const struct memory *memory, size_t number)
{
    char *end, text[TRIAL_TEXT_BYTES];
    const char *chosen = getenv("TEST_SEED");
    size_t given = chosen ? read_number(chosen, &end) : 1;
    uint64_t seed = hash_mix(given, (uint64_t)self->size);
    for (const char *letter = job_words(); *letter; letter++)
        seed = hash_mix(seed, (uint64_t)*letter);
    struct trial trial = random_trial(seed, number, self->rank, self->size, memory);
    expect_context("%s\n  to run it alone: TEST_SEED=%zu TEST_CASES=%zu-%zu %s '(%d %s)'",
                   trial_describe(&trial, text), given, number, number, program_invocation_name,
                   self->size, job_words());
    run_trial(&trial, self->comm, memory);
    return trial;
}

static void run_chosen_cases(const struct rank *self, const struct memory *memory,
                             const char *chosen)
{
    char *end;
    size_t first = 0, limit = read_number(chosen, &end);
    if (*end == '-') {
        first = limit;
        limit = read_number(end + 1, &end) + 1;
    }
    for (size_t number = first; number < limit; number++)
        run_case(self, memory, number);
}

/* Faulting in fresh pages for each case would take most of the time. */
static void keep_freed_pages(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 * LARGEST_BUFFER);
    mallopt(M_TRIM_THRESHOLD, 20 * LARGEST_BUFFER);
}

void random_test(const struct rank *self, const struct memory *memory, size_t cases)
{
    /* Under a sanitizer, mallopt is what starts glibc's allocator, which only one thread may do. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_freed_pages);
    const char *chosen = getenv("TEST_CASES");
    if (chosen) {
        run_chosen_cases(self, memory, chosen);
        return;
    }
    struct missing missing = everything(memory);
    for (size_t number = 0; number < cases || lacks_any(missing); number++) {
        if (number == cases + MOST_EXTRA_CASES)
            FAIL("the draw never gave operations %#x, types %#x, operators %#x, modes %#x or "
                 "algorithms %#x",
                 missing.operations, missing.types, missing.ops, missing.modes, missing.algorithms);
        struct trial trial = run_case(self, memory, number);
        tick_off(&missing, &trial);
    }
}
