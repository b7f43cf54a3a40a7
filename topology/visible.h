/* Which of this machine's GPUs a process may use, and under what numbers. */
#ifndef RONDO_TOPOLOGY_VISIBLE_H
#define RONDO_TOPOLOGY_VISIBLE_H

#include "topology/graph.h"

/* Both fill `gpus` with vertices, and so need room for the graph's count of those. */

/* All of the graph's, by bus id. Returns their number. */
int gpus_by_bus_id(const struct graph *graph, int *gpus);

/* Those that the driver shows and the graph has, in the driver's order. Without a driver, the
 * numbers in CUDA_VISIBLE_DEVICES pick from the list above. */
rondo_status gpus_visible(const struct graph *graph, int *gpus, int *count);

#endif
