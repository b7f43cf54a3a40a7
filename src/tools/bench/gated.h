/* Times a batch on the device alone: it is all queued behind a gate before any of it runs. */
#ifndef RONDO_BENCH_GATED_H
#define RONDO_BENCH_GATED_H

#include "tools/bench/state.h"

/* Gives the slowest rank's time for one run, or infinity if some rank could not queue them all. */
bool gated_batch(struct rank *self, int runs, double *microseconds);

#endif
