/* Checks which all-gather the cost model picks. */
#include "plan/cost.h"
#include "base/util.h"
#include "tests/plan/team.h"
#include "tests/support/tap.h"

#include <math.h>

static const enum machine across_islands[] = {MACHINE_HOST, MACHINE_DOORBELL};
static const int islands[] = {SINGLETONS, 2, 8, UNEVEN_ISLANDS};
static const int large_sizes[] = {100, 128, 1000, 1025, 16384};

static bool picks(const struct layout *layout, enum machine machine, size_t bytes,
                  enum algorithm wanted)
{
    enum algorithm picked = cost_choose(layout, machine, OPERATION_ALL_GATHER, bytes);
    if (picked != wanted)
        tap_note("machine %d, %d ranks in %d islands, %zu bytes: %s", (int)machine, layout->size,
                 layout->islands, bytes, algorithm_names[picked]);
    return picked == wanted;
}

static bool one_island_picks_direct(void)
{
    bool right = true;
    for (int size = 1; size <= 300; size++) {
        struct layout *layout = make_layout(size, ONE_ISLAND, RANK_ORDER);
        for (enum machine machine = 0; machine < MACHINES; machine++)
            for (size_t bytes = 0; bytes < 4096 * MIB; bytes = 3 * bytes + 1)
                right = right && picks(layout, machine, bytes, ALGORITHM_DIRECT);
        layout_free(layout);
    }
    return right;
}

static bool many_islands_pick(size_t bytes, enum algorithm wanted)
{
    bool right = true;
    for (size_t size = 0; size < COUNT_OF(large_sizes); size++)
        for (size_t island = 0; island < COUNT_OF(islands); island++) {
            struct layout *layout = make_layout(large_sizes[size], islands[island], 1);
            for (size_t machine = 0; machine < COUNT_OF(across_islands); machine++)
                right = picks(layout, across_islands[machine], bytes, wanted) && right;
            layout_free(layout);
        }
    return right;
}

static int most_ranks_outside_an_island(const struct layout *layout)
{
    int most = 0;
    for (int rank = 0; rank < layout->size; rank++)
        if (layout->size - layout_island_size(layout, rank) > most)
            most = layout->size - layout_island_size(layout, rank);
    return most;
}

static bool ever_picks_direct(const struct layout *layout)
{
    for (size_t machine = 0; machine < COUNT_OF(across_islands); machine++)
        for (size_t bytes = 0; bytes < 4096 * MIB; bytes = 3 * bytes + 1)
            if (cost_choose(layout, across_islands[machine], OPERATION_ALL_GATHER, bytes) ==
                ALGORITHM_DIRECT)
                return true;
    return false;
}

static bool direct_names_few_peers(void)
{
    bool few = true;
    for (int size = 2; size <= 64; size++)
        for (int island = UNEVEN_ISLANDS; island < size; island++) {
            struct layout *layout = make_layout(size, island, size);
            few = few && (most_ranks_outside_an_island(layout) <= 10 || !ever_picks_direct(layout));
            layout_free(layout);
        }
    return few;
}

int main(void)
{
    tap_ok(one_island_picks_direct(), "direct wins in one island, at any size on any machine");
    tap_ok(many_islands_pick(8, ALGORITHM_BRUCK), "bruck wins small blocks on many islands");
    tap_ok(many_islands_pick(32 * MIB, ALGORITHM_RING), "ring wins large blocks on many islands");
    tap_ok(direct_names_few_peers(),
           "of up to 64 ranks, direct names at most 10 outside an island");

    struct layout *layout = make_layout(4, SINGLETONS, RANK_ORDER);
    tap_ok(picks(layout, MACHINE_HOST, 8, ALGORITHM_DIRECT), "direct wins small on a few islands");
    double ring = cost_seconds(layout, MACHINE_HOST, OPERATION_ALL_GATHER, ALGORITHM_RING, 10000);
    tap_ok(fabs(ring - 3 * (3e-6 + 0.4e-6 + 10000 / 10e9)) < 1e-12,
           "a ring of 4 costs 3 rounds, messages and blocks");
    layout_free(layout);
    return tap_done();
}
