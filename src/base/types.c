/* Looks up element types. */
#include "base/types.h"

#include "base/util.h"

#define ROW(NAME, name, bytes, alignment) [RONDO_##NAME] = {#name, bytes, alignment},
static const struct type_info types[] = {FOR_EACH_TYPE(ROW)};

const struct type_info *type_find(rondo_type type)
{
    return type >= 0 && (size_t)type < COUNT_OF(types) ? &types[type] : NULL;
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
