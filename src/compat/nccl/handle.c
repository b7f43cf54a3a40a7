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
                                  .told = ATOMIC_FLAG_INIT,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    return comm;
}

/* A failure to make it stays with the communicator, so the request's status is not needed. */
static bool is_made(ncclComm_t comm)
{
    bool done = true;
    if (comm->blocking)
        return true;
    pthread_mutex_lock(&comm->lock);
    if (comm->making)
        rondo_test(&comm->making, &done);
    pthread_mutex_unlock(&comm->lock);
    return done;
}

/* Another thread may be testing the request, so this cannot wait for it. */
static void await_making(ncclComm_t comm)
{
    while (!is_made(comm))
        usleep(POLL_MICROSECONDS);
}

ncclResult_t handle_destroy(ncclComm_t comm)
{
    await_making(comm);
    ncclResult_t result = result_of(rondo_comm_free(&comm->ranks));
    if (result)
        return result;
    belongings_free(comm);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
    return ncclSuccess;
}

ncclResult_t handle_enter(ncclComm_t comm)
{
    if (!comm)
        return group_keep(NULL, refuse(ncclInvalidArgument, "the communicator is NULL"));
    comm->users++;
    await_making(comm);
    return ncclSuccess;
}

ncclResult_t handle_leave(ncclComm_t comm, ncclResult_t result)
{
    return group_keep(comm, result);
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
    pthread_t waiter;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + GRACE_NANOSECONDS) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + GRACE_NANOSECONDS) % SECOND;
    bool waiting = !comm->users && is_made(comm) &&
                   pthread_create(&waiter, NULL, await_calls, comm->ranks) == 0;
    if (waiting && pthread_timedjoin_np(waiter, NULL, &deadline) == 0)
        return;
    rondo_comm_abort(comm->ranks, "it gave up calls that were under way");
    if (waiting)
        pthread_join(waiter, NULL);
}

static ncclResult_t check_free(ncclComm_t comm, const char *function)
{
    return group_holds(comm)
               ? refuse(ncclInvalidUsage, "%s: the communicator is in a group that has not ended",
                        function)
               : ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ncclResult_t result = check_free(comm, __func__);
    if (!comm || result)
        return result;
    handle_interrupt(comm);
    while (comm->users)
        usleep(POLL_MICROSECONDS);
    return handle_destroy(comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ncclResult_t result = check_free(comm, __func__);
    return !comm || result ? result : handle_destroy(comm);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    ncclResult_t result = check_free(comm, __func__);
    if (!comm || result)
        return result;
    handle_enter(comm);
    result = result_of(rondo_comm_sync(comm->ranks));
    comm->users--;
    return result;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    if (!comm || !state)
        return REFUSE_NULL(comm ? "state" : "comm");
    *state = is_made(comm) ? comm_failure(comm) : ncclInProgress;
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
    comm->users--;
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
