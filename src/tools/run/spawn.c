/* Forks, gives the child a rank's surroundings, and runs the program in it. */
#include "tools/run/spawn.h"

#include "tools/run/options.h"
#include "tools/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The first three become the rank's standard descriptors. The child writes an errno to the report
 * pipe, which a successful exec closes. */
enum { INPUT, OUTPUT, ERRORS, REPORT_READ, REPORT_WRITE, DESCRIPTORS };

/* The parent has threads, so nothing here may allocate or lock. It returns only if it fails. */
static void become_rank(const struct spawn *spawn, const int *fds, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    for (int i = INPUT; i <= ERRORS; i++)
        if (fds[i] >= 0 && dup2(fds[i], i) < 0)
            return;

    /* Binding is only for speed, so a rank runs even where it is refused. */
    if (spawn->cpus)
        sched_setaffinity(0, sizeof *spawn->cpus, spawn->cpus->sets);
    setrlimit(RLIMIT_NOFILE, &spawn->open_files);
    sigprocmask(SIG_SETMASK, spawn->signal_mask, NULL);
    execvpe(spawn->command[0], spawn->command, spawn->environment);
}

static bool open_descriptors(const struct spawn *spawn, int *fds)
{
    return (spawn->reads_input || (fds[INPUT] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0) &&
           (fds[OUTPUT] = output_pipe(STDOUT_FILENO)) >= 0 &&
           (fds[ERRORS] = output_pipe(STDERR_FILENO)) >= 0 &&
           pipe2(&fds[REPORT_READ], O_CLOEXEC) == 0;
}

static int await_exec(const struct spawn *spawn, int *fds)
{
    close(fds[REPORT_WRITE]);
    fds[REPORT_WRITE] = -1;
    int cause;
    if (TEMP_FAILURE_RETRY(read(fds[REPORT_READ], &cause, sizeof cause)) != sizeof cause)
        return 0;
    output_note("cannot run '%s': %s", spawn->command[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int spawn_rank(const struct spawn *spawn, pid_t *pid)
{
    int fds[DESCRIPTORS] = {-1, -1, -1, -1, -1};
    pid_t parent = getpid(), child = open_descriptors(spawn, fds) ? fork() : -1;
    if (child == 0) {
        become_rank(spawn, fds, parent);
        int cause = errno;
        _exit(write(fds[REPORT_WRITE], &cause, sizeof cause) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
    }
    int status = EXIT_FAILURE;
    if (child < 0) {
        output_note("cannot start so many ranks: %s", strerror(errno));
    } else {
        *pid = child;
        status = await_exec(spawn, fds);
    }
    for (int i = 0; i < DESCRIPTORS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return status;
}
