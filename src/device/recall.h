/* Remembers for a moment which addresses were device memory, since threads that ask the driver at
 * the same time each wait several microseconds for it. */
#ifndef RONDO_DEVICE_RECALL_H
#define RONDO_DEVICE_RECALL_H

#include "device/memory.h"

/* Like memory_of, but an address that was just freed on `device` may still pass for that device's.
 * So it is only for the buffers of its streams, whose kernels treat every kind alike. */
struct memory memory_recall(const void *address, int device);

#endif
