/* Keeps each thread's latest device addresses. */
#include "device/recall.h"

#include "base/clock.h"
#include "device/device.h"

enum { KEPT = 8 };
#define LIFE_SECONDS 0.005

/* Among several GPUs, an address that one frees is soon another's. */
static bool is_the_only_device(void)
{
    const rondo_device_table *table;
    int devices;
    return !device_start(&table, &devices) && devices == 1;
}

struct memory memory_recall(const void *address)
{
    static _Thread_local struct {
        unsigned next;
        struct {
            const void *address;
            struct memory memory;
            double until;
        } entries[KEPT];
    } kept;
    double now = clock_now();
    for (int i = 0; i < KEPT; i++)
        if (kept.entries[i].address == address && now < kept.entries[i].until)
            return kept.entries[i].memory;
    struct memory memory = memory_of(address);
    if (memory.kind == MEMORY_DEVICE && is_the_only_device())
        kept.entries[kept.next++ % KEPT] =
            (__typeof__(*kept.entries)){address, memory, now + LIFE_SECONDS};
    return memory;
}
