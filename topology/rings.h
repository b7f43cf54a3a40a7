/* Lays rings through a node one after another, each on what the earlier ones left free. Pure. */
#ifndef RONDO_TOPOLOGY_RINGS_H
#define RONDO_TOPOLOGY_RINGS_H

#include "topology/graph.h"

/* A node's ranks, by their vertices, in the order of the tree. */
struct party {
    const int *vertices;
    int count;
    bool among_nodes; /* the ring comes in from the network at one end, and leaves at the other */
};

struct visit {
    int member; /* of the party */
    int nic;    /* its vertex, or NO_VERTEX */
};

/* Fills `visits` with the party's count for each of the first `rings` ring ids. A party in which
 * some have no GPU keeps its order, which odd ids reverse. */
rondo_status rings_lay(const struct graph *graph, struct party party, int rings,
                       struct visit *visits);

#endif
