/* The search for one ring. It is pure, and knows nothing of machines. */
#ifndef RONDO_TOPOLOGY_SEARCH_H
#define RONDO_TOPOLOGY_SEARCH_H

#include <rondo/status.h>
#include <stdint.h>

/* Up to this many places the result is the best that there is: 16 GPUs and the network. */
enum { SEARCH_EXACT_PLACES = 17 };

/* Of an edge, or of a ring: the least bandwidth of its edges, and the sum of their costs. */
struct worth {
    int bandwidth;
    uint64_t cost;
};

struct search {
    int places;
    const struct worth *edges; /* from a to b at [a * places + b] */
};

struct worth search_rate(const struct search *search, const int *ring);

/* Replaces `ring` if it finds one with more bandwidth, or with as much and less cost. Either starts
 * at place 0. */
rondo_status search_improve(const struct search *search, int *ring);

#endif
