/* The job that is being checked: its ranks, where each one is, and how a failure ends it. */
#ifndef RONDO_TOOLS_CHECK_JOB_H
#define RONDO_TOOLS_CHECK_JOB_H

#include "tools/check/text.h"

#include <rondo.h>
#include <sched.h>

struct place {
    char host[64];
    char gpu[40]; /* its UUID, or empty */
    cpu_set_t cpus;
};

struct job {
    rondo_comm *world;
    int rank, size;
    struct line settings; /* as the user gave them */
    int gpus;             /* that this rank sees */
    struct line no_gpu;   /* why the ranks have no GPUs */
    bool attached;
    bool shares_gpus;     /* some GPU has several ranks, which take turns at it */
    struct place *places; /* of each rank */
};

void job_start(struct job *job, bool host_only);
void job_end(struct job *job);

/* A failure ends the process, after one rank has reported it. */
void must(const struct job *job, rondo_status status);
void *job_allocate(const struct job *job, size_t count, size_t bytes);

struct line job_ask(const struct job *job, const char *fact);
int job_ask_number(const struct job *job, const char *fact);

/* Gives rank 0 every rank's bytes, for it to free, and the others NULL. */
void *job_gather(const struct job *job, const void *mine, size_t bytes);

static inline bool job_same_node(const struct job *job, int a, int b)
{
    return rondo_node(job->world, a) == rondo_node(job->world, b);
}

#endif
