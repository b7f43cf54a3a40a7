/* Wraps the table of a device plug-in, so that its entries fail as a driver's would. */
#include "tests/shortage/hooks.h"

#include <rondo/device.h>

#include <dlfcn.h>
#include <string.h>

static rondo_device_entry *sound_entry;
static const rondo_device_table *sound;
static const rondo_device_services *rondo;

#define ENTRIES(X)                                                       \
    X(describe, (int a, rondo_device_info *b), (a, b))                   \
    X(stream_device, (void *a, int *b), (a, b))                          \
    X(enter, (int a), (a))                                               \
    X(copy, (void *a, const void *b, size_t c), (a, b, c))               \
    X(allocate, (size_t a, void **b), (a, b))                            \
    X(share, (size_t * a, size_t b, void **c, int *d), (a, b, c, d))     \
    X(map, (int a, size_t b, void **c), (a, b, c))                       \
    X(pin, (void *a, size_t b, void **c), (a, b, c))                     \
    X(stream_create, (bool a, void **b), (a, b))                         \
    X(stream_state, (void *a, rondo_stream_state *b), (a, b))            \
    X(stream_query, (void *a, bool *b), (a, b))                          \
    X(signal, (void *a, const rondo_device_signal *b, int c), (a, b, c)) \
    X(run, (void *a, const rondo_device_task *b), (a, b))                \
    X(convert, (void *a, const rondo_device_conversion *b), (a, b))      \
    X(copy_strided, (void *a, const rondo_device_strided *b), (a, b))    \
    X(event_create, (bool a, void **b), (a, b))                          \
    X(event_record, (void *a, void *b), (a, b))                          \
    X(event_follow, (void *a, void *b), (a, b))                          \
    X(event_query, (void *a, bool *b), (a, b))                           \
    X(event_seconds, (void *a, void *b, double *c), (a, b, c))           \
    X(graph_begin, (void *a), (a))                                       \
    X(graph_run, (void *a, void *b), (a, b))                             \
    X(graph_follow, (void *a, void *b), (a, b))                          \
    X(graph_record, (void *a, void *b, void **c), (a, b, c))

/* NOLINTBEGIN(bugprone-macro-parentheses): lists of parameters */
#define DEFINE(name, parameters, arguments)                                                \
    static rondo_status hooked_##name parameters                                           \
    {                                                                                      \
        if (hooks_strike_device("the device's " #name))                                    \
            return rondo->fail(RONDO_ERROR_NO_MEMORY, "the driver has run out of memory"); \
        return sound->name arguments;                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
ENTRIES(DEFINE)

/* The CPU plug-in keeps a buffer for good if it has no memory to note that a stream may use it. */
static void free_undisturbed(void *address)
{
    hooks_paused = true;
    sound->free(address);
    hooks_paused = false;
}

static void unmap_undisturbed(void *address, size_t bytes)
{
    hooks_paused = true;
    sound->unmap(address, bytes);
    hooks_paused = false;
}

static const rondo_device_table *hooked_entry(const rondo_device_services *services)
{
    static rondo_device_table table;
    rondo = services;
    sound = sound_entry(services);
    if (!sound)
        return NULL;
    table = *sound;
    table.free = free_undisturbed;
    table.unmap = unmap_undisturbed;
#define REPLACE(name, ...) table.name = hooked_##name;
    ENTRIES(REPLACE)
    return &table;
}

void *hooked_dlsym(void *library, const char *name)
{
    void *found = dlsym(library, name);
    if (!found || strcmp(name, "rondo_device_plugin") != 0)
        return found;
    sound_entry = found;
    return hooked_entry;
}
