/* Cuts a strided copy into runs of bytes, and copies them on the host. */
#include "base/convert.h"

#include <string.h>

/* A dimension that only continues the run, or the dimension inside it, lengthens that. */
static void add_outer_dimension(struct strided_runs *runs, int64_t length, int64_t to_step,
                                int64_t from_step)
{
    if (!runs->dimensions && to_step == (int64_t)runs->bytes && from_step == to_step) {
        runs->bytes *= (size_t)length;
        return;
    }
    runs->count *= (size_t)length;
    __typeof__(&runs->axes[0]) next = runs->axes + runs->dimensions;
    if (runs->dimensions && to_step == next[-1].to_step * next[-1].length &&
        from_step == next[-1].from_step * next[-1].length) {
        next[-1].length *= length;
        return;
    }
    next->length = length;
    next->to_step = to_step;
    next->from_step = from_step;
    runs->dimensions++;
}

struct strided_runs strided_runs_of(const rondo_device_strided *copy)
{
    struct strided_runs runs = {.to = copy->to, .from = copy->from, .bytes = copy->element_bytes};
    for (int i = 0; i < copy->dimensions; i++)
        if (!copy->shape[i])
            return runs;
    runs.count = 1;
    int64_t bytes = (int64_t)copy->element_bytes;
    for (int i = copy->dimensions - 1; i >= 0; i--)
        if (copy->shape[i] > 1)
            add_outer_dimension(&runs, copy->shape[i], copy->to_strides[i] * bytes,
                                copy->from_strides[i] * bytes);
    return runs;
}

static inline __attribute__((always_inline)) void
copy_line(const struct strided_runs *runs, char *to, const char *from, size_t bytes)
{
    int64_t to_step = runs->axes[0].to_step, from_step = runs->axes[0].from_step;
    for (int64_t i = 0, length = runs->axes[0].length; i < length; i++)
        memcpy(to + i * to_step, from + i * from_step, bytes);
}

/* With a constant size, memcpy is one instruction. */
static void copy_fastest_dimension(const struct strided_runs *runs, char *to, const char *from)
{
    if (runs->bytes == 1)
        copy_line(runs, to, from, 1);
    else if (runs->bytes == 2)
        copy_line(runs, to, from, 2);
    else if (runs->bytes == 4)
        copy_line(runs, to, from, 4);
    else if (runs->bytes == 8)
        copy_line(runs, to, from, 8);
    else
        copy_line(runs, to, from, runs->bytes);
}

static void copy_dimension(const struct strided_runs *runs, int axis, char *to, const char *from)
{
    if (!axis) {
        copy_fastest_dimension(runs, to, from);
        return;
    }
    for (int64_t i = 0; i < runs->axes[axis].length; i++)
        copy_dimension(runs, axis - 1, to + i * runs->axes[axis].to_step,
                       from + i * runs->axes[axis].from_step);
}

void copy_strided_on_host(const rondo_device_strided *copy)
{
    const struct strided_runs runs = strided_runs_of(copy);
    if (runs.dimensions)
        copy_dimension(&runs, runs.dimensions - 1, runs.to, runs.from);
    else if (runs.count)
        memcpy(runs.to, runs.from, runs.bytes);
}
