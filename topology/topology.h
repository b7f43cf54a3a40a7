/* What hwloc knows of this node, as the order in which a ring should visit its ranks. */
#ifndef RONDO_TOPOLOGY_TOPOLOGY_H
#define RONDO_TOPOLOGY_TOPOLOGY_H

#include <rondo/status.h>
#include <stdint.h>

enum { BUS_ID_BYTES = 16, SITE_CPU_WORDS = 16 };

/* Where a rank is. Ranks send it to each other, so it holds the system's numbers and not hwloc's,
 * which differ between cgroups. */
struct site {
    uint64_t cpus[SITE_CPU_WORDS]; /* a bit for each processor that it may run on */
    char bus_id[BUS_ID_BYTES];     /* its GPU's, as "0000:1b:00.0" in either case, or empty */
};

/* The calling thread's site, with no GPU. It does not load the topology. */
void site_of_thread(struct site *site);

/* How many processors the sites have between them. */
int site_count_cpus(const struct site *sites, int count);

/* In these two, `file` is an hwloc XML file to use in place of discovery, or NULL. The topology is
 * loaded when first needed, and kept. They are thread-safe. */

/* Fills `order` with the indexes of the sites, so that neighbours are near: by their GPUs where
 * they have them, and else by their processors. Odd ring ids run the other way round. */
rondo_status topology_order(const char *file, const struct site *sites, int count, int ring_id,
                            int *order);

/* Picks, for the site at `index`, one of the GPUs nearest to its processors. Sites that have the
 * same nearest GPUs are spread over them. */
rondo_status topology_nearest_gpu(const char *file, const struct site *sites, int count, int index,
                                  const char (*bus_ids)[BUS_ID_BYTES], int gpus, int *gpu);

#endif
