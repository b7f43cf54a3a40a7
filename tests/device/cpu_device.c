/* Reaches the CPU plug-in as a program does, through dlsym. */
#include "tests/device/cpu_device.h"
#include "tests/support/build.h"

#include "tests/support/pattern.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const rondo_cpu_runtime *runtime;

void cpu_device_choose(void)
{
    name_built_file("RONDO_DEVICE_PLUGIN", "plugins/.libs/rondo-cpu.so");
}

int cpu_device_of(int rank)
{
    return job_says("one-device") ? 0 : rank % CPU_DEVICES;
}

int ranks_main_on_cpu_devices(int argc, char **argv, const struct test *tests, size_t count)
{
    cpu_device_choose();
    return ranks_main(argc, argv, &(struct suite){tests, count, 120, cpu_device_of, NULL});
}

static void find_runtime(void)
{
    const char *path = getenv("RONDO_DEVICE_PLUGIN");
    EXPECT(path);
    void *library = dlopen(path, RTLD_NOW);
    runtime = library ? dlsym(library, "rondo_cpu") : NULL;
    if (!runtime)
        FAIL("%s", dlerror());
}

static const rondo_cpu_runtime *cpu_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_runtime);
    return runtime;
}

const rondo_device_table *cpu_table(void)
{
    return cpu_runtime()->table;
}

void *cpu_allocate(int device, size_t bytes)
{
    void *address;
    EXPECT_OK(cpu_table()->enter(device));
    EXPECT_OK(cpu_table()->allocate(bytes, &address));
    cpu_table()->leave();
    return address;
}

void *cpu_allocate_pinned(size_t bytes)
{
    void *host, *address;
    EXPECT(posix_memalign(&host, CACHE_LINE, bytes) == 0);
    EXPECT_OK(cpu_table()->pin(host, bytes, &address));
    return host;
}

void cpu_free(void *address)
{
    if (cpu_table()->memory_of(address).kind == RONDO_MEMORY_DEVICE) {
        cpu_table()->free(address);
        return;
    }
    cpu_table()->unpin(address);
    free(address);
}

void *cpu_stream_create(int device)
{
    void *stream;
    EXPECT_OK(cpu_table()->enter(device));
    EXPECT_OK(cpu_table()->stream_create(false, &stream));
    cpu_table()->leave();
    return stream;
}

void cpu_stream_wait(void *stream)
{
    EXPECT_OK(cpu_table()->stream_wait(stream));
}

void cpu_stream_destroy(void *stream)
{
    cpu_table()->stream_destroy(stream);
}

void cpu_launch(void *stream, void (*function)(void *argument), void *argument)
{
    EXPECT_OK(cpu_runtime()->launch(stream, function, argument));
}

static unsigned char *take(const struct memory *memory, enum memory_kind kind, enum purpose purpose,
                           size_t bytes)
{
    (void)purpose;
    int device;
    EXPECT_OK(cpu_table()->stream_device(memory->stream, &device));
    if (kind == DEVICE_MEMORY)
        return cpu_allocate(device, bytes);
    if (kind == PINNED_MEMORY)
        return cpu_allocate_pinned(bytes);
    void *buffer = NULL;
    EXPECT(kind == PAGEABLE_MEMORY && posix_memalign(&buffer, CACHE_LINE, bytes) == 0);
    return buffer;
}

static void give_back(unsigned char *buffer)
{
    cpu_free(buffer);
}

static void copy(const struct memory *memory, void *to, const void *from, size_t bytes)
{
    cpu_stream_wait(memory->stream);
    memcpy(to, from, bytes);
}

struct memory cpu_memory_open(const struct rank *self)
{
    int device = cpu_device_of(self->rank);
    unsigned kinds = 1 << PAGEABLE_MEMORY | 1 << DEVICE_MEMORY | 1 << PINNED_MEMORY;
    EXPECT_OK(cpu_table()->enter(device));
    return (struct memory){take, give_back, copy, kinds, GUARD_BYTES, cpu_stream_create(device)};
}

void cpu_memory_close(struct memory *memory)
{
    cpu_stream_wait(memory->stream);
    cpu_stream_destroy(memory->stream);
    cpu_table()->leave();
}
