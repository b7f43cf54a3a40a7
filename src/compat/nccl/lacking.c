/* Exports what Rondo does not provide, so that NCCL's own library is never handed a communicator of
 * ours. No refusal reads its arguments. */
#include "compat/nccl/internal.h"

#include <stdio.h>

struct team {
    int ranks, rank, stride;
};

static ncclResult_t lack(const char *function)
{
    return group_keep(NULL, refuse(ncclInvalidUsage, "Rondo does not provide %s", function));
}

/* For a function that cannot return an error. */
static void lack_aloud(const char *function)
{
    lack(function);
    fprintf(stderr, "rondo nccl: %s does nothing here\n", function);
}

#define DEFINE(type, name, ...) \
    type name(void);            \
    type name(void)             \
    {                           \
        __VA_ARGS__;            \
    }                           \
    PROFILED(name);
#define RESULT(name) DEFINE(ncclResult_t, name, return lack(#name))
#define GROUP_END(name) \
    DEFINE(ncclResult_t, name, group_give_up("Rondo does not provide " #name); return lack(#name))
#define NUMBER(name) DEFINE(int, name, lack_aloud(#name); return -1)
#define TEAM(name) DEFINE(struct team, name, lack_aloud(#name); return (struct team){0, -1, 0})
#define NOTHING(name) DEFINE(void, name, lack_aloud(#name))

#define TOPIC(title)
#define LACKS(kind, name) kind(name)
#include "compat/nccl/lacking.def"
