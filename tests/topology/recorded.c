/* Ring 0 of the real machines in the folder $TEST_TOPOLOGIES, against the best scores in the table
 * of its README.md. A score counts the hops that cross a package, a NUMA node, a host bridge and a
 * topmost PCIe switch. It is worked out here from hwloc's own tree, as that file defines it. */
#include "tests/topology/shuffle.h"
#include "topology/load.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { SHUFFLES = 20, LEVELS = 4 };

static bool is_gpu(const struct hwloc_pcidev_attr_s *pci)
{
    return (pci->vendor_id == 0x10de || pci->vendor_id == 0x1002) &&
           (pci->class_id == 0x0300 || pci->class_id == 0x0302 || pci->class_id == 0x0380 ||
            pci->class_id == 0x1200);
}

/* 0 is the host bridge, 1 the root port, and 2 the switch under it. */
static hwloc_obj_t bridge_above(hwloc_obj_t gpu, int depth)
{
    int above = 0;
    for (hwloc_obj_t at = gpu->parent; at->type == HWLOC_OBJ_BRIDGE; at = at->parent)
        above++;
    for (; above > depth; above--)
        gpu = gpu->parent;
    return gpu;
}

static void score_hop(hwloc_topology_t tree, hwloc_obj_t a, hwloc_obj_t b, int score[LEVELS])
{
    hwloc_obj_t x = hwloc_get_non_io_ancestor_obj(tree, a);
    hwloc_obj_t y = hwloc_get_non_io_ancestor_obj(tree, b), package = NULL;
    bool differ = false;
    while ((package = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PACKAGE, package)))
        differ |= hwloc_bitmap_intersects(package->cpuset, x->cpuset) !=
                  hwloc_bitmap_intersects(package->cpuset, y->cpuset);
    score[0] += differ;
    score[1] += !hwloc_bitmap_isequal(x->nodeset, y->nodeset);
    score[2] += bridge_above(a, 0) != bridge_above(b, 0);
    score[3] += bridge_above(a, 2) != bridge_above(b, 2);
}

static int find_gpus(hwloc_topology_t tree, hwloc_obj_t *gpus, struct site *sites)
{
    int count = 0;
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_pcidev(tree, at)) && count < MOST_SITES;) {
        const struct hwloc_pcidev_attr_s *pci = &at->attr->pcidev;
        if (!is_gpu(pci))
            continue;
        sites[count] = (struct site){0};
        snprintf(sites[count].bus_id, BUS_ID_BYTES, "%04x:%02x:%02x.%x", (uint16_t)pci->domain,
                 pci->bus, pci->dev, pci->func);
        gpus[count++] = at;
    }
    return count;
}

static bool has_score(const char *file, hwloc_topology_t tree, int expected_gpus, const char *best)
{
    hwloc_obj_t gpus[MOST_SITES];
    struct site sites[MOST_SITES];
    int count = find_gpus(tree, gpus, sites);
    for (int seed = 0; seed < SHUFFLES && count > 0; seed++) {
        struct waypoint route[MOST_SITES];
        int score[LEVELS] = {0};
        if (!route_shuffled(file, sites, count, 0, false, seed, route))
            return false;
        for (int i = 0; i < count; i++)
            score_hop(tree, gpus[route[i].site], gpus[route[(i + 1) % count].site], score);
        char text[64];
        snprintf(text, sizeof text, "%d/%d/%d/%d", score[0], score[1], score[2], score[3]);
        if (strcmp(text, best) != 0) {
            tap_note("shuffle %d scores %s", seed, text);
            return false;
        }
    }
    return count == expected_gpus;
}

static void test_file(const char *folder, const char *name, int gpus, const char *best)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/%s", folder, name);
    hwloc_topology_t tree;
    if (topology_load(file, &tree) == RONDO_OK)
        tap_ok(has_score(file, tree, gpus, best), "%s: %d GPUs, %s", name, gpus, best);
    else if (!tap_ok(strstr(name, "-v3") && strstr(rondo_last_error(), "too new"),
                     "%s is refused for its format", name))
        tap_note("%s", rondo_last_error());
}

int main(void)
{
    const char *folder = getenv("TEST_TOPOLOGIES");
    if (!folder || !*folder) {
        tap_skip("recorded machines", "TEST_TOPOLOGIES names no folder");
        return tap_done();
    }
    char line[PATH_MAX], name[64], gpus[8], best[32];
    snprintf(line, sizeof line, "%s/README.md", folder);
    FILE *table = fopen(line, "r");
    int rows = 0;
    while (table && fgets(line, sizeof line, table)) {
        if (sscanf(line, "| `%63[^`]` |%*[^|]|%*[^|]|%*[^|]| %7s |%*[^|]| %31[^|]", name, gpus,
                   best) != 3)
            continue;
        best[strlen(best) - 1] = '\0';
        test_file(folder, name, (int)strtol(gpus, NULL, 10), best);
        rows++;
    }
    if (table)
        fclose(table);
    tap_ok(rows > 0, "the folder's README.md lists machines");
    return tap_done();
}
