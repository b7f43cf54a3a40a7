/* The collectives that reduce, MPI's operators on each kind of number, and a program's own. */
#include "tests/mpi/suite.h"

#include <complex.h>

enum { BLOCK = 3, LENGTH = BLOCK * MOST_RANKS };
enum kind { REDUCE, ALL_REDUCE, SCAN, EXCLUSIVE_SCAN, SCATTER_BLOCK, SCATTER, KINDS };

/* Writes the digits of one after those of the other, which does not commute. */
static int joined(int left, int right)
{
    for (int rest = right; rest; rest /= 10)
        left *= 10;
    return left + right;
}

static void join(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(*type, &lb, &extent);
    for (MPI_Aint i = 0, step = extent / (int)sizeof(int); i < *count * step; i += step)
        ((int *)inout)[i] = joined(((int *)in)[i], ((int *)inout)[i]);
}

static int input(int of, int place)
{
    return 1 + (of + place) % 9;
}

static int reduced(MPI_Op op, int ranks, int place)
{
    int result = 0;
    for (int of = 0; of < ranks; of++)
        result = op == MPI_SUM ? result + input(of, place) : joined(result, input(of, place));
    return result;
}

static void call(enum kind kind, enum form form, void *in, struct integers *out, const int *counts,
                 MPI_Op op)
{
    if (kind == REDUCE)
        IN_FORM(form, MPI_Reduce, MPI_Ireduce, in, out->buffer, LENGTH, out->type, op, size - 1,
                WORLD);
    else if (kind == ALL_REDUCE)
        IN_FORM(form, MPI_Allreduce, MPI_Iallreduce, in, out->buffer, LENGTH, out->type, op, WORLD);
    else if (kind == SCAN)
        IN_FORM(form, MPI_Scan, MPI_Iscan, in, out->buffer, LENGTH, out->type, op, WORLD);
    else if (kind == EXCLUSIVE_SCAN)
        IN_FORM(form, MPI_Exscan, MPI_Iexscan, in, out->buffer, LENGTH, out->type, op, WORLD);
    else if (kind == SCATTER_BLOCK)
        IN_FORM(form, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out->buffer, BLOCK,
                out->type, op, WORLD);
    else
        IN_FORM(form, MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out->buffer, counts, out->type,
                op, WORLD);
}

static void try_reduction(enum kind kind, enum form form, bool in_place, MPI_Op op, bool spaced)
{
    int counts[MOST_RANKS] = {0}, first = 0;
    for (int peer = 0; peer < size; peer++) {
        counts[peer] = kind == SCATTER ? 1 + peer % BLOCK : kind == SCATTER_BLOCK ? BLOCK : LENGTH;
        first += peer < rank && kind >= SCATTER_BLOCK ? counts[peer] : 0;
    }
    int ranks = kind == SCAN ? rank + 1 : kind == EXCLUSIVE_SCAN ? rank : size;
    bool gets = ranks && (kind != REDUCE || rank == size - 1);
    in_place &= gets || kind == EXCLUSIVE_SCAN;
    struct integers in, out;
    integers_open(&in, spaced);
    integers_open(&out, spaced);
    for (int i = 0; i < LENGTH; i++)
        integers_set(in_place ? &out : &in, i, 1, input(rank, i));
    call(kind, form, in_place ? MPI_IN_PLACE : in.buffer, &out, counts, op);
    int defined = gets ? counts[rank] : 0;
    for (int i = 0; i < defined; i++)
        integers_expect(&out, i, 1, reduced(op, ranks, first + i));
    size_t skipped = (size_t)defined * (size_t)out.step;
    if (in_place || kind == EXCLUSIVE_SCAN) /* MPI leaves the rest undefined */
        buffer_write(out.buffer + skipped, out.expected + skipped,
                     sizeof out.expected - skipped * sizeof(int));
    EXPECT(integers_close(&in));
    EXPECT(integers_close(&out));
}

static void each_reduction_sums(void)
{
    for (int i = 0; i < KINDS * FORMS * 2; i++)
        try_reduction(i % KINDS, i / KINDS % FORMS, i / KINDS / FORMS, MPI_SUM, false);
}

static void each_reduction_keeps_the_order(void)
{
    MPI_Op op;
    MPI_Op_create(join, false, &op);
    for (int i = 0; i < KINDS * 4; i++)
        try_reduction(i % KINDS, i / KINDS % FORMS, i / KINDS % 2, op, i / KINDS / 2);
    MPI_Op_free(&op);
}

/* Through a collective, and again through MPI_Reduce_local. */
static bool reduces_to(MPI_Datatype type, MPI_Op op, const void *inputs, const void *expected,
                       size_t bytes)
{
    const char *each = inputs;
    void *shared = buffer_from(each + rank * bytes, bytes), *local = buffer_from(each, bytes);
    MPI_Allreduce(MPI_IN_PLACE, shared, 1, type, op, WORLD);
    for (int peer = 1; peer < size; peer++)
        MPI_Reduce_local(each + peer * bytes, local, 1, type, op);
    size_t used = type == MPI_LONG_DOUBLE ? 10 : bytes; /* x86 pads it */
    bool good = buffer_ends_as(shared, expected, used);
    return buffer_ends_as(local, expected, used) && good;
}

