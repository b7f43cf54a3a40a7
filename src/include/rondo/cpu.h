/* What the plug-in that makes the CPU a device gives a program, in place of a vendor's runtime.
 * rondo.h leaves this out; see rondo_device_plugin(3). */
#ifndef RONDO_CPU_H
#define RONDO_CPU_H

#include <rondo/device.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    /* The one that Rondo uses. It allocates, and makes streams, events and graphs. */
    const rondo_device_table *table;

    /* Queues a function as a GPU would a kernel; a graph may capture it. The stream's own thread
     * calls it, so it must not wait for that stream. */
    rondo_status (*launch)(void *stream, void (*function)(void *argument), void *argument);
} rondo_cpu_runtime;

/* This is in rondo-cpu.so, not in librondo: find it with dlsym. */
extern const rondo_cpu_runtime rondo_cpu;

#ifdef __cplusplus
}
#endif

#endif
