/* Picks the process's device table: a plug-in's if one is named, else CUDA's if the build has it.
 */
#include "config.h"

#include "device/device.h"

#include "base/error.h"
#include "device/plugin.h"

#ifdef HAVE_CUDA
#include "device/cuda_driver.h"

static rondo_status built_in_start(const rondo_device_table **table, int *devices)
{
    *table = &cuda_table;
    return driver_start(devices);
}

static const rondo_device_table *built_in_table(void)
{
    return driver_load() ? &cuda_table : NULL;
}

const struct device_kernels *device_kernels(const rondo_device_table *table)
{
    return table == &cuda_table ? &cuda_kernels : NULL;
}

#else

static rondo_status built_in_start(const rondo_device_table **table, int *devices)
{
    *table = NULL;
    *devices = 0;
    return FAIL(RONDO_ERROR_UNSUPPORTED, "this build of Rondo has no CUDA support");
}

static const rondo_device_table *built_in_table(void)
{
    return NULL;
}

const struct device_kernels *device_kernels(const rondo_device_table *table)
{
    (void)table;
    return NULL;
}

#endif

rondo_status device_start(const rondo_device_table **table, int *devices)
{
    return plugin_is_named() ? plugin_start(table, devices) : built_in_start(table, devices);
}

const rondo_device_table *device_table(void)
{
    return plugin_is_named() ? plugin_table() : built_in_table();
}