/* `formula` gives the input of `peer`, and `step` takes it, as b, into the result a. */
#define TRY_OPERATOR(c_type, type, op, formula, step)       \
    do {                                                    \
        c_type inputs[MOST_RANKS], a;                       \
        for (int peer = 0; peer < MOST_RANKS; peer++)       \
            inputs[peer] = (c_type)(formula);               \
        a = inputs[0];                                      \
        for (int peer = 1; peer < size; peer++) {           \
            c_type b = inputs[peer];                        \
            a = (c_type)(step);                             \
        }                                                   \
        EXPECT(reduces_to(type, op, inputs, &a, sizeof a)); \
    } while (0)

static void operators_take_each_kind_of_number(void)
{
    TRY_OPERATOR(int8_t, MPI_SIGNED_CHAR, MPI_MIN, 3 - 5 * peer, a < b ? a : b);
    TRY_OPERATOR(uint16_t, MPI_UNSIGNED_SHORT, MPI_MAX, 20000 * peer, a > b ? a : b);
    TRY_OPERATOR(long, MPI_LONG, MPI_PROD, -2 - peer, (a) * (b));
    TRY_OPERATOR(uint64_t, MPI_UINT64_T, MPI_BXOR, 3ULL << (7 * peer), a ^ b);
    TRY_OPERATOR(uint8_t, MPI_BYTE, MPI_BAND, ~(1U << peer), a & b);
    TRY_OPERATOR(unsigned, MPI_UNSIGNED, MPI_BOR, 1U << peer, a | b);
    TRY_OPERATOR(int, MPI_INT, MPI_LAND, 1 << peer, a && b);
    TRY_OPERATOR(int, MPI_INT, MPI_LAND, peer != 1, a && b);
    TRY_OPERATOR(short, MPI_SHORT, MPI_LOR, 4 * peer, a || b);
    TRY_OPERATOR(int64_t, MPI_INT64_T, MPI_LXOR, 1 + peer, !a != !b);
    TRY_OPERATOR(bool, MPI_C_BOOL, MPI_LXOR, peer != 1, a != b);
    TRY_OPERATOR(float, MPI_FLOAT, MPI_MAX, 0.5 - peer % 2, a > b ? a : b);
    TRY_OPERATOR(double, MPI_DOUBLE, MPI_SUM, 0.25 * peer, a + b);
    TRY_OPERATOR(long double, MPI_LONG_DOUBLE, MPI_SUM, 1 + 0x1p-59L * peer, a + b);
    TRY_OPERATOR(double complex, MPI_C_DOUBLE_COMPLEX, MPI_PROD, 2 + peer + I, (a) * (b));
}

/* Each extreme is held by every other rank, so the lowest index must win. */
#define TRY_PAIRS(value_type, type)                                                             \
    for (int greatest = 0; greatest < 2; greatest++) {                                          \
        struct {                                                                                \
            value_type value;                                                                   \
            int index;                                                                          \
        } pairs[2] = {{rank % 2, 10 + rank}, {5 - rank % 2, 20 + rank}};                        \
        MPI_Allreduce(MPI_IN_PLACE, pairs, 2, type, greatest ? MPI_MAXLOC : MPI_MINLOC, WORLD); \
        int first = greatest && size > 1, second = !greatest && size > 1;                       \
        EXPECT(pairs[0].value == first && pairs[0].index == 10 + first);                        \
        EXPECT(pairs[1].value == 5 - second && pairs[1].index == 20 + second);                  \
    }

static void extremes_are_located(void)
{
    TRY_PAIRS(short, MPI_SHORT_INT)
    TRY_PAIRS(int, MPI_2INT)
    TRY_PAIRS(long, MPI_LONG_INT)
    TRY_PAIRS(float, MPI_FLOAT_INT)
    TRY_PAIRS(double, MPI_DOUBLE_INT)
    TRY_PAIRS(long double, MPI_LONG_DOUBLE_INT)
}

static void pairs_are_reduced_in_any_memory(void)
{
    struct pair {
        double value;
        int index, padding;
    } inputs[MOST_RANKS];
    for (int peer = 0; peer < MOST_RANKS; peer++)
        inputs[peer] = (struct pair){peer % 2, 10 + peer, 7};
    EXPECT(reduces_to(MPI_DOUBLE_INT, MPI_MAXLOC, inputs, &inputs[size > 1], sizeof *inputs));
}

static void a_local_reduction_keeps_the_order(void)
{
    MPI_Op op;
    MPI_Op_create(join, false, &op);
    for (int spaced = 0; spaced < 2; spaced++) {
        struct integers in, inout;
        integers_open(&in, spaced);
        integers_open(&inout, spaced);
        integers_set(&in, 0, BLOCK, 1);
        integers_set(&inout, 0, BLOCK, 5);
        for (int i = 0; i < BLOCK; i++)
            integers_expect(&inout, i, 1, 15 + 11 * i);
        MPI_Reduce_local(in.buffer, inout.buffer, BLOCK, in.type, op);
        EXPECT(integers_close(&in));
        EXPECT(integers_close(&inout));
    }
    MPI_Op_free(&op);
}

const struct test reduction_tests[] = {
    {"each reduction sums, in each form and in place", each_reduction_sums, true},
    {"each keeps the order for a program's operator, on a derived datatype too",
     each_reduction_keeps_the_order, true},
    {"MPI's operators take each kind of number", operators_take_each_kind_of_number, true},
    {"MPI_MINLOC and MPI_MAXLOC take each pair", extremes_are_located, false},
    {"a padded pair is reduced in any memory", pairs_are_reduced_in_any_memory, true},
    {"a local reduction takes a program's operator", a_local_reduction_keeps_the_order, true},
    {0},
};
