/* The times of an operation at one size. */
#ifndef RONDO_BENCH_TIMING_H
#define RONDO_BENCH_TIMING_H

#include "tools/bench/state.h"

/* Microseconds for one call or message, on the slowest rank. The last two are for --overlap. */
struct times {
    double call, computation, together;
};

bool measure(struct rank *self, struct times *times);

double clock_microseconds(void);

#endif
