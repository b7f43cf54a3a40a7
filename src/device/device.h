/* Finds the one table through which Rondo uses a GPU. Nothing else calls its driver. */
#ifndef RONDO_DEVICE_DEVICE_H
#define RONDO_DEVICE_DEVICE_H

#include "device/memory.h"

#include <rondo/device.h>

enum { DEVICE_LIMIT = 64, DEVICE_UUID_BYTES = sizeof((rondo_device_info *)0)->uuid };

/* Starts the driver, or the plug-in that RONDO_DEVICE_PLUGIN names. RONDO_ERROR_UNSUPPORTED says
 * whether the build, driver or GPU is missing, or what is wrong with the plug-in. */
rondo_status device_start(const rondo_device_table **table, int *devices);

/* The table, if a driver or plug-in loads, without starting it; else NULL. */
const rondo_device_table *device_table(void);

/* Whether the GPU with that id is `device`, or one in this process's sight that can map its memory.
 */
bool device_is_reached(int device, const uint8_t uuid[DEVICE_UUID_BYTES]);

struct launch {
    void *kernel;
    int blocks, threads;
    const void *argument;
    size_t bytes; /* it may be less than the kernel's one argument has room for */
    void *stream;
    bool early; /* it may start as the kernel before it ends, and waits for that one itself */
};

/* How Rondo's own kernels run. They take the place of `run`, `convert` and `copy_strided`. */
struct device_kernels {
    /* Loads the image once for each device, and finds a kernel in it, ready to launch. */
    rondo_status (*find)(const void *image, const char *name, void **kernel);

    /* Whether it was compiled for a GPU on which a launch can be `early`. */
    bool (*can_start_early)(void *kernel);

    rondo_status (*launch)(const struct launch *launch);
};

/* The thread's device, or else the first that the process uses. It starts none. */
bool device_find_in_use(int *device);

/* NULL for a plug-in's table. */
const struct device_kernels *device_kernels(const rondo_device_table *table);

#endif
