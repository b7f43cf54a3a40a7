/* Tests of NCCL's interface that are the same on every device. `memory` is the rank's, and its
 * thread is on that device. The harness's own communicator only carries ids. */
#ifndef RONDO_TESTS_NCCL_CASES_H
#define RONDO_TESTS_NCCL_CASES_H

#include "compat/nccl/nccl.h"
#include "tests/support/memory.h"
#include "tests/support/ranks.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXPECT_NCCL(call, wanted) expect_nccl(__FILE__, __LINE__, #call, call, wanted)
#define EXPECT_SUCCESS(call) EXPECT_NCCL(call, ncclSuccess)
#define EXPECT_SAID(text) \
    (strstr(ncclGetLastError(NULL), text) ? (void)0 : FAIL("it said: %s", ncclGetLastError(NULL)))

void expect_nccl(const char *file, int line, const char *call, ncclResult_t got,
                 ncclResult_t wanted);

struct member {
    const struct rank *self;
    const struct memory *memory;
    ncclComm_t comm;
    int rank, size;
    unsigned char *in, *out;
    cudaStream_t stream;
};

/* All ranks call these two. */
ncclUniqueId share_id(const struct rank *self);
struct member member_open(const struct rank *self, const struct memory *memory);
void member_close(struct member *member);

/* Waits until the communicator is no longer in that state, and gives the next. */
ncclResult_t await_change(ncclComm_t comm, ncclResult_t state);

/* An all-reduce on `comm` shows which of the job's ranks it has, a bit for each. */
unsigned find_members(const struct member *member, ncclComm_t comm);

unsigned everyone(const struct member *member);

/* All ranks call it, each with its handle or NULL. */
void end_together(const struct member *member, ncclComm_t comm, ncclResult_t (*end)(ncclComm_t));

void test_operations(const struct rank *self, const struct memory *memory);
void test_communicators(const struct rank *self, const struct memory *memory);
void test_failures(const struct rank *self, const struct memory *memory);
void test_death(const struct rank *self, const struct memory *memory);

#ifdef __cplusplus
}
#endif

#endif
