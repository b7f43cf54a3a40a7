/* A communicator once it has a handle: who is using it, what can be asked of it, and its end. */
#include "compat/nccl/internal.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 200, GRACE_NANOSECONDS = 100 * 1000 * 1000, SECOND = 1000000000 };

ncclComm_t handle_create(int device, bool blocking)
{
    ncclComm_t comm = malloc(sizeof *comm);
    if (comm)
        *comm = (struct ncclComm){.device = device,
                                  .blocking = blocking,
                                  .holders = 1,
                                  .told = ATOMIC_FLAG_INIT,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    return comm;
}

/* A failure to make it stays with the communicator, so the request's status is not needed. */
bool handle_is_made(ncclComm_t comm)
{
    bool done = true;
    if (comm->blocking)
        return true;
    pthread_mutex_lock(&comm->lock);
    if (comm->making)
        rondo_test(&comm->making, &done);
    ncclComm_t parent = done ? comm->parent : NULL;
    if (parent)
        comm->parent = NULL;
    pthread_mutex_unlock(&comm->lock);
    if (parent)
        handle_release(parent);
    return done;
}

/* Another thread may be testing the request, so this cannot wait for it. */
static void await_making(ncclComm_t comm)
{
    while (!handle_is_made(comm))
        usleep(POLL_MICROSECONDS);
}

void handle_release(ncclComm_t comm)
{
    if (--comm->holders)
        return;
    await_making(comm);
    if (comm->has_waiter)
        pthread_join(comm->waiter, NULL);
    result_of(rondo_comm_free(&comm->ranks));
    belongings_free(comm);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
}

ncclResult_t handle_enter(ncclComm_t comm)
{
    if (!comm)
        return group_keep(NULL, refuse(ncclInvalidArgument, "the communicator is NULL"));
    comm->holders++;
    await_making(comm);
    return ncclSuccess;
}

static void *await_calls(void *ranks)
{
    rondo_comm_sync(ranks);
    return NULL;
}

/* NCCL's abort is local, and frameworks end with it as a matter of course. Rondo's fails every
 * rank, among them one that has yet to finish the last call, so it is kept for when it is needed.
 */
void handle_interrupt(ncclComm_t comm)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + GRACE_NANOSECONDS) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + GRACE_NANOSECONDS) % SECOND;
    if (comm->holders == 1 && !comm->has_waiter && handle_is_made(comm) &&
        pthread_create(&comm->waiter, NULL, await_calls, comm->ranks) == 0) {
        comm->has_waiter = pthread_timedjoin_np(comm->waiter, NULL, &deadline) != 0;
        if (!comm->has_waiter)
            return;
    }
    rondo_comm_abort(comm->ranks, "it gave up calls that were under way");
}

/* In a group it is freed at the end, since another's calls may stand before its own in a stream. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    if (comm)
        handle_interrupt(comm);
    return group_keep(comm, ncclSuccess);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    return group_keep(comm, ncclSuccess);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    if (!comm || group_finalizes(comm))
        return ncclSuccess;
    handle_enter(comm);
    return group_keep(comm, result_of(rondo_comm_sync(comm->ranks)));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    if (!comm || !state)
        return REFUSE_NULL(comm ? "state" : "comm");
    *state = handle_is_made(comm) ? comm_failure(comm) : ncclInProgress;
    return ncclSuccess;
}

static ncclResult_t ask(ncclComm_t comm, int (*question)(const rondo_comm *), int *answer)
{
    ncclResult_t result = handle_enter(comm);
    if (result)
        return result;
    *answer = question(comm->ranks);
    if (*answer < 0 && !(result = comm_failure(comm)))
        result = refuse(ncclInvalidUsage, "the group that makes the communicator has not ended");
    handle_release(comm);
    return result;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *ranks)
{
    return ranks ? ask(comm, rondo_size, ranks) : REFUSE_NULL("ranks");
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return rank ? ask(comm, rondo_rank, rank) : REFUSE_NULL("rank");
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    if (!comm || !device)
        return REFUSE_NULL(comm ? "device" : "comm");
    *device = comm->device;
    return ncclSuccess;
}

PROFILED(ncclCommAbort);
PROFILED(ncclCommDestroy);
PROFILED(ncclCommFinalize);
PROFILED(ncclCommGetAsyncError);
PROFILED(ncclCommCount);
PROFILED(ncclCommUserRank);
PROFILED(ncclCommCuDevice);
