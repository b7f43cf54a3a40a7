/* Checks layouts, and what building gives for bad arguments and when memory runs out. */
#include "plan/fuse.h"
#include "tests/plan/team.h"
#include "tests/support/tap.h"

/* The linker sends this program's allocations here. The one that counts down to 0 fails. */
static int allocations_to_failure;

#define FAILING(function, parameters, ...)                                            \
    void *__real_##function parameters;                                               \
    void *__wrap_##function parameters;                                               \
    void *__wrap_##function parameters                                                \
    {                                                                                 \
        return --allocations_to_failure == 0 ? NULL : __real_##function(__VA_ARGS__); \
    }

FAILING(malloc, (size_t bytes), bytes)
FAILING(calloc, (size_t count, size_t bytes), count, bytes)
FAILING(realloc, (void *memory, size_t bytes), memory, bytes)

static rondo_status build_again(struct team team)
{
    struct plan *plan;
    rondo_status status = plan_build(team.layout, team.plans[0]->key, 0, &plan);
    plan_free(plan);
    return status;
}

static rondo_status fuse(struct team team)
{
    struct fusion *fusion;
    rondo_status status = fusion_build(team.layout, team_plans(team), &fusion);
    fusion_free(fusion);
    return status;
}

/* Fails each allocation in turn, until the attempt needs fewer. */
static bool reports_no_memory(rondo_status (*attempt)(struct team), struct team team)
{
    for (int failing = 1;; failing++) {
        allocations_to_failure = failing;
        rondo_status status = attempt(team);
        bool reached = allocations_to_failure <= 0;
        allocations_to_failure = 0;
        if (!reached)
            return failing > 1 && status == RONDO_OK;
        if (status != RONDO_ERROR_NO_MEMORY)
            return false;
    }
}

static void test_islands(void)
{
    static const int order[] = {3, 1, 0, 4, 2}, group[] = {9, 7, 7, 7, 9};
    static const int position[] = {2, 1, 4, 0, 3}, island[] = {1, 0, 2, 0, 1};
    static const int start[] = {0, 2, 4, 5};
    struct layout *layout;
    tap_ok(layout_create(5, order, group, &layout) == RONDO_OK && layout->islands == 3 &&
               memcmp(layout->position, position, sizeof position) == 0 &&
               memcmp(layout->island, island, sizeof island) == 0 &&
               memcmp(layout->island_start, start, sizeof start) == 0 &&
               layout->smallest_island == 1 && layout->largest_island == 2,
           "an island is a run of neighbours in one group");
    layout_free(layout);
}

static bool refuses_ring(int size, const int *order, const char *complaint)
{
    struct layout *layout;
    rondo_status status = layout_create(size, order, (int[]){0, 0}, &layout);
    layout_free(layout);
    return status == RONDO_ERROR_ARGUMENT && strstr(rondo_last_error(), complaint);
}

static bool refuses_plan(struct team team, struct plan_key key, int rank, const char *complaint)
{
    struct plan *plan;
    rondo_status status = plan_build(team.layout, key, rank, &plan);
    plan_free(plan);
    return status != RONDO_OK && strstr(rondo_last_error(), complaint);
}

int main(void)
{
    test_islands();
    tap_ok(refuses_ring(0, NULL, "at least one"), "an empty ring is refused");
    tap_ok(refuses_ring(2, (int[]){0, 2}, "no rank 2"), "a ring with a stranger is refused");
    tap_ok(refuses_ring(2, (int[]){1, 1}, "twice"), "a ring with a rank twice is refused");

    struct team team = team_plan(make_layout(9, 4, 1), OPERATION_ALL_GATHER, ALGORITHM_TREE);
    tap_ok(refuses_plan(team, (struct plan_key){.algorithm = ALGORITHMS}, 0, "no algorithm"),
           "an unknown algorithm is refused");
    tap_ok(refuses_plan(team, (struct plan_key){0}, 9, "rank 9"), "an unknown rank is refused");
    tap_ok(refuses_plan(team, (struct plan_key){.root = -1}, 0, "root -1"),
           "an unknown root is refused");
    tap_ok(refuses_plan(team, (struct plan_key){.scaled = true}, 0, "cannot be scaled"),
           "scaling is refused where nothing is reduced");
    tap_ok(reports_no_memory(build_again, team), "building reports any allocation that fails");
    tap_ok(reports_no_memory(fuse, team), "fusing reports any allocation that fails");
    team_free(team);

    struct plan_key scaled = {OPERATION_ALL_REDUCE, ALGORITHM_SPLIT, .scaled = true};
    team = team_build(make_layout(40, 4, 1), scaled, ALL_IN_PLACE);
    tap_ok(reports_no_memory(build_again, team), "so does building a scaled reduction");
    team_free(team);
    return tap_done();
}
