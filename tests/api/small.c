/* Small calls share a script with the last call of their plan, and poll before they become
 * requests. Neither may show. */
#include "base/clock.h"
#include "base/util.h"
#include "tests/support/ranks.h"

enum { MOST = 1100, UNTOUCHED = -1 };

static int value_of(int rank, size_t index, int call)
{
    return rank * 1000000 + (int)index * 100 + call;
}

static void fill(int *values, size_t count, int rank, int call)
{
    for (size_t i = 0; i < count; i++)
        values[i] = value_of(rank, i, call);
}

static void sum_and_check(const struct rank *self, size_t count, int call)
{
    int in[MOST], out[MOST + 1];
    fill(in, count, self->rank, call);
    out[count] = UNTOUCHED;
    EXPECT_OK(rondo_all_reduce(in, out, count, RONDO_INT32, RONDO_SUM, self->comm, rondo_now()));
    for (size_t i = 0; i < count; i++) {
        int sum = 0;
        for (int rank = 0; rank < self->size; rank++)
            sum += value_of(rank, i, call);
        EXPECT(out[i] == sum);
    }
    EXPECT(out[count] == UNTOUCHED);
}

/* 33 and 40 elements are cut into parts of one size, of which only the last differs. */
static void sizes_change(struct rank *self)
{
    static const size_t counts[] = {2, 2, 33, 40, 33, 0, 9, MOST, 8, 1024, 2};
    for (int call = 0; call < (int)COUNT_OF(counts); call++)
        sum_and_check(self, counts[call], call);
}

static void counts_change_places(struct rank *self)
{
    enum { LONG = 20 };
    for (int call = 0; call < 2 * self->size; call++) {
        int in[LONG], out[LONG + MOST_RANKS];
        size_t counts[MOST_RANKS], at = 0;
        for (int rank = 0; rank < self->size; rank++)
            counts[rank] = rank == call % self->size ? LONG : 1;
        fill(in, counts[self->rank], self->rank, call);
        EXPECT_OK(rondo_all_gather_v(in, out, counts, NULL, RONDO_INT32, self->comm, rondo_now()));
        for (int rank = 0; rank < self->size; rank++)
            for (size_t i = 0; i < counts[rank]; i++)
                EXPECT(out[at++] == value_of(rank, i, call));
    }
}

/* The delays straddle the time for which a call polls. */
static void peer_comes_late(struct rank *self)
{
    for (int call = 0; call < 100; call++) {
        double until = clock_now() + (self->rank == call % self->size ? call * 0.5e-6 : 0);
        while (clock_now() < until)
            ;
        sum_and_check(self, 40, call);
    }
}

static void root_runs_ahead(struct rank *self)
{
    if (self->rank)
        clock_sleep(0.01);
    for (int call = 0; call < 300; call++) {
        int values[MOST];
        size_t count = call % 3 ? 1 : MOST - 100;
        fill(values, count, self->rank, call);
        EXPECT_OK(rondo_broadcast(values, values, count, RONDO_INT32, 0, self->comm, rondo_now()));
        for (size_t i = 0; i < count; i++)
            EXPECT(values[i] == value_of(0, i, call));
    }
}

#define BOTH_SUMS "2,3 threads RONDO_ALGORITHM=direct; 2,3 threads RONDO_ALGORITHM=split"

static const struct test tests[] = {
    {"calls of one plan may change their size", sizes_change, BOTH_SUMS},
    {"uneven counts may change while their sum stays", counts_change_places, "2,3 threads"},
    {"a call is right however late its peer comes", peer_comes_late, BOTH_SUMS},
    {"a root that fills its queue waits for room", root_runs_ahead, "2,3 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
