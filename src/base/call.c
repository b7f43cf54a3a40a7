/* Puts calls into words. */
#include "base/call.h"

#include <inttypes.h>
#include <rondo/types.h>
#include <stdio.h>

#define NAME_OF(NAME, name) #name,
const char *const operation_names[OPERATIONS] = {FOR_EACH_OPERATION(NAME_OF)};
const char *const algorithm_names[ALGORITHMS] = {FOR_EACH_ALGORITHM(NAME_OF)};

const char *signature_operation(const struct signature *signature)
{
    if (signature_ordering(signature) == ORDERED_BY_SETUP)
        return signature->operation == SETUP_ATTACH ? "comm_attach" : "start-up";
    return signature->operation < OPERATIONS ? operation_names[signature->operation]
                                             : "an unknown operation";
}

const char *signature_describe(const struct signature *signature, char text[CALL_TEXT_BYTES])
{
    const char *operation = signature_operation(signature);
    const char *type = rondo_type_name(signature->type);
    if (signature->flags & SIGNATURE_REFUSED)
        snprintf(text, CALL_TEXT_BYTES, "%s with an argument that was refused", operation);
    else if (signature_ordering(signature) == ORDERED_BY_SETUP)
        snprintf(text, CALL_TEXT_BYTES, "%s", operation);
    else
        snprintf(text, CALL_TEXT_BYTES, "%s(%" PRIu64 " x %s)", operation, signature->count,
                 type ? type : "an unknown type");
    return text;
}
