/* The few calls of NVML that Rondo makes, with the types and numbers of nvml.h. */
#include "tests/topology/fake_nvml.h"

#include <string.h>

enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NOT_FOUND = 6, NO_DRIVER = 9 };
enum { NO_LINK = -1, INACTIVE = -2, SWITCH = -3, PROCESSOR = -4 };

struct pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, const int **gpu);
int nvmlDeviceGetNvLinkState(const int *gpu, unsigned link, unsigned *active);
int nvmlDeviceGetNvLinkVersion(const int *gpu, unsigned link, unsigned *version);
int nvmlDeviceGetNvLinkRemoteDeviceType(const int *gpu, unsigned link, unsigned *type);
int nvmlDeviceGetNvLinkRemotePciInfo_v2(const int *gpu, unsigned link, struct pci *pci);

struct fake_nvml fake_nvml;

/* A GPU's handle points to its slot. */
static int far_end(const int *handle, unsigned link)
{
    const struct blueprint *machine = &fake_nvml.machine;
    int gpu = (int)(handle - machine->gpu_slots), left = (int)link - 1;
    if (link == 0)
        return INACTIVE;
    for (int other = 0; other < machine->gpus; other++)
        if ((left -= machine->links[gpu][other]) < 0)
            return other;
    if ((left -= machine->switch_links[gpu]) < 0)
        return SWITCH;
    return left < fake_nvml.processor_links ? PROCESSOR : NO_LINK;
}

int nvmlInit_v2(void)
{
    fake_nvml.starts += !fake_nvml.broken;
    return fake_nvml.broken ? NO_DRIVER : SUCCESS;
}

int nvmlShutdown(void)
{
    fake_nvml.stops++;
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, const int **gpu)
{
    if (fake_nvml.starts == fake_nvml.stops)
        return UNINITIALIZED;
    for (int i = 0; i < fake_nvml.machine.gpus; i++) {
        char name[32];
        snprintf(name, sizeof name, "0000:%02x:00.0", GPU_BUS + i);
        *gpu = &fake_nvml.machine.gpu_slots[i];
        if (i != fake_nvml.hidden_gpu && !strcmp(name, bus_id))
            return SUCCESS;
    }
    return NOT_FOUND;
}

int nvmlDeviceGetNvLinkState(const int *gpu, unsigned link, unsigned *active)
{
    *active = far_end(gpu, link) != INACTIVE;
    return far_end(gpu, link) == NO_LINK ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetNvLinkVersion(const int *gpu, unsigned link, unsigned *version)
{
    *version = fake_nvml.version;
    return far_end(gpu, link) == NO_LINK ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const int *gpu, unsigned link, unsigned *type)
{
    int end = far_end(gpu, link);
    *type = end == SWITCH ? 2 : end == PROCESSOR ? 1 : 0;
    return SUCCESS;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const int *gpu, unsigned link, struct pci *pci)
{
    int end = far_end(gpu, link);
    if (end == SWITCH || end == PROCESSOR)
        return NOT_SUPPORTED;
    *pci = (struct pci){.bus = GPU_BUS + (end == INACTIVE ? fake_nvml.machine.gpus - 1 : end)};
    return SUCCESS;
}
