/* The table of operations through which Rondo uses a device. CUDA's is built in, and a plug-in is a
 * shared object that fills in another. rondo.h leaves this out; see rondo_device_plugin(3). */
#ifndef RONDO_DEVICE_H
#define RONDO_DEVICE_H

#include <rondo/status.h>
#include <rondo/types.h>

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version only adds entries at the ends of the table and the services. */
#define RONDO_DEVICE_VERSION 1

typedef enum {
    RONDO_MEMORY_PAGEABLE,
    RONDO_MEMORY_PINNED,
    RONDO_MEMORY_MANAGED,
    RONDO_MEMORY_DEVICE
} rondo_memory_kind;

typedef struct {
    rondo_memory_kind kind;
    int device;      /* of managed and device memory */
    bool exportable; /* export_buffer and reach work for it */
} rondo_memory;

typedef struct {
    uint8_t uuid[16]; /* the same in every process, unlike its number */
    char bus_id[16];  /* such as "0000:1b:00.0", or empty */
    int32_t multiprocessors;
} rondo_device_info;

/* Lets another process read a buffer. */
typedef struct {
    char handle[64];
    uint64_t offset;
} rondo_device_export;

/* Something that a stream does to 64 bits of pinned memory. */
typedef struct {
    bool waits;    /* until the word is at least the value; else it writes the value */
    void *address; /* as the device sees it */
    uint64_t value;
} rondo_device_signal;

typedef enum {
    RONDO_STREAM_ORDINARY,
    RONDO_STREAM_DEFAULT,   /* it waits for other streams, and they for it */
    RONDO_STREAM_PER_THREAD /* the handle means another one in each thread */
} rondo_stream_kind;

typedef struct {
    uint64_t id;      /* unlike its handle, never used again */
    uint64_t capture; /* the graph capture that it is in, or 0 */
} rondo_stream_state;

typedef struct {
    void *to;
    const void *from;
    rondo_type to_type, from_type;
    size_t count;
} rondo_device_conversion;

/* A copy between two arrays of one shape. Strides are in elements, and may be 0 or negative. */
enum { RONDO_DEVICE_DIMENSIONS = 16 };
typedef struct {
    void *to;
    const void *from;
    size_t element_bytes;
    int dimensions;
    int64_t shape[RONDO_DEVICE_DIMENSIONS];
    int64_t to_strides[RONDO_DEVICE_DIMENSIONS], from_strides[RONDO_DEVICE_DIMENSIONS];
} rondo_device_strided;

typedef struct rondo_device_task rondo_device_task;

typedef struct {
    int version;      /* RONDO_DEVICE_VERSION, as the plug-in was built */
    const char *name; /* for messages */

    /* These need no current device. `memory_of` may come before `start`. */
    rondo_status (*start)(int *devices);
    rondo_status (*current)(int *device);
    rondo_status (*describe)(int device, rondo_device_info *info);
    rondo_memory (*memory_of)(const void *address);
    rondo_status (*stream_device)(void *stream, int *device);
    rondo_stream_kind (*stream_kind)(void *stream);

    /* The rest work on the device that the thread has entered. Entries nest. Until it leaves, the
     * thread may allocate and wait even while a graph is being captured. */
    rondo_status (*enter)(int device);
    void (*leave)(void);

    /* Done on return, in any direction. It waits for no stream of the application's. */
    rondo_status (*copy)(void *to, const void *from, size_t bytes);

    rondo_status (*allocate)(size_t bytes, void **address);
    void (*free)(void *address);

    /* Device memory that lives while any process maps it or holds its descriptor. `share` rounds
     * `bytes` up. Only the first `zeroed` bytes are cleared. */
    rondo_status (*share)(size_t *bytes, size_t zeroed, void **address, int *fd);
    rondo_status (*map)(int fd, size_t bytes, void **address);
    void (*unmap)(void *address, size_t bytes);

    /* Lets every device's streams reach host memory, at `address`. */
    rondo_status (*pin)(void *host, size_t bytes, void **address);
    void (*unpin)(void *host);

    /* These two may be NULL where no memory is exportable. */
    rondo_status (*export_buffer)(const void *buffer, rondo_device_export *exported);
    rondo_status (*read_export)(void *to, const rondo_device_export *exported, size_t bytes);

    /* Whether streams here can now touch that device's exportable memory. */
    bool (*reach)(int peer);

    rondo_status (*stream_create)(bool urgent, void **stream); /* at the highest priority, or not */
    void (*stream_destroy)(void *stream);                      /* what is queued still runs */
    rondo_status (*stream_state)(void *stream, rondo_stream_state *state);
    rondo_status (*stream_wait)(void *stream);
    rondo_status (*stream_query)(void *stream, bool *idle);

    /* These queue work, and keep no pointer to its description. */
    rondo_status (*signal)(void *stream, const rondo_device_signal *signals, int count);
    rondo_status (*run)(void *stream, const rondo_device_task *task);
    rondo_status (*convert)(void *stream, const rondo_device_conversion *conversion);
    rondo_status (*copy_strided)(void *stream, const rondo_device_strided *copy);

    /* An event stands for what its stream held at its last record, or for nothing before one. */
    rondo_status (*event_create)(bool timed, void **event);
    void (*event_destroy)(void *event);
    rondo_status (*event_record)(void *event, void *stream);
    rondo_status (*event_follow)(void *event, void *stream); /* the stream waits for it */
    rondo_status (*event_query)(void *event, bool *reached);
    rondo_status (*event_seconds)(void *start, void *stop, double *seconds);

    /* These are all NULL on a device without graphs. `graph_end` ends the capture even if it fails.
     */
    rondo_status (*graph_begin)(void *stream);
    rondo_status (*graph_end)(void *stream, void **graph, size_t *nodes);
    rondo_status (*graph_run)(void *graph, void *stream);
    void (*graph_free)(void *graph);

    /* For a stream that is being captured: each replay waits for the event here, or records it once
     * all that the stream holds now is done. The second does not hold the stream up. Its `node`
     * starts as NULL, and with the same one again it moves the record to the later place. */
    rondo_status (*graph_follow)(void *event, void *stream);
    rondo_status (*graph_record)(void *event, void *stream, void **node);
} rondo_device_table;

#ifdef __cplusplus
}
#endif

#endif
