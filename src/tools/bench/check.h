/* Fills a rank's buffers, and checks what an operation makes of them. */
#ifndef RONDO_BENCH_CHECK_H
#define RONDO_BENCH_CHECK_H

#include "tools/bench/state.h"

/* Poisons the output, and then writes new data to the input, which may be a part of it. */
bool fill_buffers(struct rank *self);

/* Makes one run on new data, so that nothing which earlier runs left behind can pass for its
 * result. `right` is for all the ranks. */
bool check(struct rank *self, bool *right);

#endif
