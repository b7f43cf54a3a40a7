/* Proves every algorithm with the checker, and looks at the shape that each one promises. */
#include "base/util.h"
#include "plan/check.h"
#include "tests/plan/team.h"
#include "tests/support/tap.h"

static bool is_proven(enum operation operation, enum algorithm algorithm, int size, int island,
                      unsigned seed)
{
    struct team team = team_plan(make_layout(size, island, seed), operation, algorithm);
    rondo_status status = check_plans(team.layout, &contracts[operation], team_plans(team));
    if (status)
        tap_note("%d ranks, islands of %d, seed %u: %s", size, island, seed, rondo_last_error());
    team_free(team);
    return status == RONDO_OK;
}

static void prove(enum operation operation, enum algorithm algorithm)
{
    static const int islands[] = {ONE_ISLAND, SINGLETONS, 4, UNEVEN_ISLANDS, UNEVEN_ISLANDS};
    const char *what = operation_names[operation], *how = algorithm_names[algorithm];

    bool proven = true;
    for (int size = 1; size <= 64; size++)
        for (unsigned i = 0; i < COUNT_OF(islands); i++)
            proven = proven && is_proven(operation, algorithm, size, islands[i], i * size);
    tap_ok(proven, "%s %s is right for 1 to 64 ranks, however they lie", how, what);
    tap_ok(is_proven(operation, algorithm, 1025, UNEVEN_ISLANDS, 1) &&
               is_proven(operation, algorithm, 1003, ONE_ISLAND, 2),
           "%s %s is right past 1,000 ranks", how, what);
}

static struct team all_gather(enum algorithm algorithm, int size, int island)
{
    return team_plan(make_layout(size, island, size), OPERATION_ALL_GATHER, algorithm);
}

static void test_ring_order(void)
{
    enum { SIZE = 7 };
    struct team team = all_gather(ALGORITHM_RING, SIZE, 3);
    bool follows = true;
    for (int position = 0; position < SIZE; position++) {
        const struct plan *plan = team.plans[team.layout->order[position]];
        int next = team.layout->order[(position + 1) % SIZE], sends = 0;
        for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
            sends +=
                step->sends && step_destinations(plan, step)[step->destinations - 1].index == next;
        follows = follows && sends == SIZE - 1;
    }
    tap_ok(follows, "ring sends to the next rank in the layout's order");
    team_free(team);
}

static void test_direct_shape(void)
{
    enum { SIZE = 8, ISLAND = 4 };
    struct team team = all_gather(ALGORITHM_DIRECT, SIZE, ISLAND);
    bool writes_once = true, staggered = true;
    for (int position = 0; position < SIZE; position++) {
        const struct plan *plan = team.plans[team.layout->order[position]];
        writes_once = writes_once && plan->rounds == 1 && plan->step_count == SIZE &&
                      step_sources(plan, plan->steps)->kind == PLACE_INPUT &&
                      plan->steps[0].destinations == 2 + SIZE - ISLAND;
        for (int i = 1; i < plan->step_count; i++)
            staggered = staggered && step_sources(plan, &plan->steps[i])->index ==
                                         team.layout->order[(position + SIZE - i) % SIZE];
    }
    tap_ok(writes_once, "direct gives its input to itself, its island and the rest in one step");
    tap_ok(staggered, "direct reads its peers backwards along the ring");
    team_free(team);
}

static bool takes_rounds_for_each_doubling(enum algorithm algorithm, int rounds)
{
    bool right = true;
    for (int size = 2, doublings = 1; size <= 40; size++) {
        doublings += size > 1 << doublings;
        struct team team = all_gather(algorithm, size, SINGLETONS);
        right = right && team.plans[0]->rounds == rounds * doublings;
        team_free(team);
    }
    return right;
}

static void test_lending(void)
{
    bool lasting = true;
    for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++) {
        if (!plan_exists(OPERATION_ALL_GATHER, algorithm))
            continue;
        struct team team = all_gather(algorithm, 11, 3);
        for (int rank = 0; rank < team.layout->size; rank++)
            for (int i = 0; i < team.plans[rank]->step_count; i++)
                lasting &= team.plans[rank]->steps[i].lasting == team.plans[rank]->steps[i].sends;
        team_free(team);
    }
    tap_ok(lasting, "every block that an all-gather sends may be lent");
}

int main(void)
{
    for (enum operation operation = 0; operation < OPERATIONS; operation++)
        for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++)
            if (plan_exists(operation, algorithm))
                prove(operation, algorithm);
    test_ring_order();
    test_direct_shape();
    tap_ok(takes_rounds_for_each_doubling(ALGORITHM_BRUCK, 1), "bruck takes ceil(log2 N) rounds");
    tap_ok(takes_rounds_for_each_doubling(ALGORITHM_TREE, 2), "tree takes 2 ceil(log2 N) rounds");
    test_lending();
    return tap_done();
}
