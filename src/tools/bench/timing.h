/* The times of an operation at one size. */
#ifndef RONDO_BENCH_TIMING_H
#define RONDO_BENCH_TIMING_H

#include "tools/bench/state.h"

/* Microseconds for one call or message, on the slowest rank. */
struct times {
    double call;                  /* by the host's clock */
    double gated;                 /* in stream mode; infinite if no batch fitted behind the gate */
    double computation, together; /* for --overlap */
};

bool measure(struct rank *self, struct times *times);

double clock_microseconds(void);

#endif
