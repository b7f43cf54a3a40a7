/* Counts spare descriptors without opening them, which would take the last from another thread. */
#include "base/descriptors.h"

#include "base/error.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

/* The kernel gives out the lowest number, so the highest are the likeliest to be free. */
int descriptors_spare(int wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT_MAX)
        return wanted;
    int spare = 0;
    for (int fd = (int)limit.rlim_cur - 1; fd >= 0 && spare < wanted; fd--)
        spare += fcntl(fd, F_GETFD) < 0;
    return spare;
}

rondo_status descriptors_require(int wanted, const char *library)
{
    int spare = descriptors_spare(wanted);
    if (spare == wanted)
        return RONDO_OK;
    return FAIL(RONDO_ERROR_NO_MEMORY, "%s needs %d descriptors to spare, and the process has %d",
                library, wanted, spare);
}
