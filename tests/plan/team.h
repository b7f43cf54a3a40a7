/* A layout and every rank's plan in it. A test that cannot even make one bails out. */
#ifndef RONDO_TESTS_PLAN_TEAM_H
#define RONDO_TESTS_PLAN_TEAM_H

#include "plan/builder.h"

/* Any other number of ranks to an island gives islands of that size, and a last one of the rest. */
enum { UNEVEN_ISLANDS = 0, SINGLETONS = 1, ONE_ISLAND = 1 << 30 };
enum { RANK_ORDER = 0 }; /* any other seed shuffles the ring */

enum { NONE_IN_PLACE, ALL_IN_PLACE }; /* any other seed mixes the ranks */

struct team {
    struct layout *layout;
    struct plan **plans;
};

_Noreturn void bail_out(const char *why);

static inline void require(bool condition, const char *why_not)
{
    if (!condition)
        bail_out(why_not);
}

void *allocate(size_t count, size_t bytes); /* zeroed */

struct layout *make_layout(int size, int island, unsigned seed);

/* Islands of those sizes, up to a 0. Ranks fill them in turn, or are dealt round them. */
enum placement { IN_BLOCKS, CYCLIC };
struct layout *make_islands(const int *sizes, enum placement placement);

/* These take the layout over. The last plans an algorithm of the test's own, over the buffers of
 * an all-gather. */
struct team team_build(struct layout *layout, struct plan_key key, unsigned in_place);
struct team team_plan(struct layout *layout, enum operation operation, enum algorithm algorithm);
struct team team_write(struct layout *layout, void (*write)(struct builder *),
                       struct bounds bounds);
void team_free(struct team team);

static inline const struct plan *const *team_plans(struct team team)
{
    return (const struct plan *const *)team.plans;
}

/* How many ranks of other islands a plan names, and how many count as O(log N): two for each
 * doubling, and four more. */
int count_far_peers(const struct layout *layout, int rank, const struct plan *plan);
int few_peers(const struct layout *layout);

/* Leaves each rank's scratch block r holding rank r's input, in one round. */
void share_inputs(struct builder *builder);

#endif
