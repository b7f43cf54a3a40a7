/* rondo-run's command line. */
#ifndef RONDO_TOOLS_RUN_OPTIONS_H
#define RONDO_TOOLS_RUN_OPTIONS_H

#include <stdbool.h>

/* Its own exit statuses, as a shell has them. */
enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

struct options {
    int ranks;
    bool keep_going;
    bool bind;
    bool nccl;
    char **command;
};

/* It exits after --help, --version or a bad argument. */
struct options options_parse(int argc, char **argv);

#endif
