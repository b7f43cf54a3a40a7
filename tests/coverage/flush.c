/* Linked into every program and library of a coverage build. A process that ends by _exit, as a
 * rank may, would lose its counts. Each library has its own, so each asks for a turn. */
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): gcc's and ld's names */
void __gcov_dump(void);
_Noreturn void __wrap__exit(int status);

__attribute__((constructor)) static void write_counts_at_quick_exit(void)
{
    at_quick_exit(__gcov_dump);
}

_Noreturn void __wrap__exit(int status)
{
    quick_exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
