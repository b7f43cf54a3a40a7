/* Looks up element types, and keeps the opaque ones. */
#include "base/types.h"

#include "base/error.h"
#include "base/registry.h"
#include "base/util.h"

#include <stdint.h>

#define ROW(NAME, name, bytes, alignment) [RONDO_##NAME] = {#name, bytes, alignment, false},
static const struct type_info types[] = {FOR_EACH_TYPE(ROW)};

DEFINE_REGISTRY(opaque_types, struct type_info, "opaque types", REGISTRY_IDS);

static bool is_built_in(rondo_type type)
{
    return type >= 0 && (size_t)type < COUNT_OF(types);
}

const struct type_info *type_find(rondo_type type)
{
    return is_built_in(type) ? &types[type] : registry_find(&opaque_types, type, NULL);
}

rondo_status type_add_opaque(size_t bytes, rondo_type *type)
{
    if (bytes == 0 || bytes > PTRDIFF_MAX)
        return FAIL(RONDO_ERROR_ARGUMENT, "bytes is %zu, but an element has from 1 to %td", bytes,
                    PTRDIFF_MAX);
    struct type_info info = {.name = "opaque", .bytes = bytes, .alignment = 1, .opaque = true};
    return registry_add(&opaque_types, &info, type);
}

rondo_status type_remove(rondo_type type)
{
    if (is_built_in(type))
        return FAIL(RONDO_ERROR_ARGUMENT, "type is %s, which is built in and cannot be freed",
                    types[type].name);
    if (!registry_remove(&opaque_types, type))
        return FAIL(RONDO_ERROR_ARGUMENT, "type is %d, which was never created or has been freed",
                    type);
    return RONDO_OK;
}

size_t rondo_type_size(rondo_type type)
{
    const struct type_info *info = type_find(type);
    return info ? info->bytes : 0;
}

const char *rondo_type_name(rondo_type type)
{
    const struct type_info *info = type_find(type);
    return info ? info->name : NULL;
}
