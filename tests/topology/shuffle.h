/* Routes sites in a shuffled order, since the order in which they are listed is often good already.
 */
#ifndef RONDO_TESTS_TOPOLOGY_SHUFFLE_H
#define RONDO_TESTS_TOPOLOGY_SHUFFLE_H

#include "base/util.h"
#include "tests/support/tap.h"
#include "topology/topology.h"

enum { MOST_SITES = 32 };

/* The route's sites are indexes into `listed`. */
static inline bool route_shuffled(const char *file, const struct site *listed, int count,
                                  int ring_id, bool among_nodes, int seed, struct waypoint *route)
{
    int came_from[MOST_SITES] = {0};
    struct site sites[MOST_SITES] = {0};
    for (int i = 0; i < count; i++) {
        int other = (int)(hash_mix(seed, i) % (i + 1));
        came_from[i] = came_from[other];
        came_from[other] = i;
    }
    for (int i = 0; i < count; i++)
        sites[i] = listed[came_from[i]];
    if (topology_route(file, sites, count, ring_id, among_nodes, route) != RONDO_OK) {
        tap_note("%s", rondo_last_error());
        return false;
    }
    for (int i = 0; i < count; i++) {
        route[i].site = came_from[route[i].site];
        for (int earlier = 0; earlier < i; earlier++)
            if (route[earlier].site == route[i].site)
                return false;
    }
    return true;
}

#endif
