/* Shares out the cores that rondo-run itself may use. */
#ifndef RONDO_TOOLS_RUN_BINDING_H
#define RONDO_TOOLS_RUN_BINDING_H

#include <hwloc.h>
#include <sched.h>
#include <stdbool.h>

/* As many CPUs as Linux can be built for. */
struct cpu_mask {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

/* NULL if hwloc fails. It changes the environment. */
hwloc_topology_t binding_load_topology(void);

/* False if there are fewer cores than ranks. */
bool binding_share(hwloc_topology_t topology, int rank, int ranks, struct cpu_mask *mask);

#endif
