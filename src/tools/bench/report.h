/* What rondo-bench prints, as a table or as JSON. Rank 0 alone calls these. */
#ifndef RONDO_BENCH_REPORT_H
#define RONDO_BENCH_REPORT_H

#include "tools/bench/timing.h"

struct result {
    struct times times;
    bool right; /* on every rank */
};

void report_begin(const struct options *options, int ranks, const int *ring_order);
void report_size(const struct options *options, int ranks, int size_index, struct result result);

/* A pass that has not finished is the last. */
void report_end(const struct options *options, bool finished);

#endif
