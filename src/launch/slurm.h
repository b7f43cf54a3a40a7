/* What a task of srun can learn from /proc, where Slurm's PMIx server tells it nothing. */
#ifndef RONDO_LAUNCH_SLURM_H
#define RONDO_LAUNCH_SLURM_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether this task had the PMIx job from its birth, and not from a launcher that it is. */
bool slurm_task_was_born_with_job(void);

/* The step's tasks on this node, as they were last seen. Starts as {0}. */
struct slurm_tasks {
    bool listed;
    int count;
    pid_t *pids;
};

/* A rank of this node of which no process is left, or -1. It is -1 too without srun, or where /proc
 * leaves any doubt. While no task ends, calls after the first are cheap. */
int slurm_find_ended(struct slurm_tasks *tasks);
void slurm_forget(struct slurm_tasks *tasks);

#endif
