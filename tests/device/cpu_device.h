/* Lets a test use the plug-in that makes the CPU a device. Link $(CPU_DEVICE_LIBS).
 *
 * The host may read and write device memory directly. Whatever fails here ends the test. */
#ifndef RONDO_TESTS_DEVICE_CPU_DEVICE_H
#define RONDO_TESTS_DEVICE_CPU_DEVICE_H

#include "tests/support/memory.h"
#include "tests/support/ranks.h"

#include <rondo/cpu.h>

enum { CPU_DEVICES = 4 };

/* Names the plug-in under $BUILD_DIR in the environment. It must come before any call to Rondo. */
void cpu_device_choose(void);

/* Does that, and runs a table with each rank on cpu_device_of its number. */
int ranks_main_on_cpu_devices(int argc, char **argv, const struct test *tests, size_t count);

/* Ranks take the devices in turn, or all have device 0 in a job that says `one-device`. */
int cpu_device_of(int rank);

/* The table that Rondo uses. Its `enter` and `leave` set the thread's current device. */
const rondo_device_table *cpu_table(void);

/* The second gives pinned memory, and the third takes either. */
void *cpu_allocate(int device, size_t bytes);
void *cpu_allocate_pinned(size_t bytes);
void cpu_free(void *address);

void *cpu_stream_create(int device);
void cpu_stream_wait(void *stream);
void cpu_stream_destroy(void *stream);

/* Queues a function, as a GPU would a kernel. */
void cpu_launch(void *stream, void (*function)(void *argument), void *argument);

/* Pageable, device and pinned buffers of any size, and a stream, on the rank's device. The thread
 * is on that device until it closes them. */
struct memory cpu_memory_open(const struct rank *self);
void cpu_memory_close(struct memory *memory);

#endif
