/* Starts one rank. */
#ifndef RONDO_TOOLS_RUN_SPAWN_H
#define RONDO_TOOLS_RUN_SPAWN_H

#include "tools/run/binding.h"

#include <signal.h>
#include <sys/resource.h>

struct spawn {
    char **command;
    char **environment;
    const struct cpu_mask *cpus; /* NULL leaves it unbound */
    bool reads_input;

    /* As rondo-run found them. */
    const sigset_t *signal_mask;
    struct rlimit open_files;
};

/* Returns 0 once the program runs. Otherwise it says why not, and returns an exit status. */
int spawn_rank(const struct spawn *spawn, pid_t *pid);

#endif
