/* The one table of operations through which Rondo uses a GPU. Nothing else calls its driver. */
#ifndef RONDO_DEVICE_DEVICE_H
#define RONDO_DEVICE_DEVICE_H

#include "device/memory.h"

#include <stdint.h>

enum { DEVICE_LIMIT = 64, DEVICE_BUS_ID_BYTES = 16 };

struct device_info {
    uint8_t uuid[16]; /* the same in every process, unlike its number */
    char bus_id[DEVICE_BUS_ID_BYTES];
    int32_t multiprocessors;
};

/* Lets another process read a buffer in `exportable` memory. */
struct device_export {
    char handle[64];
    uint64_t offset;
};

/* Something that a stream does to 64 bits of mapped memory, with no kernel. */
struct device_signal {
    bool waits;    /* until the word is at least the value; else it writes the value */
    void *address; /* as the device sees it */
    uint64_t value;
};

enum stream_kind {
    STREAM_ORDINARY,
    STREAM_DEFAULT,   /* it waits for other streams, and they for it */
    STREAM_PER_THREAD /* the handle means another one in each thread */
};

struct stream_state {
    uint64_t id;      /* unlike its handle, never used again */
    uint64_t capture; /* the graph capture that it is in, or 0 */
};

struct device_table {
    /* These need no current device. */
    rondo_status (*current)(int *device);
    rondo_status (*describe)(int device, struct device_info *info);
    struct memory (*memory_of)(const void *address);

    /* The rest work on the device that the thread has entered. Entries nest. Until it leaves, the
     * thread may allocate and wait even while a graph is being captured. */
    rondo_status (*enter)(int device);
    void (*leave)(void);

    /* Waits for all of its streams, the application's too. */
    rondo_status (*drain)(void);

    /* Done on return, in any direction. */
    rondo_status (*copy)(void *to, const void *from, size_t bytes);

    rondo_status (*allocate)(size_t bytes, void **address);
    void (*free)(void *address);

    /* Device memory that lives while any process maps it or holds its descriptor. `share` rounds
     * `bytes` up. Only the first `zeroed` bytes are cleared. */
    rondo_status (*share)(size_t *bytes, size_t zeroed, void **address, int *fd);
    rondo_status (*map)(int fd, size_t bytes, void **address);
    void (*unmap)(void *address, size_t bytes);

    rondo_status (*pin)(void *host, size_t bytes, void **address);
    void (*unpin)(void *host);

    rondo_status (*export_buffer)(const void *buffer, struct device_export *exported);
    rondo_status (*read_export)(void *to, const struct device_export *exported, size_t bytes);

    /* Whether kernels here can now touch that device's `exportable` memory. */
    bool (*reach)(int peer);

    rondo_status (*stream_create)(bool urgent, void **stream); /* at the highest priority, or not */
    void (*stream_destroy)(void *stream);
    rondo_status (*stream_state)(void *stream, struct stream_state *state);
    rondo_status (*stream_wait)(void *stream);
    rondo_status (*stream_query)(void *stream, bool *idle);
    enum stream_kind (*stream_kind)(void *stream);
    rondo_status (*signal)(void *stream, const struct device_signal *signals, int count);

    rondo_status (*event_create)(void **event);
    void (*event_destroy)(void *event);

    /* What is queued in `later` from now on waits for what is in `earlier` now. */
    rondo_status (*order)(void *earlier, void *event, void *later);

    /* Loads the image once for each device, and finds a kernel in it, ready to launch. */
    rondo_status (*find_kernel)(const void *image, const char *name, void **kernel);
    rondo_status (*launch)(void *kernel, int blocks, int threads, void *argument, void *stream);
};

/* Starts the driver. RONDO_ERROR_UNSUPPORTED says whether the build, driver or GPU is missing. */
rondo_status device_start(const struct device_table **table, int *devices);

/* The table, if a driver is installed, without starting it; else NULL. */
const struct device_table *device_table(void);

#endif
