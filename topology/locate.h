/* Finds a site's GPU and processors in hwloc's tree. */
#ifndef RONDO_TOPOLOGY_LOCATE_H
#define RONDO_TOPOLOGY_LOCATE_H

#include "topology/topology.h"

#include <hwloc.h>

/* The GPU's PCI device, or NULL if the tree lacks it. */
hwloc_obj_t locate_gpu(hwloc_topology_t topology, const char bus_id[BUS_ID_BYTES]);

/* Sets `cpus` to those of the site's processors that the tree has, and `object` to the deepest one
 * that covers them, or to NULL if there are none. */
rondo_status locate_cpus(hwloc_topology_t topology, const struct site *site, hwloc_cpuset_t cpus,
                         hwloc_obj_t *object);

#endif
