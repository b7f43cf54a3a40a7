/* How fast a node's GPUs can exchange data. Pure. */
#ifndef RONDO_TOPOLOGY_PACE_H
#define RONDO_TOPOLOGY_PACE_H

#include "topology/graph.h"

/* `ring` lists each rank's vertex, in the ring's order. Both speeds are 0 unless there are several,
 * and each is a GPU of its own. */
struct pace pace_of(const struct graph *graph, const int *ring, int count);

#endif
