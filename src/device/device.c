/* Picks the device table that this build has. */
#include "config.h"

#include "device/device.h"

#include "base/error.h"

#ifdef HAVE_CUDA
#include "device/cuda_driver.h"

rondo_status device_start(const rondo_device_table **table, int *devices)
{
    *table = &cuda_table;
    return driver_start(devices);
}

const rondo_device_table *device_table(void)
{
    return driver_load() ? &cuda_table : NULL;
}

const struct device_kernels *device_kernels(const rondo_device_table *table)
{
    return table == &cuda_table ? &cuda_kernels : NULL;
}

#else

rondo_status device_start(const rondo_device_table **table, int *devices)
{
    *table = NULL;
    *devices = 0;
    return FAIL(RONDO_ERROR_UNSUPPORTED, "this build of Rondo has no CUDA support");
}

const rondo_device_table *device_table(void)
{
    return NULL;
}

const struct device_kernels *device_kernels(const rondo_device_table *table)
{
    (void)table;
    return NULL;
}

#endif
