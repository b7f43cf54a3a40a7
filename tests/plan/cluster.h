/* Times real plans on a simulated cluster, step by step. It knows nothing of the cost model.
 *
 * A rank has one clock, and runs its plan as the engines do: once for each slice, round by round,
 * sending without waiting and then receiving. Ranks are not in step, so slices and rounds pipeline
 * as far as the plans let them. A node has one link, which its ranks' messages take in turn, in
 * each direction apart. The switches never block, and neither does an edge that is full. A vector
 * is spread evenly over its parts. */
#ifndef RONDO_TESTS_PLAN_CLUSTER_H
#define RONDO_TESTS_PLAN_CLUSTER_H

#include "plan/plan.h"

/* In seconds, and in bytes a second. */
struct hardware {
    const char *name;
    double near_latency, far_latency;
    double near_overhead, far_overhead; /* at each end of a message */
    double block_overhead;              /* for each block of a list */
    double copy_speed, reduce_speed, link_speed;
    double (*slice_bytes)(const struct layout *layout, const struct plan *plan);
};

extern const struct hardware host_hardware, stream_hardware;

/* What all ranks do in one algorithm, without the lists of blocks. */
struct script;

/* A script that is ONE_NODE has node 0 stand for all, which is exact where each node's plans are
 * those of the one before, shifted. It needs nodes of one size, in rank order. */
enum coverage { ALL_NODES, ONE_NODE };

/* NULL where a rank names more than `most_peers` outside its node, or where ONE_NODE does not hold
 * of the nodes that are sampled. */
struct script *script_record(const struct layout *layout, struct plan_key key,
                             enum coverage coverage, int most_peers);
void script_free(struct script *script);

/* The longest that a rank's plan took to build, at the better of two tries, in seconds of this
 * thread's processor time. */
double script_build_seconds(const struct script *script);

/* When the last rank ends a call of that many bytes; infinite if the engine has no room for it. It
 * runs at most `most_slices` whole slices, at least 2, and each further one adds what the last did.
 */
double script_seconds(const struct script *script, const struct hardware *hardware, double bytes,
                      int most_slices);

#endif
