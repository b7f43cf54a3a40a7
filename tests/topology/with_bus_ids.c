/* The CPU's plug-in, with device N at the bus id of a blueprint's GPU N. */
#include "tests/topology/blueprint.h"

#include <rondo/device.h>

#include <dlfcn.h>
#include <stdlib.h>

static const rondo_device_table *cpu;

static rondo_status describe(int device, rondo_device_info *info)
{
    rondo_status status = cpu->describe(device, info);
    snprintf(info->bus_id, sizeof info->bus_id, "0000:%02X:00.0", (uint8_t)(GPU_BUS + device));
    return status;
}

const rondo_device_table *rondo_device_plugin(const rondo_device_services *services)
{
    static rondo_device_table table;
    void *library = dlopen(getenv("TEST_SOUND_PLUGIN"), RTLD_NOW);
    if (!library) {
        services->fail(RONDO_ERROR_UNSUPPORTED, dlerror());
        return NULL;
    }
    cpu = ((rondo_device_entry *)dlsym(library, "rondo_device_plugin"))(services);
    table = *cpu;
    table.describe = describe;
    return &table;
}
