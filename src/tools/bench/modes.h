/* One run of the operation, in the mode that the options ask for. */
#ifndef RONDO_BENCH_MODES_H
#define RONDO_BENCH_MODES_H

#include "tools/bench/state.h"

/* These stand around the runs of one size. The second is needed even if the first fails. */
bool mode_prepare(struct rank *self);
bool mode_release(struct rank *self);

/* A run is one of each. It is then done, or queued if it is on a stream. */
bool mode_start(struct rank *self);
bool mode_finish(struct rank *self);

/* With --graph these stand around the batches of that many runs, and all ranks call them together.
 * Without it they do nothing. */
bool mode_capture(struct rank *self, int runs);
bool mode_forget(struct rank *self);

/* Makes that many runs, or replays those that were captured. */
bool mode_run(struct rank *self, int runs);

/* Waits until the runs so far are done, and says whether they went well. */
bool mode_drain(struct rank *self);

#endif
