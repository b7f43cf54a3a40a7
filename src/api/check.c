/* Checks arguments. */
#include "api/check.h"

static const char *const buffer_names[] = {[PLACE_INPUT] = "in", [PLACE_OUTPUT] = "out"};

rondo_status check_comm(rondo_comm *comm, const char *name)
{
    if (!comm)
        return FAIL_NULL(name);
    if (atomic_load_explicit(&comm->ready, memory_order_acquire))
        return RONDO_OK;
    if (fault_status(&comm->fault))
        return fault_report(&comm->fault, NULL);
    return FAIL(RONDO_ERROR_ARGUMENT,
                "%s is still being set up; wait for its request, or end its group, first", name);
}

rondo_status check_type(rondo_type type, const struct type_info **info)
{
    *info = type_find(type);
    return *info ? RONDO_OK
                 : FAIL(RONDO_ERROR_ARGUMENT, "type is %d, which is no rondo_type", type);
}

rondo_status check_buffer(const char *name, const void *base, size_t blocks, size_t count,
                          const struct type_info *type, struct buffer *buffer)
{
    *buffer = (struct buffer){0};
    if (__builtin_mul_overflow(count, type->bytes, &buffer->block_bytes) ||
        __builtin_mul_overflow(buffer->block_bytes, blocks, &buffer->bytes) ||
        buffer->bytes > PTRDIFF_MAX)
        return FAIL(RONDO_ERROR_ARGUMENT, "count is %zu, so %s would be larger than any memory",
                    count, name);
    if (!buffer->bytes)
        return RONDO_OK;
    if (!base)
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is NULL, but count is %zu", name, count);
    if ((uintptr_t)base & (type->alignment - 1))
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is %p, but %s needs a multiple of %zu", name, base,
                    type->name, type->alignment);
    buffer->base = (char *)base;
    buffer->memory = memory_of(base);
    return RONDO_OK;
}

rondo_status check_overlap(struct collective *call, size_t own_offset)
{
    const struct buffer *in = &call->buffers[PLACE_INPUT], *out = &call->buffers[PLACE_OUTPUT];
    const struct buffer *smaller = in->bytes <= out->bytes ? in : out,
                        *larger = smaller == in ? out : in;
    uintptr_t small = (uintptr_t)smaller->base, large = (uintptr_t)larger->base;
    if (!smaller->bytes || small + smaller->bytes <= large || large + larger->bytes <= small)
        return RONDO_OK;
    call->in_place = small == large + own_offset;
    if (call->in_place)
        return RONDO_OK;
    return FAIL(RONDO_ERROR_ARGUMENT,
                "in and out overlap, but not in place: %s would start %zu bytes into %s",
                buffer_names[smaller == out], own_offset, buffer_names[larger == out]);
}

rondo_status check_for_stream(const struct collective *call, int device)
{
    for (size_t i = 0; i < COUNT_OF(call->buffers); i++) {
        const struct buffer *buffer = &call->buffers[i];
        if (buffer->bytes && buffer->memory.kind == MEMORY_PAGEABLE)
            return FAIL(
                RONDO_ERROR_ARGUMENT,
                "%s is pageable memory, and a stream needs device, managed or pinned memory",
                buffer_names[i]);
        if (buffer->memory.kind == MEMORY_DEVICE && buffer->memory.device != device)
            return FAIL(RONDO_ERROR_ARGUMENT,
                        "%s is on device %d, and the communicator on device %d", buffer_names[i],
                        buffer->memory.device, device);
    }
    return RONDO_OK;
}

rondo_status check_device(int device)
{
    if (device < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "device %d is not a GPU's number", device);
    const struct device_table *table;
    int devices;
    rondo_status status = device_start(&table, &devices);
    if (!status && device >= devices)
        return FAIL(RONDO_ERROR_ARGUMENT, "device %d is not one of the %d that CUDA shows", device,
                    devices);
    return status;
}
