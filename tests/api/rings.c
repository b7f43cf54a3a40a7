/* Communicators begin and end as promised, and rings are made, filed and found. */
#include "tests/api/gather.h"

static void init_is_counted(struct rank *self)
{
    for (unsigned life = 0; life < 2; life++) {
        expect_context("life %u", life);
        rondo_comm *world, *again, *ring;
        EXPECT_OK(rondo_init(&world));
        EXPECT(rondo_rank(world) == self->rank && rondo_size(world) == self->size);
        EXPECT(rondo_local_rank(world) == self->rank && rondo_local_size(world) == self->size);
        EXPECT(rondo_comm_device(world) == RONDO_HOST);
        EXPECT_OK(rondo_init(&again));
        EXPECT(again == world);
        EXPECT_OK(rondo_ring_create(world, 1, NULL, 0, &ring, rondo_now()));

        EXPECT_OK(rondo_finalize());
        EXPECT_OK(gather_bytes(world, 100, life));
        EXPECT_OK(gather_bytes(ring, 100, life));

        EXPECT_OK(rondo_finalize());
        EXPECT_STATUS(rondo_ring_get(0, RONDO_HOST, &again), RONDO_ERROR_ARGUMENT);
        EXPECT_STATUS(rondo_ring_get(1, RONDO_HOST, &again), RONDO_ERROR_ARGUMENT);
    }
    EXPECT_STATUS(rondo_finalize(), RONDO_ERROR_ARGUMENT);
}

static void finalize_spares_others(struct rank *self)
{
    rondo_comm *world, *own, *found;
    EXPECT_OK(rondo_comm_init_all((int[]){RONDO_HOST}, 1, 5, &own));
    EXPECT_OK(rondo_init(&world));
    EXPECT_OK(rondo_finalize());
    EXPECT_OK(rondo_ring_get(5, RONDO_HOST, &found));
    EXPECT(found == own);
    EXPECT_OK(gather_bytes(own, 100, self->rank));
    EXPECT_OK(rondo_comm_free(&own));
}

static void expect_ring(rondo_comm *ring, int rank, int size)
{
    EXPECT(rondo_rank(ring) == rank && rondo_size(ring) == size);
    EXPECT_OK(gather_bytes(ring, 24, 1));
    EXPECT_OK(gather_bytes(ring, 200 * KIB, 2));
}

/* Ranks that are not listed make no call. */
static void try_list(const struct rank *self, int ring_id, const int *ranks, int count)
{
    expect_context("ring %d", ring_id);
    for (int place = 0; place < count; place++) {
        if (ranks[place] != self->rank)
            continue;
        rondo_comm *ring;
        EXPECT_OK(rondo_ring_create(self->comm, ring_id, ranks, count, &ring, rondo_now()));
        expect_ring(ring, place, count);
        int members[MOST_RANKS];
        EXPECT_OK(rondo_all_gather(&self->rank, members, 1, RONDO_INT32, ring, rondo_now()));
        for (int i = 0; i < count; i++)
            EXPECT(members[i] == ranks[i]);
        EXPECT_OK(rondo_comm_free(&ring));
        EXPECT(!ring);
    }
}

static void lists(struct rank *self)
{
    try_list(self, 1, (int[]){0, 2}, 2);
    try_list(self, 2, (int[]){3, 1}, 2);
    try_list(self, 3, (int[]){2, 0, 3, 1}, 4);
    try_list(self, 4, (int[]){1}, 1);
    try_list(self, RONDO_NO_RING, (int[]){3, 0, 1}, 3);
    try_list(self, RONDO_NO_RING, (int[]){3, 0, 1}, 3);
    EXPECT_OK(gather_bytes(self->comm, 100, 3));
}

static void made_in_any_mode(struct rank *self)
{
    rondo_comm *rings[4];
    rondo_request *request;
    EXPECT_OK(rondo_ring_create(self->comm, 1, NULL, 0, &rings[0], rondo_async(&request)));
    EXPECT(rondo_rank(rings[0]) == self->rank);
    EXPECT_OK(rondo_wait(&request));

    EXPECT_OK(rondo_group_begin());
    EXPECT_OK(rondo_ring_create(self->comm, 2, NULL, 0, &rings[1], rondo_now()));
    EXPECT_OK(rondo_ring_create(self->comm, 3, NULL, 0, &rings[2], rondo_now()));
    EXPECT_OK(rondo_group_end());

    EXPECT_OK(rondo_ring_create(rings[2], 4, NULL, 0, &rings[3], rondo_now()));
    for (size_t i = 0; i < COUNT_OF(rings); i++) {
        expect_ring(rings[i], self->rank, self->size);
        EXPECT_OK(rondo_comm_free(&rings[i]));
    }
}

/* Calls on different communicators need not come in the same order. */
static void two_rings_at_once(struct rank *self)
{
    rondo_comm *rings[2];
    for (int i = 0; i < 2; i++)
        EXPECT_OK(rondo_ring_create(self->comm, 1 + i, NULL, 0, &rings[i], rondo_now()));
    struct gather gathers[2] = {{.count = MIB, .seed = 1}, {.count = MIB, .seed = 2}};
    EXPECT_OK(rondo_group_begin());
    for (int i = 0; i < 2; i++) {
        int ring = (i + self->rank) % 2;
        EXPECT_OK(gather_start(&gathers[ring], rings[ring], rondo_now()));
    }
    EXPECT_OK(rondo_group_end());
    for (int i = 0; i < 2; i++) {
        gather_finish(&gathers[i]);
        EXPECT_OK(rondo_comm_free(&rings[i]));
    }
}

