/* Stream-ordered calls show to a profiler as NVTX ranges. */
#include "tests/device/cpu_device.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NULL where the build lacks NVTX's header. */
static const char *ranges;

static void calls_are_ranges(struct rank *self)
{
    EXPECT_OK(rondo_barrier(self->comm, rondo_now()));
    EXPECT_OK(rondo_barrier(self->comm, rondo_on_ring()));
    EXPECT_OK(rondo_group_begin());
    EXPECT_OK(rondo_barrier(self->comm, rondo_on_ring()));
    EXPECT_OK(rondo_barrier(self->comm, rondo_on_ring()));
    EXPECT_OK(rondo_group_end());
    EXPECT_OK(rondo_comm_sync(self->comm));
    if (strcmp(ranges, "barrier{}group{}") != 0)
        FAIL("the ranges are \"%s\"", ranges);
}

static const char *reason_to_skip(void)
{
    return ranges ? NULL : "the build lacks NVTX's header";
}

static const struct test tests[] = {
    {"a call or a group on a stream is one NVTX range", calls_are_ranges, "2 processes"},
};

int main(int argc, char **argv)
{
    char path[PATH_MAX];
    const char *build = getenv("BUILD_DIR");
    snprintf(path, sizeof path, "%s/tests/failures/.libs/nvtx_tool.so", build ? build : ".");
    void *tool = dlopen(path, RTLD_NOW);
    if (!tool)
        FAIL("%s", dlerror());
    ranges = dlsym(tool, "nvtx_ranges");
    EXPECT(setenv("NVTX_INJECTION64_PATH", path, true) == 0);
    cpu_device_choose();
    return ranks_main(argc, argv,
                      &(struct suite){tests, COUNT_OF(tests), 60, cpu_device_of, reason_to_skip});
}
