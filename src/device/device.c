/* Picks the process's device table: a plug-in's if one is named, else CUDA's if the build has it.
 */
#include "config.h"

#include "device/device.h"

#include "base/error.h"
#include "device/plugin.h"

#include <string.h>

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

static bool can_map(const rondo_device_table *table, int reader, int owner)
{
    int can = 0;
    return table == &cuda_table && !driver.cuDeviceCanAccessPeer(&can, reader, owner) && can;
}

/* UCX starts the driver in any process, so only a context shows that the program uses a GPU. */
static bool built_in_find_in_use(int *device)
{
    int count = 0, active = 0;
    if (!driver.cuCtxGetDevice(device))
        return true;
    if (driver.cuDeviceGetCount(&count))
        return false;
    for (*device = 0; *device < count && *device < DEVICE_LIMIT; ++*device)
        if (!driver.cuDevicePrimaryCtxGetState(*device, &(unsigned){0}, &active) && active)
            return true;
    return false;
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

static bool can_map(const rondo_device_table *table, int reader, int owner)
{
    (void)table, (void)reader, (void)owner;
    return false;
}

static bool built_in_find_in_use(int *device)
{
    *device = 0;
    return false;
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

bool device_find_in_use(int *device)
{
    const rondo_device_table *table = device_table();
    return table && (plugin_is_named() ? !table->current(device) : built_in_find_in_use(device));
}

bool device_is_reached(int device, const uint8_t uuid[DEVICE_UUID_BYTES])
{
    const rondo_device_table *table;
    int devices;
    if (device_start(&table, &devices))
        return false;
    for (int reader = 0; reader < devices; reader++) {
        rondo_device_info gpu;
        if (!table->describe(reader, &gpu) && !memcmp(gpu.uuid, uuid, sizeof gpu.uuid))
            return reader == device || can_map(table, reader, device);
    }
    return false;
}
