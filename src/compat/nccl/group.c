/* Groups: Rondo's, and the communicators that each must outlive. */
#include "compat/nccl/internal.h"

#include <stdlib.h>

struct use {
    struct use *next;
    ncclComm_t comm;
};

static _Thread_local struct group {
    int depth;
    ncclResult_t first_error;
    struct use *uses;
} group;

bool group_is_open(void)
{
    return group.depth > 0;
}

bool group_holds(ncclComm_t comm)
{
    const struct use *use = group.uses;
    while (use && use->comm != comm)
        use = use->next;
    return use != NULL;
}

ncclResult_t group_keep(ncclComm_t comm, ncclResult_t result)
{
    bool needed = comm && group.depth && !group_holds(comm);
    struct use *use = needed ? malloc(sizeof *use) : NULL;
    if (use) {
        *use = (struct use){group.uses, comm};
        group.uses = use;
    } else if (comm) {
        comm->users--;
    }
    if (needed && !use)
        result = refuse(ncclSystemError, "there is no memory for a group");
    if (group.depth && !group.first_error && result != ncclInProgress)
        group.first_error = result;
    return result;
}

ncclResult_t ncclGroupStart(void)
{
    group.depth++;
    return result_of(rondo_group_begin());
}

ncclResult_t ncclGroupEnd(void)
{
    if (!group.depth)
        return refuse(ncclInvalidUsage, "ncclGroupEnd: this thread has no group to end");
    ncclResult_t result = result_of(rondo_group_end());
    if (--group.depth)
        return result;
    struct group ended = group;
    group = (struct group){0};
    for (struct use *use = ended.uses, *next; use; use = next) {
        next = use->next;
        pthread_mutex_lock(&use->comm->lock);
        if (!result && use->comm->making)
            result = ncclInProgress;
        pthread_mutex_unlock(&use->comm->lock);
        use->comm->users--;
        free(use);
    }
    return ended.first_error && (!result || result == ncclInProgress) ? ended.first_error : result;
}

PROFILED(ncclGroupStart);
PROFILED(ncclGroupEnd);
