/* Counts spare descriptors by opening them. */
#include "base/descriptors.h"

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <unistd.h>

int descriptors_spare(int wanted)
{
    int fds[MANY_DESCRIPTORS], opened = 0;
    while (opened < wanted && (fds[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
        opened++;
    bool at_limit = opened < wanted && (errno == EMFILE || errno == ENFILE);
    for (int i = 0; i < opened; i++)
        close(fds[i]);
    return at_limit ? opened : wanted;
}

rondo_status descriptors_require(int wanted, const char *library)
{
    int spare = descriptors_spare(wanted);
    if (spare == wanted)
        return RONDO_OK;
    return FAIL(RONDO_ERROR_NO_MEMORY, "%s needs %d descriptors to spare, and the process has %d",
                library, wanted, spare);
}
