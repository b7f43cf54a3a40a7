/* Loads hwloc's tree of this machine, or of a recorded one. */
#ifndef RONDO_TOPOLOGY_LOAD_H
#define RONDO_TOPOLOGY_LOAD_H

#include <hwloc.h>
#include <rondo/status.h>

/* `file` is an hwloc XML file, or NULL for this machine. Each is loaded once and kept until the
 * process ends. Threads share the tree, so they only read it. */
rondo_status topology_load(const char *file, hwloc_topology_t *topology);

#endif
