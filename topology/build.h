/* Makes the graph of an hwloc tree. */
#ifndef RONDO_TOPOLOGY_BUILD_H
#define RONDO_TOPOLOGY_BUILD_H

#include "topology/graph.h"

#include <hwloc.h>

/* With `live`, the tree is this machine's, so the system is asked which interfaces are down. The
 * graph points into the tree. */
rondo_status graph_build(hwloc_topology_t tree, bool live, struct graph *graph);

/* The deepest vertex at or above an object of that tree. For NULL it is the machine. */
int graph_vertex_above(const struct graph *graph, hwloc_obj_t object);

#endif
