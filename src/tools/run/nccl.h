/* rondo-run --nccl. */
#ifndef RONDO_TOOLS_RUN_NCCL_H
#define RONDO_TOOLS_RUN_NCCL_H

#include <stdbool.h>

/* Changes this process's environment, which the ranks inherit, or prints why it cannot. */
bool nccl_preload(void);

#endif
