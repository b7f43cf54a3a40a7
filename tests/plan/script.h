/* A script's inside, which script.c writes and cluster.c plays. */
#ifndef RONDO_TESTS_PLAN_SCRIPT_H
#define RONDO_TESTS_PLAN_SCRIPT_H

#include "tests/plan/cluster.h"

enum deed {
    SEND,
    SHARE,  /* with the node */
    AWAIT,  /* a message that was sent */
    LISTEN, /* for one that was shared */
    COPY,
    REDUCE
};

struct action {
    int phase; /* twice the round, and one more in a step that receives */
    int rank;
    enum deed deed;
    int peer; /* or in a reduction, the number of sources */
    int width;
};

struct script {
    const struct layout *layout;
    struct plan *sample;    /* for what all ranks' plans have in common */
    int ranks;              /* those below this have actions */
    struct action *actions; /* by phase */
    int count, room;
    double build_seconds;
};

#endif
