/* Orders a ring by a depth-first walk of hwloc's tree. Such a ring enters and leaves each package,
 * NUMA node and PCIe switch once, which is the least that any ring can do. */
#include "topology/topology.h"

#include "base/error.h"
#include "topology/load.h"
#include "topology/locate.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

/* Through this many places there is only one ring, and its reverse. */
enum { PLACES_WITH_ONE_RING = 3, OUTSIDE_THE_TREE = INT_MAX };

struct stop {
    const struct site *site;
    int index;
    hwloc_obj_t object;
    int position; /* its object's in the walk */
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Without a tree the system's numbers are the best guide: buses are numbered depth first. */
static int compare_places(const struct site *a, const struct site *b)
{
    if (a->bus_id[0] || b->bus_id[0])
        return strncasecmp(a->bus_id, b->bus_id, BUS_ID_BYTES);
    int sign = 0;
    for (int word = SITE_CPU_WORDS - 1; word >= 0 && sign == 0; word--)
        sign = compare_numbers(a->cpus[word], b->cpus[word]);
    return sign;
}

static int compare_stops(const void *first, const void *second)
{
    const struct stop *a = first, *b = second;
    int sign = compare_numbers(a->position, b->position);
    if (sign == 0 && a->position == OUTSIDE_THE_TREE)
        sign = compare_places(a->site, b->site);
    return sign != 0 ? sign : compare_numbers(a->index, b->index);
}

static int count_places(const struct stop *sorted, int count)
{
    int places = 1;
    for (int i = 1; i < count; i++)
        places += compare_places(sorted[i - 1].site, sorted[i].site) != 0;
    return places;
}

static rondo_status find_objects(hwloc_topology_t topology, struct stop *stops, int count)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (!cpus)
        return FAIL_NO_MEMORY("a set of processors");
    rondo_status status = RONDO_OK;
    for (int i = 0; i < count && status == RONDO_OK; i++) {
        if (stops[i].site->bus_id[0])
            stops[i].object = locate_gpu(topology, stops[i].site->bus_id);
        else
            status = locate_cpus(topology, stops[i].site, cpus, &stops[i].object);
    }
    hwloc_bitmap_free(cpus);
    return status;
}

/* Numbers `object` and those under it from `position` on, and returns the next free number. */
static int walk(hwloc_topology_t topology, hwloc_obj_t object, int position, struct stop *stops,
                int count)
{
    for (int i = 0; i < count; i++)
        if (stops[i].object == object)
            stops[i].position = position;
    position++;
    for (hwloc_obj_t child = hwloc_get_next_child(topology, object, NULL); child;
         child = hwloc_get_next_child(topology, object, child))
        position = walk(topology, child, position, stops, count);
    return position;
}

static rondo_status sort_stops(const char *file, struct stop *stops, int count)
{
    qsort(stops, count, sizeof *stops, compare_stops);
    /* Discovery is slow, so it is left out where it can change nothing. A file is always loaded, so
     * that a bad one is reported by a small job too. */
    if (!file && count_places(stops, count) <= PLACES_WITH_ONE_RING)
        return RONDO_OK;

    hwloc_topology_t topology;
    rondo_status status = topology_load(file, &topology);
    if (status == RONDO_OK)
        status = find_objects(topology, stops, count);
    if (status != RONDO_OK)
        return status;
    walk(topology, hwloc_get_root_obj(topology), 0, stops, count);
    qsort(stops, count, sizeof *stops, compare_stops);
    return RONDO_OK;
}

rondo_status topology_order(const char *file, const struct site *sites, int count, int ring_id,
                            int *order)
{
    struct stop *stops = calloc(count, sizeof *stops);
    if (!stops)
        return FAIL_NO_MEMORY("the ring's order");
    for (int i = 0; i < count; i++)
        stops[i] = (struct stop){.site = &sites[i], .index = i, .position = OUTSIDE_THE_TREE};
    rondo_status status = sort_stops(file, stops, count);
    /* The remainder of a negative id, such as RONDO_NO_RING, is never 1. */
    for (int i = 0; i < count && status == RONDO_OK; i++)
        order[i] = stops[ring_id % 2 == 1 ? count - 1 - i : i].index;
    free(stops);
    return status;
}
