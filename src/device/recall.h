/* Remembers for a moment which addresses were device memory, since threads that ask the driver at
 * the same time each wait several microseconds for it. */
#ifndef RONDO_DEVICE_RECALL_H
#define RONDO_DEVICE_RECALL_H

#include "device/memory.h"

/* Like memory_of, but an address that was just freed and given out again may still pass for what it
 * was. So it is only for the buffers of streams, whose kernels treat every kind alike. It never
 * names the wrong GPU, as it remembers nothing in a process that sees several. */
struct memory memory_recall(const void *address);

#endif
