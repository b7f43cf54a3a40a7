/* The collectives that move data: in each form, in place or not, and with ranks that lay the same
 * integers out differently. */
#include "tests/mpi/suite.h"

enum { BLOCK = 3, SLOT = 5 };

struct trial {
    enum form form;
    bool in_place, uneven;
    int root;
    struct integers in, out;
    int counts[MOST_RANKS], places[MOST_RANKS]; /* of each rank's block */
};

static int value(int from, int to)
{
    return 1000 * from + 100 * to;
}

/* Uneven blocks lie in reverse order, with gaps, and some are empty. */
static void run_trials(void (*run)(struct trial *), bool uneven)
{
    for (int i = 0; i < 2 * FORMS; i++) {
        struct trial trial = {
            .form = i % FORMS, .in_place = i / FORMS, .uneven = uneven, .root = i % size};
        for (int peer = 0; peer < size; peer++) {
            trial.counts[peer] = uneven ? (peer + i) % 4 : BLOCK;
            trial.places[peer] = uneven ? (size - 1 - peer) * SLOT : peer * BLOCK;
        }
        integers_open(&trial.in, (rank + i / 2) % 2);
        integers_open(&trial.out, (rank + i) % 2);
        run(&trial);
        EXPECT(integers_close(&trial.in));
        EXPECT(integers_close(&trial.out));
    }
}

static void broadcast(struct trial *t)
{
    (rank == t->root ? integers_set : integers_expect)(&t->out, 0, BLOCK, 7);
    IN_FORM(t->form, MPI_Bcast, MPI_Ibcast, t->out.buffer, BLOCK, t->out.type, t->root, WORLD);
    IN_FORM(t->form, MPI_Barrier, MPI_Ibarrier, WORLD);
}

/* Gives the send buffer. */
static void *prepare_gathering(struct trial *t, bool gathers)
{
    for (int peer = 0; gathers && peer < size; peer++)
        integers_expect(&t->out, t->places[peer], t->counts[peer], value(peer, 0));
    if (gathers && t->in_place) {
        integers_set(&t->out, t->places[rank], t->counts[rank], value(rank, 0));
        return MPI_IN_PLACE;
    }
    integers_set(&t->in, 0, t->counts[rank], value(rank, 0));
    return t->in.buffer;
}

static void gather(struct trial *t)
{
    void *in = prepare_gathering(t, rank == t->root);
    MPI_Datatype type = rank == t->root ? t->out.type : MPI_DATATYPE_NULL;
    if (t->uneven)
        IN_FORM(t->form, MPI_Gatherv, MPI_Igatherv, in, t->counts[rank], t->in.type, t->out.buffer,
                t->counts, t->places, type, t->root, WORLD);
    else
        IN_FORM(t->form, MPI_Gather, MPI_Igather, in, BLOCK, t->in.type, t->out.buffer, BLOCK, type,
                t->root, WORLD);
}

static void all_gather(struct trial *t)
{
    void *in = prepare_gathering(t, true);
    MPI_Datatype type = t->in_place ? MPI_DATATYPE_NULL : t->in.type;
    if (t->uneven)
        IN_FORM(t->form, MPI_Allgatherv, MPI_Iallgatherv, in, t->counts[rank], type, t->out.buffer,
                t->counts, t->places, t->out.type, WORLD);
    else
        IN_FORM(t->form, MPI_Allgather, MPI_Iallgather, in, BLOCK, type, t->out.buffer, BLOCK,
                t->out.type, WORLD);
}

