/* One rank's part in a run of rondo-bench. */
#ifndef RONDO_BENCH_RANK_H
#define RONDO_BENCH_RANK_H

#include "tools/bench/memory.h"
#include "tools/bench/options.h"

/* Times, checks and reports every size, and gives an exit status. A rank that cannot go on aborts
 * the communicator, so that the others end too. */
int rank_run(const struct options *options, const struct memory *memory, rondo_comm *comm);

/* Whether a call to the library went well. If not, it prints the library's reason. */
bool library_ok(rondo_status status);

#endif
