/* What the tests of NCCL's interface share. */
#define RONDO_NCCL_ALONE
#include "tests/nccl/cases.h"

#include "base/clock.h"

enum { ROOM = 1 << 20 };

void expect_nccl(const char *file, int line, const char *call, ncclResult_t got,
                 ncclResult_t wanted)
{
    if (got != wanted)
        expect_fail(file, line, "%s gave %d, not %d: %s", call, (int)got, (int)wanted,
                    ncclGetLastError(NULL));
}

ncclUniqueId share_id(const struct rank *self)
{
    ncclUniqueId id;
    if (self->rank == 0)
        EXPECT_SUCCESS(ncclGetUniqueId(&id));
    EXPECT_OK(rondo_broadcast(&id, &id, sizeof id, RONDO_BYTE, 0, self->comm, rondo_now()));
    return id;
}

struct member member_open(const struct rank *self, const struct memory *memory)
{
    struct member member = {self,
                            memory,
                            .rank = self->rank,
                            .size = self->size,
                            .in = memory->take(memory, DEVICE_MEMORY, FOR_INPUT, ROOM),
                            .out = memory->take(memory, DEVICE_MEMORY, FOR_OUTPUT, ROOM),
                            .stream = memory->stream};
    EXPECT_SUCCESS(ncclCommInitRank(&member.comm, self->size, share_id(self), self->rank));
    rank_barrier(self);
    return member;
}

void member_close(struct member *member)
{
    rank_barrier(member->self);
    EXPECT_SUCCESS(ncclCommDestroy(member->comm));
    member->memory->give_back(member->in);
    member->memory->give_back(member->out);
}

ncclResult_t await_change(ncclComm_t comm, ncclResult_t state)
{
    ncclResult_t now = state;
    for (double deadline = clock_now() + 20; now == state && clock_now() < deadline;
         clock_sleep(1e-3))
        EXPECT_SUCCESS(ncclCommGetAsyncError(comm, &now));
    return now;
}

unsigned find_members(const struct member *member, ncclComm_t comm)
{
    unsigned bits = 1U << member->rank;
    member->memory->copy(member->memory, member->in, &bits, sizeof bits);
    EXPECT_SUCCESS(
        ncclAllReduce(member->in, member->out, 1, ncclUint32, ncclSum, comm, member->stream));
    member->memory->copy(member->memory, &bits, member->out, sizeof bits);
    return bits;
}

unsigned everyone(const struct member *member)
{
    return (1U << member->size) - 1;
}

/* Freeing GPU memory waits for the whole GPU, so no rank does it while another is in a call. */
void end_together(const struct member *member, ncclComm_t comm, ncclResult_t (*end)(ncclComm_t))
{
    rank_barrier(member->self);
    EXPECT_SUCCESS(end(comm));
    rank_barrier(member->self);
}
