/* Forwards the ranks' output in whole lines. It has a thread of its own, so that a reader who
 * stalls holds up the ranks' writes, but not their supervision. */
#ifndef RONDO_TOOLS_RUN_OUTPUT_H
#define RONDO_TOOLS_RUN_OUTPUT_H

#include <stdbool.h>

/* These three leave the cause of a failure in errno. */
bool output_prepare(int ranks);

/* Makes a pipe that leads to STDOUT_FILENO or STDERR_FILENO, and returns its write end, or -1. */
int output_pipe(int to);

/* There are no more pipes after it. */
bool output_start(void);

/* A line of rondo-run's own on standard error, which comes after what the ranks have written. */
void output_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Has the thread forward what is left. Returns a descriptor that hangs up when it has. */
int output_finish(void);

/* Whether output was lost other than to a reader who had left. */
bool output_failed(void);

#endif
