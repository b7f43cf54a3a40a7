/* Puts Rondo's libnccl.so.2 before all other libraries of the ranks. */
#include "tools/run/nccl.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "/libnccl.so.2"

/* The build tree comes first, and then an installation, which may have been moved. */
static bool find_library(char found[PATH_MAX])
{
    static const char *const folders[] = {"src/compat/nccl/.libs", "../lib/rondo/nccl/lib"};
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) {
        const char *home = dirname(program);
        for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
            snprintf(path, sizeof path, "%s/%s" LIBRARY, home, folders[i]);
            if (realpath(path, found))
                return true;
        }
    }
    return realpath(NCCL_FOLDER LIBRARY, found) != NULL;
}

bool nccl_preload(void)
{
    char library[PATH_MAX], *list;
    if (!find_library(library)) {
        fprintf(stderr, "rondo-run: --nccl needs %s: %s\n", NCCL_FOLDER LIBRARY, strerror(errno));
        return false;
    }
    if (strpbrk(library, " :")) {
        fprintf(stderr, "rondo-run: LD_PRELOAD cannot hold '%s', with its space or colon\n",
                library);
        return false;
    }
    const char *others = getenv("LD_PRELOAD");
    bool set = asprintf(&list, "%s%s%s", library, others ? ":" : "", others ? others : "") >= 0;
    if (set) {
        set = setenv("LD_PRELOAD", list, true) == 0;
        free(list);
    }
    if (!set)
        perror("rondo-run: cannot set LD_PRELOAD");
    return set;
}
