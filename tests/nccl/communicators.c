/* NCCL's ways to make and end a communicator, and how its failures read. */
#define RONDO_NCCL_ALONE
#include "tests/nccl/cases.h"

#include "base/clock.h"

#include <pthread.h>

static unsigned everyone(const struct member *member)
{
    return (1U << member->size) - 1;
}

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

/* Freeing GPU memory waits for the whole GPU, so no rank does it while another is in a call. */
static void end_together(const struct member *member, ncclComm_t comm,
                         ncclResult_t (*end)(ncclComm_t))
{
    rank_barrier(member->self);
    EXPECT_SUCCESS(end(comm));
    rank_barrier(member->self);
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

/* The call may hear of the failure itself. */
static void expect_failure(const struct member *m, size_t count, ncclResult_t failure)
{
    ncclResult_t result = ncclAllGather(m->in, m->out, count, ncclFloat, m->comm, m->stream);
    EXPECT(result == ncclSuccess || result == failure);
    EXPECT_NCCL(await_change(m->comm, ncclSuccess), failure);
}

static void refusals(const struct member *m)
{
    ncclConfig_t unset = {0};
    ncclComm_t comm;
    EXPECT_NCCL(ncclAllReduce(m->in, m->out, 1, ncclNumTypes, ncclSum, m->comm, m->stream),
                ncclInvalidArgument);
    EXPECT_SAID("no data type 12");
    EXPECT_NCCL(ncclAllReduce(m->in, m->out, 1, ncclInt, ncclNumOps, m->comm, m->stream),
                ncclInvalidArgument);
    EXPECT_SAID("no operator 5");
    EXPECT_NCCL(ncclAllReduce(m->in, m->out, 1, ncclInt, ncclSum, NULL, m->stream),
                ncclInvalidArgument);
    EXPECT_NCCL(ncclCommSplit(m->comm, 0, 0, &comm, &unset), ncclInvalidArgument);
    EXPECT_SAID("NCCL_CONFIG_INITIALIZER");
    EXPECT_NCCL(ncclGroupEnd(), ncclInvalidUsage);

    EXPECT_SUCCESS(ncclGroupStart());
    EXPECT_NCCL(ncclRecv(m->out, 1, ncclInt, -2, m->comm, m->stream), ncclInvalidArgument);
    EXPECT_NCCL(ncclSend(m->in, 1, ncclInt, m->size, m->comm, m->stream), ncclInvalidArgument);
    EXPECT_NCCL(ncclCommAbort(m->comm), ncclInvalidUsage);
    EXPECT_NCCL(ncclGroupEnd(), ncclInvalidArgument);
    EXPECT(find_members(m, m->comm) == everyone(m));
}

static void *abort_soon(void *comm)
{
    clock_sleep(0.2);
    EXPECT_SUCCESS(ncclCommAbort(comm));
    return NULL;
}

/* Rank 0 calls alone. Beside other threads it then waits on the host, and else in its stream. */
static void abort_from_watchdog(struct member *member)
{
    pthread_t watchdog;
    if (member->rank == 0) {
        EXPECT(pthread_create(&watchdog, NULL, abort_soon, member->comm) == 0);
        EXPECT_NCCL(
            ncclAllGather(member->in, member->out, 1, ncclInt, member->comm, member->stream),
            job_says("processes") ? ncclSuccess : ncclRemoteError);
        pthread_join(watchdog, NULL);
        member->comm = NULL;
    } else {
        EXPECT_NCCL(await_change(member->comm, ncclSuccess), ncclRemoteError);
        EXPECT_SAID("aborted");
    }
}

void test_failures(const struct rank *self, const struct memory *memory)
{
    struct member member = member_open(self, memory);
    if (job_says("processes")) /* threads would overwrite each other's last error */
        refusals(&member);
    expect_failure(&member, self->rank == 1 ? 1000 : 1024, ncclInvalidUsage);
    EXPECT_SAID("rank 1");
    EXPECT_SAID("all_gather(1000 x float32)");
    member_close(&member);

    member = member_open(self, memory);
    abort_from_watchdog(&member);
    member_close(&member);
}

void test_death(const struct rank *self, const struct memory *memory)
{
    struct member member = member_open(self, memory);
    int dead = self->size - 1;
    if (self->rank == dead)
        rank_die(self);
    expect_failure(&member, 1, ncclRemoteError);
    EXPECT_SAID("rank 2");
    ncclComm_t rest;
    EXPECT_SUCCESS(ncclCommShrink(member.comm, &dead, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    EXPECT(find_members(&member, rest) == everyone(&member) >> 1);
    end_together(&member, rest, ncclCommDestroy);
    member_close(&member);
}
