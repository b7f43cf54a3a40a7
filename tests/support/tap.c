/* Prints TAP lines. Each is flushed, so that a child process never inherits one. */
#include "tests/support/tap.h"

#include <stdarg.h>
#include <stdio.h>

static int tests, failures;

static void finish_line(const char *format, va_list arguments)
{
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

bool tap_ok(bool passed, const char *format, ...)
{
    failures += !passed;
    printf("%s %d - ", passed ? "ok" : "not ok", ++tests);
    va_list arguments;
    va_start(arguments, format);
    finish_line(format, arguments);
    va_end(arguments);
    return passed;
}

void tap_skip(const char *name, const char *reason)
{
    tap_ok(true, "%s # SKIP %s", name, reason);
}

void tap_note(const char *format, ...)
{
    fputs("# ", stdout);
    va_list arguments;
    va_start(arguments, format);
    finish_line(format, arguments);
    va_end(arguments);
}

int tap_done(void)
{
    printf("1..%d\n", tests);
    fflush(stdout);
    return failures > 0;
}
