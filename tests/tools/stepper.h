/* Counts what a function does, by having the processor trap after each of its instructions. Unlike
 * ptrace and performance counters, that needs no permission. */
#ifndef RONDO_TESTS_TOOLS_STEPPER_H
#define RONDO_TESTS_TOOLS_STEPPER_H

#include <stdio.h>

struct steps {
    long instructions; /* one with a repeat prefix counts once */
    long atomics;      /* those that read, change and write memory as one */
    long allocations;  /* calls of malloc, free and their kin */
    long mutexes;      /* calls that take one of the C library's locks */
    long system_calls;
};

/* NULL if this machine can step. */
const char *stepper_obstacle(void);

/* Adds the calling thread's steps in the function to `sum`. */
void stepper_count(void (*function)(void *argument), void *argument, struct steps *sum);

/* Writes a line for each instruction of the last count: the label, its file, and its offset there
 * as addr2line takes it. */
void stepper_write_path(FILE *file, const char *label);

#endif
