/* Turns the system's numbers for GPUs and processors into hwloc's objects. */
#include "topology/locate.h"

#include "base/error.h"

#include <string.h>

hwloc_obj_t locate_gpu(hwloc_topology_t topology, const char bus_id[BUS_ID_BYTES])
{
    /* It came from another rank, and NVML's longer form leaves no room for the terminator. */
    char text[BUS_ID_BYTES + 1] = {0};
    memcpy(text, bus_id, BUS_ID_BYTES);
    return hwloc_get_pcidev_by_busidstring(topology, text);
}

rondo_status locate_cpus(hwloc_topology_t topology, const struct site *site, hwloc_cpuset_t cpus,
                         hwloc_obj_t *object)
{
    hwloc_const_cpuset_t present = hwloc_topology_get_topology_cpuset(topology);
    hwloc_bitmap_zero(cpus);
    for (unsigned cpu = 0; cpu < SITE_CPU_WORDS * 64; cpu++) {
        if (!(site->cpus[cpu / 64] >> (cpu % 64) & 1) || !hwloc_bitmap_isset(present, cpu))
            continue;
        if (hwloc_bitmap_set(cpus, cpu) != 0)
            return FAIL_NO_MEMORY("a set of processors");
    }
    *object = hwloc_get_obj_covering_cpuset(topology, cpus);
    return RONDO_OK;
}
