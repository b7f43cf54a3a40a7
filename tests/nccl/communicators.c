/* NCCL's ways to make and end a communicator. */
#define RONDO_NCCL_ALONE
#include "tests/nccl/cases.h"

#include "base/clock.h"

static void expect_place(ncclComm_t comm, int rank, int size)
{
    int got, device;
    EXPECT_SUCCESS(ncclCommUserRank(comm, &got));
    EXPECT(got == rank);
    EXPECT_SUCCESS(ncclCommCount(comm, &got));
    EXPECT(got == size);
    EXPECT_SUCCESS(ncclCommCuDevice(comm, &got));
    EXPECT_OK(rondo_current_device(&device));
    EXPECT(got == device);
}

/* Rank 0 joins no part, and the keys turn the others' order round. */
static void split(const struct member *member, ncclComm_t parent, ncclResult_t at_once)
{
    ncclComm_t part;
    EXPECT_NCCL(
        ncclCommSplit(parent, member->rank ? 7 : NCCL_SPLIT_NOCOLOR, -member->rank, &part, NULL),
        member->rank ? at_once : ncclSuccess);
    EXPECT(!part == !member->rank);
    if (part) {
        expect_place(part, member->size - 1 - member->rank, member->size - 1);
        EXPECT(find_members(member, part) == everyone(member) - 1);
    }
    end_together(member, part, ncclCommDestroy);
}

/* The last rank comes only once the others have seen that theirs is in progress. */
static void without_blocking(const struct member *member)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId ids[2] = {share_id(member->self), share_id(member->self)};
    ncclComm_t comm;
    ncclResult_t state = ncclInProgress;
    bool last = member->rank == member->size - 1;
    config.blocking = 0;
    if (last)
        rank_barrier(member->self);
    EXPECT_NCCL(ncclCommInitRankScalable(&comm, member->size, member->rank, 2, ids, &config),
                ncclInProgress);
    if (!last) {
        EXPECT_SUCCESS(ncclCommGetAsyncError(comm, &state));
        rank_barrier(member->self);
    }
    EXPECT(state == ncclInProgress);
    EXPECT_SUCCESS(await_change(comm, ncclInProgress));
    EXPECT(find_members(member, comm) == everyone(member));
    split(member, comm, ncclInProgress);
    end_together(member, comm, ncclCommAbort);
}

static void abort_while_making(const struct member *member)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;
    ncclComm_t comm;
    config.blocking = 0;
    EXPECT_SUCCESS(ncclGetUniqueId(&id));
    EXPECT_SUCCESS(ncclGroupStart());
    EXPECT_SUCCESS(ncclCommInitRankConfig(&comm, 2, id, 0, &config));
    EXPECT_NCCL(ncclGroupEnd(), ncclInProgress);
    end_together(member, comm, ncclCommAbort);
}

static void shrink(const struct member *member)
{
    int first = 0;
    ncclComm_t rest = NULL;
    if (member->rank) {
        EXPECT_SUCCESS(ncclCommShrink(member->comm, &first, 1, &rest, NULL, NCCL_SHRINK_DEFAULT));
        expect_place(rest, member->rank - 1, member->size - 1);
        EXPECT(find_members(member, rest) == everyone(member) - 1);
    }
    end_together(member, rest, ncclCommDestroy);
}

void test_communicators(const struct rank *self, const struct memory *memory)
{
    struct member member = member_open(self, memory);
    expect_place(member.comm, self->rank, self->size);
    split(&member, member.comm, ncclSuccess);
    without_blocking(&member);
    abort_while_making(&member);
    shrink(&member);

    /* An abort with nothing under way is this rank's own affair. */
    EXPECT(find_members(&member, member.comm) == everyone(&member));
    end_together(&member, self->rank ? NULL : member.comm, ncclCommAbort);
    if (self->rank) {
        ncclResult_t state;
        clock_sleep(0.3);
        EXPECT_SUCCESS(ncclCommGetAsyncError(member.comm, &state));
        EXPECT_SUCCESS(state);
    } else {
        member.comm = NULL;
    }
    member_close(&member);
}
