/* Loads hwloc's tree of this machine, or of a recorded one. */
#ifndef RONDO_TOPOLOGY_LOAD_H
#define RONDO_TOPOLOGY_LOAD_H

#include "topology/graph.h"

#include <hwloc.h>

/* `file` is an hwloc XML file, or NULL for this machine. Each is loaded once and kept until the
 * process ends. Threads share the tree, so they only read it. */
rondo_status topology_load(const char *file, hwloc_topology_t *topology);

/* The graph of that tree, kept likewise. NVML is slow to start, so only `for_gpus` asks it. */
rondo_status topology_graph(const char *file, bool for_gpus, const struct graph **graph);

#endif
