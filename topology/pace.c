/* Finds the narrowest hop of a ring, and the link that is busiest when all send to all. */
#include "topology/pace.h"

#include <limits.h>

static bool lies_under(const struct graph *graph, int vertex, int top)
{
    while (vertex != NO_VERTEX && vertex != top)
        vertex = graph->vertices[vertex].parent;
    return vertex == top;
}

/* The time that a unit from each rank to each other takes on the ways out of `top`. A GPU's fast
 * links work side by side, but all else that leaves shares one way into PCIe or the fabric. */
static double time_to_leave(const struct graph *graph, const int *ring, int count, int top)
{
    double shared = 0, slowest_link = 0;
    for (const int *from = ring; from < ring + count; from++) {
        for (const int *to = ring; to < ring + count && lies_under(graph, *from, top); to++) {
            if (lies_under(graph, *to, top))
                continue;
            struct hop hop = graph_hop(graph, *from, *to);
            double time = 1.0 / hop.bandwidth;
            if (hop.medium == MEDIUM_PCIE || (hop.medium == MEDIUM_NVSWITCH && *from == top))
                shared += time;
            else if (time > slowest_link)
                slowest_link = time;
        }
    }
    return shared > slowest_link ? shared : slowest_link;
}

struct pace pace_of(const struct graph *graph, const int *ring, int count)
{
    int narrowest = INT_MAX;
    for (int i = 0; i < count; i++) {
        int next = ring[(i + 1) % count];
        if (ring[i] == next || graph->vertices[ring[i]].kind != VERTEX_GPU ||
            graph->vertices[next].kind != VERTEX_GPU)
            return (struct pace){0};
        int bandwidth = graph_hop(graph, ring[i], next).bandwidth;
        narrowest = bandwidth < narrowest ? bandwidth : narrowest;
    }
    double longest = 0;
    for (int top = 0; top < graph->vertex_count; top++) {
        double time = time_to_leave(graph, ring, count, top);
        longest = time > longest ? time : longest;
    }
    return (struct pace){narrowest, (int32_t)((count - 1) / longest + 0.5)};
}
