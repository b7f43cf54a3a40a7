/* Each kind of fault in stream-ordered calls, on whatever device the memory is. */
#ifndef RONDO_TESTS_FAILURES_ON_STREAMS_H
#define RONDO_TESTS_FAILURES_ON_STREAMS_H

#include "tests/support/memory.h"
#include "tests/support/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

#define STREAM_FAULT_JOBS "3 threads; 3 processes keep-going; 3 processes keep-going" UCX

/* Each fault spends a ring, after which the parent must still work on the same stream. If the ranks
 * are processes, one is killed in the end. */
void suffer_faults_on_streams(struct rank *self, const struct memory *memory);

#ifdef __cplusplus
}
#endif

#endif
