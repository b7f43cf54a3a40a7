/* Makes twins, and frees each when its handle or its parent goes, whichever is first. */
#include "comm/twin.h"

#include "comm/setup.h"

#include <stdlib.h>

struct twin {
    rondo_comm *comm;              /* NULL once the parent has been freed */
    struct rondo_request *request; /* of its set-up */
    bool abandoned;                /* its handle was freed while it was at work */
    struct twin *next, **place;    /* among the parent's held twins, or its abandoned ones */
};

/* Guards those lists, and which thread frees a twin. Nothing else is taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void enlist(struct twin *twin, struct twin **list)
{
    twin->next = *list;
    twin->place = list;
    if (*list)
        (*list)->place = &twin->next;
    *list = twin;
}

static void delist(struct twin *twin)
{
    *twin->place = twin->next;
    if (twin->next)
        twin->next->place = twin->place;
}

/* Frees the first twin of a list, or with `only_idle` the first that needs no wait, if any. */
static bool destroy_one(struct twin **list, bool only_idle)
{
    pthread_mutex_lock(&lock);
    struct twin *twin = *list, taken = {0};
    while (twin && only_idle && !comm_idle(twin->comm))
        twin = twin->next;
    if (twin) {
        delist(twin);
        taken = *twin;
        twin->comm = NULL;
    }
    pthread_mutex_unlock(&lock);
    if (!taken.comm)
        return false;
    comm_destroy(taken.comm);
    request_release(taken.request);
    if (taken.abandoned)
        free(twin);
    return true;
}

static void sweep(rondo_comm *parent)
{
    while (destroy_one(&parent->twins.abandoned, true))
        continue;
}

/* Each rank hears only from the next. Any difference lies between some two neighbours, and no rank
 * finishes the rest of set-up without them. */
static rondo_status compare_calls(struct setup *setup, void *context)
{
    rondo_comm *comm = setup->comm;
    struct signature mine = *(struct signature *)context, theirs;
    free(context);
    int next = (comm->rank + 1) % comm->size;
    rondo_status status = mail_hear_proposal(setup, next, &theirs);
    if (!status && !signature_equal(&mine, &theirs))
        health_mismatch(comm, &mine, next, &theirs);
    return status ? status : fault_status(&comm->fault);
}

static rondo_status start(rondo_comm *parent, const struct signature *call, struct twin **made)
{
    struct twin *twin = calloc(1, sizeof *twin);
    struct signature *copy = malloc(sizeof *copy);
    rondo_status status = twin && copy ? comm_create_twin(parent, call->call, &twin->comm)
                                       : FAIL_NO_MEMORY("a persistent call");
    if (status) {
        free(twin);
        free(copy);
        return status;
    }
    *copy = *call;
    status = setup_create(twin->comm, (struct prelude){.run = compare_calls, .context = copy},
                          &twin->request);
    if (status) {
        comm_destroy(twin->comm);
        free(twin);
        return status;
    }
    pthread_mutex_lock(&lock);
    enlist(twin, &parent->twins.held);
    pthread_mutex_unlock(&lock);
    *made = twin;
    return RONDO_OK;
}

rondo_status twin_create(rondo_comm *parent, const struct signature *call, struct twin **twin)
{
    *twin = NULL;
    bool refused = call->flags & SIGNATURE_REFUSED;
    struct signature numbered = *call;
    numbered.call = ++parent->twins.made;
    rondo_status status = fault_status(&parent->fault);
    if (!status)
        status = mail_propose(parent, &numbered);
    if (!status && !refused) {
        sweep(parent);
        status = start(parent, &numbered, twin);
    }
    if (status)
        parent->fault.raise(&parent->fault, status);
    return status && !refused ? fault_report(&parent->fault, NULL) : RONDO_OK;
}

rondo_status twin_comm(struct twin *twin, rondo_comm **comm)
{
    *comm = NULL;
    if (!twin->comm)
        return FAIL(RONDO_ERROR_ARGUMENT, "the request's communicator has been freed");
    if (!request_done(twin->request))
        host_wait(twin->request);
    rondo_status status = request_result(twin->request);
    if (status)
        return status;
    /* The parent shows a failure a moment before its twins do. */
    struct fault *shared = &twin->comm->elder->fault;
    if (fault_status(shared))
        return fault_report(shared, NULL);
    *comm = twin->comm;
    return RONDO_OK;
}

void twin_free(struct twin *twin)
{
    if (!twin)
        return;
    pthread_mutex_lock(&lock);
    rondo_comm *parent = twin->comm ? twin->comm->elder : NULL;
    if (parent) {
        delist(twin);
        twin->abandoned = true;
        enlist(twin, &parent->twins.abandoned);
        parent->dependents++;
    }
    pthread_mutex_unlock(&lock);
    if (!parent) {
        free(twin);
        return;
    }
    sweep(parent);
    parent->dependents--;
}

void twins_destroy(rondo_comm *parent)
{
    while (destroy_one(&parent->twins.held, false) || destroy_one(&parent->twins.abandoned, false))
        continue;
}
