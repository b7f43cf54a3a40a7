/* Asks NVIDIA's management library for the NVLinks that packaged builds of hwloc do not report. */
#ifndef RONDO_TOPOLOGY_NVML_H
#define RONDO_TOPOLOGY_NVML_H

#include "topology/graph.h"

/* Where the library is missing or will not start, it adds none, which is no failure. */
rondo_status nvml_add_links(struct graph *graph);

#endif
