/* Keeps each thread's last error. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_BYTES];

void error_write(const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
}

bool errno_is_shortage(int cause)
{
    return cause == ENOMEM || cause == ENOSPC || cause == EMFILE || cause == ENFILE ||
           cause == ENOBUFS;
}

rondo_status error_from_errno(rondo_status otherwise, const char *what)
{
    int cause = errno;
    char text[128];
    error_write("%s: %s", what, strerror_r(cause, text, sizeof text));
    return errno_is_shortage(cause) ? RONDO_ERROR_NO_MEMORY : otherwise;
}

rondo_status first_error_note(struct first_error *first, rondo_status status)
{
    if (status && !first->status) {
        first->status = status;
        memcpy(first->text, last_error, sizeof last_error);
    }
    return status;
}

rondo_status first_error_report(const struct first_error *first)
{
    if (first->status)
        memcpy(last_error, first->text, sizeof last_error);
    return first->status;
}

const char *rondo_last_error(void)
{
    return last_error;
}

const char *rondo_status_name(rondo_status status)
{
#define NAME(enumerator) \
    case enumerator:     \
        return #enumerator
    switch (status) {
        NAME(RONDO_OK);
        NAME(RONDO_ERROR_ARGUMENT);
        NAME(RONDO_ERROR_MISMATCH);
        NAME(RONDO_ERROR_TIMEOUT);
        NAME(RONDO_ERROR_PEER_LOST);
        NAME(RONDO_ERROR_ABORTED);
        NAME(RONDO_ERROR_TRUNCATED);
        NAME(RONDO_ERROR_NO_MEMORY);
        NAME(RONDO_ERROR_UNSUPPORTED);
        NAME(RONDO_ERROR_LAUNCH);
        NAME(RONDO_ERROR_TRANSPORT);
        NAME(RONDO_ERROR_DEVICE);
    }
#undef NAME
    return "an unknown status";
}
