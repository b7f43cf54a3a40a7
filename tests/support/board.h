/* The memory that the harness shares with the ranks of one job. It is a file with no name, which
 * they open through /proc, since a launcher need not pass descriptors on. */
#ifndef RONDO_TESTS_SUPPORT_BOARD_H
#define RONDO_TESTS_SUPPORT_BOARD_H

#include "tests/support/ranks.h"

#include <stdatomic.h>

enum { JOB_TEXT_BYTES = 256 };

/* A rank is done once its test has returned. One that is a process has exited once it has also
 * freed its communicator and run its exit handlers. */
enum rank_state { RANK_RUNNING, RANK_DONE, RANK_EXITED, RANK_KILLED };

/* A rank writes only its own seat, but for `signal`. The store to `barriers` or `state` publishes
 * the rest to the loads in rank_barrier. */
struct seat {
    atomic_long barriers;
    atomic_int state;
    int pid;
    int outer_pid;     /* as the harness sees it, from outside a node's namespace */
    atomic_int signal; /* that the harness is to send it, or 0 */
    long value;
};

struct board {
    size_t test; /* its index in the suite */
    int size;
    char words[JOB_TEXT_BYTES];
    struct seat seats[MOST_RANKS];
};

bool board_says(const struct board *board, const char *word);

/* The child's side: runs this process's ranks of the job on the board at `path`. */
void board_run_ranks(const char *path, const struct suite *suite);

#endif
