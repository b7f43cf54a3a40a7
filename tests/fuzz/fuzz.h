/* What libFuzzer calls, and the check that its targets make. */
#ifndef RONDO_TESTS_FUZZ_FUZZ_H
#define RONDO_TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "line %d: expected %s\n", __LINE__, #condition), abort()))

#endif
