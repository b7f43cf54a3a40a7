/* What a test must know of the build that it runs in. */
#ifndef RONDO_TESTS_SUPPORT_BUILD_H
#define RONDO_TESTS_SUPPORT_BUILD_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* The file's path under $BUILD_DIR, or under the current folder if that is not set. */
static inline const char *built_file(const char *file, char path[PATH_MAX])
{
    const char *build = getenv("BUILD_DIR");
    snprintf(path, PATH_MAX, "%s/%s", build ? build : ".", file);
    return path;
}

static inline void name_built_file(const char *variable, const char *file)
{
    char path[PATH_MAX];
    if (setenv(variable, built_file(file, path), 1) != 0)
        abort();
}

#endif
