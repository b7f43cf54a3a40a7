/* The seeded random test of every operation, for the host and for GPUs.
 *
 * $TEST_SEED picks other cases. $TEST_CASES is how many to run, or a range such as 17-17. */
#ifndef RONDO_TESTS_SUPPORT_RANDOM_H
#define RONDO_TESTS_SUPPORT_RANDOM_H

#include "tests/support/trial.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each run of this many cases has every operation under every algorithm. */
enum { CASES_IN_DECK = TRIAL_OPERATIONS * TRIAL_ALGORITHMS };

/* A case depends only on these arguments, so it can be run alone. */
struct trial random_trial(uint64_t seed, size_t number, int rank, int size,
                          const struct memory *memory);

/* Runs that many cases, and more if it must to have had every operation, type, operator, mode and
 * algorithm. The job's words are part of the seed. */
void random_test(const struct rank *self, const struct memory *memory, size_t cases);

#ifdef __cplusplus
}
#endif

#endif
