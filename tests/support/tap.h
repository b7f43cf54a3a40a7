/* Reports tests in the Test Anything Protocol. */
#ifndef RONDO_TESTS_SUPPORT_TAP_H
#define RONDO_TESTS_SUPPORT_TAP_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One test, named for the behaviour that it shows. Returns `passed`. */
bool tap_ok(bool passed, const char *format, ...) __attribute__((format(printf, 2, 3)));
void tap_skip(const char *name, const char *reason);

/* A comment in the log, such as why the next test fails. */
void tap_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the plan, and returns main's exit status. */
int tap_done(void);

#ifdef __cplusplus
}
#endif

#endif
