/* Gives each rank a GPU near its processors. */
#include "topology/topology.h"

#include "base/error.h"
#include "topology/load.h"
#include "topology/locate.h"

#include <stdbool.h>
#include <stdlib.h>

struct candidate {
    hwloc_obj_t home; /* the deepest object above the GPU that has processors; NULL if unknown */
    int nearness;     /* to the site last rated */
    bool nearest;     /* to the site that is choosing */
};

struct choice {
    hwloc_topology_t topology;
    hwloc_cpuset_t cpus; /* scratch */
    struct candidate *candidates;
    int gpus;
    int best; /* the highest nearness to the site last rated */
};

/* A deeper common ancestor is nearer. For a site that spans several packages that is always the
 * machine, so a GPU beside some of its processors breaks the tie. */
static int nearness(const struct choice *choice, hwloc_obj_t site, hwloc_obj_t home)
{
    if (!site || !home)
        return -1;
    hwloc_obj_t common = hwloc_get_common_ancestor_obj(choice->topology, site, home);
    return 2 * common->depth + hwloc_bitmap_intersects(choice->cpus, home->cpuset);
}

static rondo_status rate_gpus(struct choice *choice, const struct site *site)
{
    hwloc_obj_t object = NULL;
    rondo_status status = locate_cpus(choice->topology, site, choice->cpus, &object);
    choice->best = -1;
    for (int i = 0; i < choice->gpus; i++) {
        struct candidate *candidate = &choice->candidates[i];
        candidate->nearness = nearness(choice, object, candidate->home);
        if (candidate->nearness > choice->best)
            choice->best = candidate->nearness;
    }
    return status;
}

static bool rated_the_same_nearest(const struct choice *choice)
{
    for (int i = 0; i < choice->gpus; i++)
        if (choice->candidates[i].nearest != (choice->candidates[i].nearness == choice->best))
            return false;
    return true;
}

static int next_nearest(const struct choice *choice, int gpu)
{
    do
        gpu = (gpu + 1) % choice->gpus;
    while (!choice->candidates[gpu].nearest);
    return gpu;
}

/* Sites with the same nearest GPUs take them in turn, by index, so they agree without talking. */
static rondo_status choose(struct choice *choice, const struct site *sites, int index, int *gpu)
{
    rondo_status status = rate_gpus(choice, &sites[index]);
    for (int i = 0; i < choice->gpus; i++)
        choice->candidates[i].nearest = choice->candidates[i].nearness == choice->best;
    *gpu = next_nearest(choice, -1);
    for (int earlier = 0; earlier < index && status == RONDO_OK; earlier++) {
        status = rate_gpus(choice, &sites[earlier]);
        if (rated_the_same_nearest(choice))
            *gpu = next_nearest(choice, *gpu);
    }
    return status;
}

static void find_homes(struct choice *choice, const char (*bus_ids)[BUS_ID_BYTES])
{
    for (int i = 0; i < choice->gpus; i++) {
        hwloc_obj_t device = locate_gpu(choice->topology, bus_ids[i]);
        if (device)
            choice->candidates[i].home = hwloc_get_non_io_ancestor_obj(choice->topology, device);
    }
}

rondo_status topology_nearest_gpu(const char *file, const struct site *sites, int count, int index,
                                  const char (*bus_ids)[BUS_ID_BYTES], int gpus, int *gpu)
{
    if (index < 0 || index >= count)
        return FAIL(RONDO_ERROR_ARGUMENT, "site %d is not among the %d given", index, count);
    if (gpus < 1)
        return FAIL(RONDO_ERROR_UNSUPPORTED, "there is no GPU to choose from");
    *gpu = 0;
    if (!file && gpus == 1)
        return RONDO_OK;

    struct choice choice = {.gpus = gpus};
    rondo_status status = topology_load(file, &choice.topology);
    if (status != RONDO_OK)
        return status;
    choice.cpus = hwloc_bitmap_alloc();
    choice.candidates = calloc(gpus, sizeof *choice.candidates);
    if (choice.cpus && choice.candidates) {
        find_homes(&choice, bus_ids);
        status = choose(&choice, sites, index, gpu);
    } else {
        status = FAIL_NO_MEMORY("the choice of a GPU");
    }
    free(choice.candidates);
    hwloc_bitmap_free(choice.cpus);
    return status;
}
