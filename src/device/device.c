/* Picks the device table that this build has. */
#include "config.h"

#include "device/device.h"

#include "base/error.h"

#ifdef HAVE_CUDA
#include "device/cuda_driver.h"

rondo_status device_start(const struct device_table **table, int *devices)
{
    *table = &cuda_table;
    return driver_start(devices);
}

const struct device_table *device_table(void)
{
    return driver_load() ? &cuda_table : NULL;
}

#else

rondo_status device_start(const struct device_table **table, int *devices)
{
    *table = NULL;
    *devices = 0;
    return FAIL(RONDO_ERROR_UNSUPPORTED, "this build of Rondo has no CUDA support");
}

const struct device_table *device_table(void)
{
    return NULL;
}

#endif
