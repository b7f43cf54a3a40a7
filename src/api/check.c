/* Checks arguments. */
#include "api/check.h"

#include "transports/shm/heap.h"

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

rondo_status check_size(const char *name, size_t blocks, size_t count, const struct type_info *type,
                        struct buffer *buffer)
{
    *buffer = (struct buffer){0};
    if (__builtin_mul_overflow(count, type->bytes, &buffer->block_bytes) ||
        __builtin_mul_overflow(buffer->block_bytes, blocks, &buffer->bytes) ||
        buffer->bytes > PTRDIFF_MAX)
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is %zu, which is more than any memory holds", name,
                    count);
    return RONDO_OK;
}

rondo_status check_base(const char *name, const void *base, size_t first,
                        const struct type_info *type, struct buffer *buffer)
{
    if (!buffer->bytes)
        return RONDO_OK;
    if (!base)
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is NULL, but must hold %zu bytes", name,
                    buffer->bytes);
    if ((uintptr_t)base & (type->alignment - 1))
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is %p, but %s needs a multiple of %zu", name, base,
                    type->name, type->alignment);
    buffer->base = (char *)base;
    buffer->memory = memory_of(buffer->base + first);
    if (!memory_on_device(buffer->memory))
        buffer->memory.exportable = heap_may_lend(buffer->base + first, buffer->bytes);
    return RONDO_OK;
}

rondo_status check_buffer(const char *name, const void *base, size_t blocks, size_t count,
                          const struct type_info *type, struct buffer *buffer)
{
    rondo_status status = check_size("count", blocks, count, type, buffer);
    return status ? status : check_base(name, base, 0, type, buffer);
}

rondo_status check_for_stream(const char *name, const struct buffer *buffer, int device)
{
    if (buffer->base && buffer->memory.kind == MEMORY_PAGEABLE)
        return FAIL(RONDO_ERROR_ARGUMENT,
                    "%s is pageable memory, and a stream needs device, managed or pinned memory",
                    name);
    if (buffer->memory.kind == MEMORY_DEVICE && buffer->memory.device != device)
        return FAIL(RONDO_ERROR_ARGUMENT, "%s is on device %d, and the communicator on device %d",
                    name, buffer->memory.device, device);
    return RONDO_OK;
}

rondo_status check_device(int device)
{
    if (device < 0)
        return FAIL(RONDO_ERROR_ARGUMENT, "device %d is not a GPU's number", device);
    const rondo_device_table *table;
    int devices;
    rondo_status status = device_start(&table, &devices);
    if (!status && device >= devices)
        return FAIL(RONDO_ERROR_ARGUMENT, "device %d is not one of the %d that %s shows", device,
                    devices, table->name);
    return status;
}
