/* Words the failure of a check. */
#include "tests/support/expect.h"

#include "base/clock.h"

#include <ctype.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TEXT_BYTES = 1024, FORGOTTEN = -90210 };
#define FORGOTTEN_TEXT "-90210"

static _Thread_local int this_rank;
static _Thread_local char context[TEXT_BYTES];

void expect_set_rank(int rank)
{
    this_rank = rank;
}

void expect_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

static struct sigaction earlier_action;

/* On return the fault comes again, to whatever would have had it: UCX or a sanitizer, say. */
static void explain_crash(int number)
{
    struct iovec parts[] = {{"a rank faulted\n  context: ", 0}, {context, 0}, {"\n", 0}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i].iov_len = strlen(parts[i].iov_base);
    (void)!writev(STDERR_FILENO, parts, COUNT_OF(parts));
    sigaction(number, &earlier_action, NULL);
}

void expect_explain_crashes(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = explain_crash}, &earlier_action);
}

void expect_fail(const char *file, int line, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s\n  context: %s\n  last error: %s\n", file, line, this_rank,
            text, context, rondo_last_error());
    /* Exit handlers could wait for other ranks' threads, which are still inside their calls. */
    _exit(1);
}

void expect_status(const char *file, int line, const char *call, rondo_status got,
                   rondo_status wanted)
{
    if (got != wanted)
        expect_fail(file, line, "%s gave %s, not %s", call, rondo_status_name(got),
                    rondo_status_name(wanted));
}

static bool has_words(const char *text, const char *words)
{
    for (const char *at = text; (at = strcasestr(at, words)); at++) {
        bool starts = at == text || !isalnum((unsigned char)at[-1]);
        if (starts && !isalnum((unsigned char)at[strlen(words)]))
            return true;
    }
    return false;
}

/* Only a failure replaces the last error, so this makes one with a number that no test uses. */
void expect_forget_message(void)
{
    rondo_type type = FORGOTTEN;
    EXPECT(rondo_type_free(&type) != RONDO_OK && strstr(rondo_last_error(), FORGOTTEN_TEXT));
}

void expect_message(const char *file, int line, const char *format, ...)
{
    char words[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    if (strstr(rondo_last_error(), FORGOTTEN_TEXT))
        expect_fail(file, line, "the call wrote no message");
    if (!has_words(rondo_last_error(), words))
        expect_fail(file, line, "the message lacks \"%s\"", words);
}

rondo_status await_failure(rondo_comm *comm)
{
    double deadline = clock_now() + 10;
    while (rondo_comm_status(comm) == RONDO_OK && clock_now() < deadline)
        clock_sleep(1e-3);
    return rondo_comm_status(comm);
}
