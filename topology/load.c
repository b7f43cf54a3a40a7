/* Loads hwloc's trees, and keeps them. */
#include "topology/load.h"

#include "base/error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct loaded {
    struct loaded *next;
    hwloc_topology_t topology;
    char file[]; /* empty for this machine */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded *all_loaded;

/* GPUs are matched by PCI bus id, so these add nothing. gl connects to X servers, which can hang;
 * x86 moves the calling thread over every processor; the others start a GPU's runtime. */
static const char *const unwanted_components[] = {"gl",   "x86",  "opencl",   "cuda",
                                                  "nvml", "rsmi", "levelzero"};

static rondo_status discover(hwloc_topology_t topology)
{
    /* This fails for a component that hwloc was built without, which is as good. */
    for (size_t i = 0; i < COUNT_OF(unwanted_components); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted_components[i]);
    if (hwloc_topology_load(topology) != 0)
        return error_from_errno(RONDO_ERROR_UNSUPPORTED, "hwloc cannot discover this machine");
    return RONDO_OK;
}

/* hwloc reports most faults of a file as EINVAL, so the plain ones are looked for first. */
static rondo_status read_file(hwloc_topology_t topology, const char *file)
{
    char what[ERROR_TEXT_BYTES];
    snprintf(what, sizeof what, "cannot read the topology file %s", file);
    struct stat about;
    if (stat(file, &about) != 0 || access(file, R_OK) != 0)
        return error_from_errno(RONDO_ERROR_ARGUMENT, what);
    if (!S_ISREG(about.st_mode))
        return FAIL(RONDO_ERROR_ARGUMENT, "%s: it is not a regular file", what);
    if (about.st_size == 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "%s: it is empty", what);
    if (hwloc_topology_set_xml(topology, file) != 0 || hwloc_topology_load(topology) != 0)
        return FAIL(RONDO_ERROR_ARGUMENT,
                    "%s: it is not hwloc's XML, or its format is too new for the installed hwloc",
                    what);
    return RONDO_OK;
}

static rondo_status build_tree(hwloc_topology_t topology, const char *file)
{
    /* With the disallowed processors, ranks in different cgroups still see the same tree. */
    if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) != 0)
        return error_from_errno(RONDO_ERROR_UNSUPPORTED, "cannot configure hwloc");
    return *file ? read_file(topology, file) : discover(topology);
}

static rondo_status load_and_keep(const char *file, hwloc_topology_t *topology)
{
    size_t name_bytes = strlen(file) + 1;
    struct loaded *loaded = malloc(sizeof *loaded + name_bytes);
    if (!loaded || hwloc_topology_init(&loaded->topology) != 0) {
        free(loaded);
        return FAIL_NO_MEMORY("the topology");
    }
    rondo_status status = build_tree(loaded->topology, file);
    if (status != RONDO_OK) {
        hwloc_topology_destroy(loaded->topology);
        free(loaded);
        return status;
    }
    memcpy(loaded->file, file, name_bytes);
    loaded->next = all_loaded;
    all_loaded = loaded;
    *topology = loaded->topology;
    return RONDO_OK;
}

rondo_status topology_load(const char *file, hwloc_topology_t *topology)
{
    const char *name = file ? file : "";
    rondo_status status = RONDO_OK;
    pthread_mutex_lock(&lock);
    const struct loaded *loaded = all_loaded;
    while (loaded && strcmp(loaded->file, name) != 0)
        loaded = loaded->next;
    if (loaded)
        *topology = loaded->topology;
    else
        status = load_and_keep(name, topology);
    pthread_mutex_unlock(&lock);
    return status;
}
