/* Holds a stream of the CPU device up until the host lets it go. */
#ifndef RONDO_TESTS_DEVICE_HOLD_H
#define RONDO_TESTS_DEVICE_HOLD_H

#include "base/clock.h"
#include "tests/device/cpu_device.h"

#include <stdatomic.h>

static inline void await_release(void *released)
{
    while (!atomic_load((atomic_bool *)released))
        clock_sleep(2e-4);
}

static inline void hold(void *stream, atomic_bool *released)
{
    *released = false;
    cpu_launch(stream, await_release, (void *)released);
}

/* Work that should be held up, and is not, gets the time to run too early. */
static inline void release_late(atomic_bool *released)
{
    clock_sleep(0.02);
    *released = true;
}

#endif
