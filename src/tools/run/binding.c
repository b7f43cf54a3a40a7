/* Gives each rank an equal run of neighbouring cores. One core each would make a rank's helper
 * threads, and the application's, compete with it while other cores idle. */
#include "tools/run/binding.h"

#include <stdlib.h>

hwloc_topology_t binding_load_topology(void)
{
    /* The plug-ins only find devices, and take longer to load than all the rest. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    unsetenv("HWLOC_XMLFILE");
    unsetenv("HWLOC_SYNTHETIC");

    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                           HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

bool binding_share(hwloc_topology_t topology, int rank, int ranks, struct cpu_mask *mask)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    int cores = (int)hwloc_get_nbobjs_by_depth(topology, depth);
    if (cores < ranks)
        return false;

    /* Cores that are left over fall between the shares, which spreads ranks over the packages. */
    int first = rank * cores / ranks;
    CPU_ZERO_S(sizeof *mask, mask->sets);
    for (int i = first; i < first + cores / ranks; i++) {
        hwloc_const_cpuset_t core = hwloc_get_obj_by_depth(topology, depth, (unsigned)i)->cpuset;
        for (int cpu = hwloc_bitmap_first(core); cpu >= 0; cpu = hwloc_bitmap_next(core, cpu))
            CPU_SET_S((size_t)cpu, sizeof *mask, mask->sets);
    }
    return true;
}