static void scatter(struct trial *t)
{
    for (int peer = 0; rank == t->root && peer < size; peer++)
        integers_set(&t->in, t->places[peer], t->counts[peer], value(0, peer));
    void *out = rank == t->root && t->in_place ? MPI_IN_PLACE : t->out.buffer;
    if (out != MPI_IN_PLACE)
        integers_expect(&t->out, 0, t->counts[rank], value(0, rank));
    if (t->uneven)
        IN_FORM(t->form, MPI_Scatterv, MPI_Iscatterv, t->in.buffer, t->counts, t->places,
                t->in.type, out, t->counts[rank], t->out.type, t->root, WORLD);
    else
        IN_FORM(t->form, MPI_Scatter, MPI_Iscatter, t->in.buffer, BLOCK, t->in.type, out, BLOCK,
                t->out.type, t->root, WORLD);
}

static void *prepare_exchange(struct trial *t)
{
    for (int peer = 0; peer < size; peer++) {
        t->counts[peer] = t->uneven ? (rank + peer + t->root) % 4 : BLOCK;
        integers_set(t->in_place ? &t->out : &t->in, t->places[peer], t->counts[peer],
                     value(rank, peer));
        integers_expect(&t->out, t->places[peer], t->counts[peer], value(peer, rank));
    }
    return t->in_place ? MPI_IN_PLACE : t->in.buffer;
}

static void all_to_all(struct trial *t)
{
    void *in = prepare_exchange(t);
    if (t->uneven)
        IN_FORM(t->form, MPI_Alltoallv, MPI_Ialltoallv, in, t->counts, t->places, t->in.type,
                t->out.buffer, t->counts, t->places, t->out.type, WORLD);
    else
        IN_FORM(t->form, MPI_Alltoall, MPI_Ialltoall, in, BLOCK, t->in.type, t->out.buffer, BLOCK,
                t->out.type, WORLD);
}

/* Each block is one item of its own datatype when it is sent. */
static void all_to_all_of_types(struct trial *t)
{
    void *in = prepare_exchange(t);
    int ones[MOST_RANKS], from[MOST_RANKS], to[MOST_RANKS];
    MPI_Datatype blocks[MOST_RANKS], items[MOST_RANKS];
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = t->counts[peer] > 0;
        from[peer] = t->places[peer] * t->in.step * (int)sizeof(int);
        to[peer] = t->places[peer] * t->out.step * (int)sizeof(int);
        items[peer] = t->out.type;
        MPI_Type_contiguous(t->counts[peer], t->in.type, &blocks[peer]);
        MPI_Type_commit(&blocks[peer]);
    }
    IN_FORM(t->form, MPI_Alltoallw, MPI_Ialltoallw, in, ones, from, blocks, t->out.buffer,
            t->counts, to, items, WORLD);
    for (int peer = 0; peer < size; peer++)
        MPI_Type_free(&blocks[peer]);
}

static void broadcasts(void)
{
    run_trials(broadcast, false);
}

static void gathers(void)
{
    run_trials(gather, false);
    run_trials(gather, true);
}

static void all_gathers(void)
{
    run_trials(all_gather, false);
    run_trials(all_gather, true);
}

static void scatters(void)
{
    run_trials(scatter, false);
    run_trials(scatter, true);
}

static void exchanges(void)
{
    run_trials(all_to_all, false);
    run_trials(all_to_all, true);
    run_trials(all_to_all_of_types, true);
}

static void displacements_may_be_negative(void)
{
    struct integers out;
    int ones[MOST_RANKS], places[MOST_RANKS];
    integers_open(&out, false);
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = 1;
        places[peer] = -2 * peer;
        integers_expect(&out, 2 * (MOST_RANKS - peer), 1, peer);
    }
    integers_set(&out, 2 * (MOST_RANKS - rank), 1, rank);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INT, out.buffer + 2L * MOST_RANKS, ones, places, MPI_INT,
                   WORLD);
    EXPECT(integers_close(&out));
}

const struct test collective_tests[] = {
    {"broadcast and barrier", broadcasts, true},
    {"gather, and its v form", gathers, true},
    {"all-gather, and its v form", all_gathers, true},
    {"scatter, and its v form", scatters, true},
    {"all-to-all, and its v and w forms", exchanges, true},
    {"displacements may be negative", displacements_may_be_negative, true},
    {0},
};
