/* Runs the tests that hold on any MPI. `portable plug-in` has their buffers on a device of Rondo's
 * CPU plug-in, and finds Rondo at run time, so that the same program runs on another library. */
#include "tests/mpi/suite.h"

#include <dlfcn.h>
#include <string.h>

static void *allocate_on_device(size_t bytes)
{
    int (*allocate_there)(size_t, int, void **) = dlsym(RTLD_DEFAULT, "rondo_alloc");
    void *address;
    return allocate_there && allocate_there(bytes, rank % 2, &address) == 0 ? address : NULL;
}

static void free_on_device(void *address)
{
    int (*free_there)(void *) = dlsym(RTLD_DEFAULT, "rondo_free");
    EXPECT(free_there && free_there(address) == 0);
}

static void copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

int main(int argc, char **argv)
{
    static const struct memory device = {allocate_on_device, free_on_device, copy};
    return suite_run(portable_tables, argc > 1 && !strcmp(argv[1], "plug-in") ? &device : NULL);
}
