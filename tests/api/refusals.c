/* Each collective refuses a bad argument by name, and the communicator carries on. */
#include "tests/support/run.h"

enum { BLOCK = 4 };

static void expect_usable(const struct rank *self)
{
    struct trial trial = {.operation = ALL_REDUCE, .type = RONDO_INT32, .count = 100};
    run_described(&trial, self->comm, &host_memory);
}

/* Every rank is its own root, so that each is refused what only a root passes. No block is empty.
 */
static void open_good_call(struct run *run, const struct rank *self, int operation)
{
    struct trial trial = {.operation = (enum trial_operation)operation,
                          .type = RONDO_INT32,
                          .count = BLOCK,
                          .root = self->rank,
                          .scattered = true};
    for (bool full = false; !full;) {
        trial.seed++;
        full = true;
        for (int pair = 0; pair < self->size * self->size; pair++)
            full &= trial_count(&trial, pair / self->size, pair % self->size) >= 2;
    }
    expect_context("%s", shapes[operation].name);
    run_open(run, &trial, self->comm, &host_memory);
}

/* `spoil` gets a copy of a good call of each collective that has all of the traits, but a barrier.
 */
static void for_each_collective(const struct rank *self, unsigned traits,
                                void (*spoil)(struct run copy))
{
    for (int operation = 0; operation < SHIFT; operation++) {
        if (operation == BARRIER || (shapes[operation].traits & traits) != traits)
            continue;
        struct run run;
        open_good_call(&run, self, operation);
        spoil(run);
        run_check_guards(&run);
        run_close(&run);
    }
    expect_usable(self);
}

static void spoil_operator(struct run run)
{
    rondo_type opaque;
    EXPECT_OK(rondo_type_create_opaque(4, &opaque));
    for (int type = 0; type < TEST_TYPES; type++) {
        for (run.op = RONDO_SUM; run.op <= RONDO_XOR; run.op++) {
            if (makes_sense(run.op, type))
                continue;
            run.type = type == OPAQUE_TYPE ? opaque : type;
            EXPECT_REFUSED(run_call(&run), op_names[run.op]);
            EXPECT_MESSAGE("%s", formats[type].name);
        }
    }
    EXPECT_OK(rondo_type_free(&opaque));

    run.type = RONDO_INT32;
    EXPECT_OK(rondo_op_create_scaled_sum(&(float){2}, RONDO_FLOAT32, &run.op));
    EXPECT_REFUSED(run_call(&run), "float32");
    EXPECT_MESSAGE("int32");
    rondo_op freed = run.op;
    EXPECT_OK(rondo_op_free(&run.op));
    const rondo_op unknown[] = {freed, -1, 1 << 30};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        run.op = unknown[i];
        EXPECT_REFUSED(run_call(&run), "op");
    }
}

static void bad_operators(struct rank *self)
{
    for_each_collective(self, REDUCES, spoil_operator);
}

static void spoil_type(struct run run)
{
    run.type = -1;
    EXPECT_REFUSED(run_call(&run), "type");
}

static void bad_types(struct rank *self)
{
    for_each_collective(self, 0, spoil_type);
}

static void spoil_root(struct run run)
{
    run.trial.root = -1;
    EXPECT_REFUSED(run_call(&run), "root");
    run.trial.root = run.size;
    EXPECT_REFUSED(run_call(&run), "root");
}

static void bad_roots(struct rank *self)
{
    for_each_collective(self, FROM_ROOT, spoil_root);
    for_each_collective(self, TO_ROOT, spoil_root);
}

static struct side *side_with_blocks(struct run *run)
{
    return &run->sides[trial_has(&run->trial, MANY_OUT) ? FOR_OUTPUT : FOR_INPUT];
}

static void spoil_count(struct run run)
{
    if (!trial_has(&run.trial, UNEVEN)) {
        run.trial.count = SIZE_MAX / 2;
        EXPECT_REFUSED(run_call(&run), "count");
        return;
    }
    struct side *side = side_with_blocks(&run), good = *side;
    side->counts[0] = SIZE_MAX / 2;
    EXPECT_REFUSED(run_call(&run), "counts");
    *side = good;
    side->offsets[0] = SIZE_MAX - 1;
    EXPECT_REFUSED(run_call(&run), "offsets");
    *side = good;
    side->blocks = 0;
    run.trial.nulls = true;
    EXPECT_REFUSED(run_call(&run), "counts");
    EXPECT_MESSAGE("NULL");
}

static void bad_counts(struct rank *self)
{
    for_each_collective(self, 0, spoil_count);
}

static void spoil_offsets(struct run run)
{
    struct side *out = &run.sides[FOR_OUTPUT];
    out->offsets[1] = out->offsets[0] + out->counts[0] - 1;
    EXPECT_REFUSED(run_call(&run), "offsets");
    EXPECT_MESSAGE("overlap");
}

static void overlapping_blocks(struct rank *self)
{
    for_each_collective(self, UNEVEN | MANY_OUT, spoil_offsets);
}

/* The first rank of an exclusive scan has no use for its output. It keeps in step with the others'
 * refusals by spoiling its input. */
static bool uses_output(const struct run *run)
{
    return run->trial.operation != EXCLUSIVE_SCAN || run->rank > 0;
}

static void spoil_buffers(struct run run)
{
    static const char *const names[] = {"in", "out"};
    for (int turn = FOR_INPUT; turn <= FOR_OUTPUT; turn++) {
        int purpose = uses_output(&run) ? turn : FOR_INPUT;
        unsigned char **data = &run.sides[purpose].data, *good = *data;
        *data = NULL;
        EXPECT_REFUSED(run_call(&run), names[purpose]);
        *data = good + 1;
        EXPECT_REFUSED(run_call(&run), names[purpose]);
        *data = good;
    }
}

static void bad_buffers(struct rank *self)
{
    for_each_collective(self, 0, spoil_buffers);
}

/* The input's first block starts one element into the output's. */
static void spoil_placement(struct run run)
{
    struct side *in = &run.sides[FOR_INPUT], *out = &run.sides[FOR_OUTPUT];
    if (!uses_output(&run)) {
        in->data = NULL;
        EXPECT_REFUSED(run_call(&run), "in");
        return;
    }
    in->data =
        out->data + (out->offsets[0] + 1) * run.element_bytes - in->offsets[0] * run.element_bytes;
    EXPECT_REFUSED(run_call(&run), "overlap");
    EXPECT_MESSAGE("in");
    EXPECT_MESSAGE("out");
}

static void overlapping_buffers(struct rank *self)
{
    for_each_collective(self, 0, spoil_placement);
}

static const struct test tests[] = {
    {"an operator that makes no sense for a type is refused by both names", bad_operators,
     "2 threads"},
    {"an unknown type is refused", bad_types, "2 threads"},
    {"a root that is no rank is refused", bad_roots, "1,3 threads"},
    {"counts and offsets that are missing or beyond any memory are refused", bad_counts,
     "2 threads"},
    {"offsets that make an output's blocks overlap are refused", overlapping_blocks, "3 threads"},
    {"a buffer that is NULL or misaligned is refused", bad_buffers, "2 threads"},
    {"buffers that overlap, but not in place, are refused", overlapping_buffers, "2 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
