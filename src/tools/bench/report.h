/* What rondo-bench prints, as a table or as JSON. Rank 0 alone calls these. */
#ifndef RONDO_BENCH_REPORT_H
#define RONDO_BENCH_REPORT_H

#include "tools/bench/options.h"

struct result {
    double microseconds; /* for one call, on the slowest rank */
    bool right;          /* on every rank */
};

void report_begin(const struct options *options, int ranks, const int *ring_order);
void report_size(const struct options *options, int ranks, int size_index, struct result result);
void report_end(const struct options *options);

#endif
