/* rondo_copy and rondo_copy_strided between each two memories, on the CPU plug-in. */
#include "tests/device/cpu_device.h"
#include "tests/support/tap.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES = 12 << 20, MEMORIES = 4 };

static const struct shape {
    size_t bytes, count;
    ptrdiff_t to_stride, from_stride;
} shapes[] = {{5, 1, 0, 0},
              {3, 4, 7, -3},
              {3, 1000, -5, 11},
              {1000, 5000, 1001, 1003},
              {300 << 10, 5, 301 << 10, -(300 << 10)}};

static unsigned char *expected;

static size_t first_run(const struct shape *shape, ptrdiff_t stride)
{
    return stride < 0 ? (shape->count - 1) * (size_t)-stride : 0;
}

static bool copies(unsigned char *to, const unsigned char *from, const struct shape *shape)
{
    size_t span = shape->count * (size_t)labs(shape->to_stride) + shape->bytes;
    size_t start = first_run(shape, shape->to_stride);
    from += first_run(shape, shape->from_stride);
    memset(to, 0, span);
    memset(expected, 0, span);
    for (ptrdiff_t run = 0; run < (ptrdiff_t)shape->count; run++)
        memcpy(expected + start + run * shape->to_stride, from + run * shape->from_stride,
               shape->bytes);
    rondo_status status = shape->count == 1
                              ? rondo_copy(to, from, shape->bytes)
                              : rondo_copy_strided(to + start, shape->to_stride, from,
                                                   shape->from_stride, shape->bytes, shape->count);
    return status == RONDO_OK && !memcmp(to, expected, span);
}

int main(void)
{
    cpu_device_choose();
    static const char *const names[] = {"pageable memory", "pinned memory", "device 0", "device 1"};
    static const int devices[] = {RONDO_HOST, RONDO_HOST, 0, 1};
    static unsigned char pageable[BYTES], room[BYTES / 2];
    unsigned char *buffers[] = {pageable, cpu_allocate_pinned(BYTES), cpu_allocate(0, BYTES),
                                cpu_allocate(1, BYTES)};
    expected = room;
    tap_ok(rondo_device_driver() && !strcmp(rondo_device_driver(), cpu_table()->name),
           "the driver is the plug-in");
    for (int from = 0; from < MEMORIES; from++) {
        for (size_t i = 0; i < BYTES / 2; i++)
            buffers[from][i] = (unsigned char)(1 + i % 251);
        bool good = rondo_memory_device(buffers[from] + 1) == devices[from];
        for (int to = 0; to < MEMORIES; to++)
            for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
                good &= copies(buffers[to] + BYTES / 2, buffers[from], &shapes[i]);
        tap_ok(good, "%s is recognized, and its runs are copied to each memory", names[from]);
    }
    tap_ok(rondo_copy(NULL, NULL, 0) == RONDO_OK &&
               rondo_copy(NULL, room, 1) == RONDO_ERROR_ARGUMENT &&
               rondo_copy_strided(pageable, 0, room, 0, SIZE_MAX / 2, 3) == RONDO_ERROR_ARGUMENT,
           "NULL is refused unless nothing is copied, and so is too large a size");
    for (int i = 1; i < MEMORIES; i++)
        cpu_free(buffers[i]);
    return tap_done();
}