static void one_thread_makes_a_ring(struct rank *self)
{
    (void)self;
    enum { SIZE = 3 };
    const int devices[SIZE] = {RONDO_HOST, RONDO_HOST, RONDO_HOST}, reversed[SIZE] = {2, 1, 0};
    rondo_comm *parents[SIZE], *rings[SIZE];
    struct gather gathers[SIZE] = {{.count = 100}, {.count = 100}, {.count = 100}};
    EXPECT_OK(rondo_comm_init_all(devices, SIZE, 0, parents));
    EXPECT_OK(rondo_group_begin());
    for (int i = 0; i < SIZE; i++)
        EXPECT_OK(rondo_ring_create(parents[i], 1, reversed, SIZE, &rings[i], rondo_now()));
    EXPECT_OK(rondo_group_end());

    EXPECT_OK(rondo_group_begin());
    for (int i = 0; i < SIZE; i++)
        EXPECT_OK(gather_start(&gathers[i], rings[i], rondo_now()));
    EXPECT_OK(rondo_group_end());
    for (int i = 0; i < SIZE; i++) {
        EXPECT(rondo_rank(rings[i]) == SIZE - 1 - i);
        gather_finish(&gathers[i]);
        EXPECT_OK(rondo_comm_free(&rings[i]));
        EXPECT_OK(rondo_comm_free(&parents[i]));
    }
}

static void id_in_use(struct rank *self)
{
    for (int life = 0; life < 2; life++) {
        rondo_comm *ring, *second;
        EXPECT_OK(rondo_ring_create(self->comm, 77, NULL, 0, &ring, rondo_now()));
        EXPECT_REFUSED(rondo_ring_create(self->comm, 77, NULL, 0, &second, rondo_now()), "77");
        expect_ring(ring, self->rank, self->size);
        EXPECT_OK(rondo_comm_free(&ring));
        rank_barrier(self);
    }
}

static void found_by_id(struct rank *self)
{
    rondo_comm *ring, *found;
    EXPECT_OK(rondo_ring_get(0, RONDO_HOST, &found));
    EXPECT(found == self->comm);
    EXPECT_REFUSED(rondo_ring_get(42, RONDO_HOST, &found), "42");
    EXPECT_OK(rondo_ring_create(self->comm, 42, NULL, 0, &ring, rondo_now()));
    EXPECT_OK(rondo_ring_get(42, RONDO_HOST, &found));
    EXPECT(found == ring);
    EXPECT_REFUSED(rondo_ring_get(42, 0, &found), "42");
    EXPECT_OK(rondo_comm_free(&ring));
    EXPECT_REFUSED(rondo_ring_get(42, RONDO_HOST, &found), "42");

    EXPECT_OK(rondo_ring_create(self->comm, RONDO_NO_RING, NULL, 0, &ring, rondo_now()));
    EXPECT_STATUS(rondo_ring_get(RONDO_NO_RING, RONDO_HOST, &found), RONDO_ERROR_ARGUMENT);
    EXPECT_OK(rondo_comm_free(&ring));
}

static void held_by_several(struct rank *self)
{
    (void)self;
    rondo_comm *found;
    EXPECT_REFUSED(rondo_ring_get(0, RONDO_HOST, &found), "ranks");
}

static void expect_common_permutation(const struct rank *self, const rondo_comm *comm)
{
    int order[MOST_RANKS];
    bool seen[MOST_RANKS] = {0};
    EXPECT_OK(rondo_ring_order(comm, order));
    for (int place = 0; place < self->size; place++) {
        EXPECT(order[place] >= 0 && order[place] < self->size && !seen[order[place]]);
        seen[order[place]] = true;
        long theirs[MOST_RANKS];
        rank_exchange(self, order[place], theirs);
        EXPECT(theirs[0] == order[place]);
    }
}

static void ring_order(struct rank *self)
{
    rondo_comm *ring;
    EXPECT_OK(rondo_ring_create(self->comm, 1, NULL, 0, &ring, rondo_now()));
    expect_common_permutation(self, self->comm);
    expect_common_permutation(self, ring);
    EXPECT_OK(rondo_comm_free(&ring));
}

#define EACH_PATH "4 threads; 4 processes; 4 processes RONDO_TRANSPORTS=ucx"

static const struct test tests[] = {
    {"init and finalize are counted, and init works again", init_is_counted,
     "1 bare thread; 3 bare processes; 2 bare processes RONDO_TRANSPORTS=ucx"},
    {"finalize frees only the world's descendants", finalize_spares_others, "1 bare thread"},
    {"a ring numbers the listed ranks in the list's order", lists, EACH_PATH},
    {"a ring is made async, in a group, and from another ring", made_in_any_mode, EACH_PATH},
    {"a group spans rings", two_rings_at_once, EACH_PATH},
    {"one thread makes a ring for all ranks", one_thread_makes_a_ring, "1 bare thread"},
    {"a ring id is refused while it is in use", id_in_use, "3 threads; 3 processes"},
    {"a ring is found under its id and device while it lives", found_by_id,
     "1 thread; 2 processes"},
    {"a key that several ranks hold is refused", held_by_several, "2 threads"},
    {"the ring order is one permutation on all ranks", ring_order, "1,7 threads; 5 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
