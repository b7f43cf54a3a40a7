/* The outside of a job: starts it, ends it if it overruns, and reports it. */
#include "tests/support/ranks.h"

#include "base/clock.h"
#include "tests/support/board.h"
#include "tests/support/tap.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_OPTION "--board"

struct harness {
    const struct suite *suite;
    char **filters; /* ends with NULL */
    const char *reason_to_skip;
    int time_limit;
    char program[PATH_MAX];
    char board_path[64];
    struct board *board;
};

static void set_environment(const struct harness *harness)
{
    char timeout[32];
    snprintf(timeout, sizeof timeout, "%g", harness->time_limit / 2.0);
    setenv("RONDO_TIMEOUT", timeout, true);
    setenv("UCX_NET_DEVICES", "lo", false);

    char words[JOB_TEXT_BYTES], *rest = words;
    memcpy(words, harness->board->words, sizeof words);
    for (char *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, true);
    }
}

static _Noreturn void become_job(struct harness *harness, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);

    char launcher[PATH_MAX], size[16], *command[8], **next = command;
    if (board_says(harness->board, "processes")) {
        const char *named = getenv("TEST_RUN");
        snprintf(launcher, sizeof launcher, "%s", named ? named : "rondo-run");
        snprintf(size, sizeof size, "%d", harness->board->size);
        *next++ = launcher;
        *next++ = "-n";
        *next++ = size;
        if (board_says(harness->board, "keep-going"))
            *next++ = "--keep-going";
    }
    *next++ = harness->program;
    *next++ = CHILD_OPTION;
    *next++ = harness->board_path;
    *next = NULL;
    set_environment(harness);
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

static void send_signals(struct board *board)
{
    for (struct seat *seat = board->seats; seat < board->seats + board->size; seat++) {
        int signal = atomic_load(&seat->signal);
        if (signal) {
            kill(seat->outer_pid, signal);
            atomic_store(&seat->signal, 0);
        }
    }
}

static bool ends_within(struct board *board, pid_t child, double seconds, int *status)
{
    for (double deadline = clock_now() + seconds; clock_now() < deadline; clock_sleep(2e-3)) {
        if (waitpid(child, status, WNOHANG) == child)
            return true;
        send_signals(board);
    }
    return false;
}

/* SIGTERM comes first, so that a launcher can clean up. */
static void end_child(struct board *board, pid_t child)
{
    kill(child, SIGTERM);
    if (ends_within(board, child, 3, NULL))
        return;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* Says whether any rank is in that state, and notes the complaint of each. */
static bool any_rank_is(struct board *board, enum rank_state state, const char *complaint)
{
    bool any = false;
    for (int rank = 0; rank < board->size; rank++) {
        if (atomic_load(&board->seats[rank].state) != (int)state)
            continue;
        if (complaint)
            tap_note("rank %d %s", rank, complaint);
        any = true;
    }
    return any;
}

/* Where a rank was meant to die the status is its own, and only the board tells of the others. */
static bool ended_well(struct board *board, int status)
{
    bool all_ended = !any_rank_is(board, RANK_RUNNING, "did not reach the end of the test");
    if (any_rank_is(board, RANK_KILLED, NULL))
        return !any_rank_is(board, RANK_DONE, "failed after the end of the test") && all_ended;
    if (status == 0)
        return all_ended;
    if (WIFSIGNALED(status))
        tap_note("the job died of signal %d", WTERMSIG(status));
    else
        tap_note("the job exited with status %d", WEXITSTATUS(status));
    return false;
}

static void show_output(FILE *output)
{
    char line[2048];
    EXPECT(fseek(output, 0, SEEK_SET) == 0);
    while (fgets(line, sizeof line, output))
        tap_note("%.*s", (int)strcspn(line, "\n"), line);
}

static bool job_passes(struct harness *harness)
{
    FILE *output = tmpfile();
    EXPECT(output);
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0)
        become_job(harness, fileno(output));

    int status = 0;
    bool in_time = ends_within(harness->board, child, harness->time_limit, &status);
    if (!in_time) {
        tap_note("the job was still running after %d s", harness->time_limit);
        end_child(harness->board, child);
    }
    bool passed = ended_well(harness->board, status) && in_time;
    if (!passed || getenv("RONDO_LOG"))
        show_output(output);
    fclose(output);
    return passed;
}

static void run_job(struct harness *harness, size_t test, int size, const char *words)
{
    char name[2 * JOB_TEXT_BYTES];
    snprintf(name, sizeof name, "%s (%d %s)", harness->suite->tests[test].name, size, words);
    for (char **filter = harness->filters; *filter; filter++)
        if (!strstr(name, *filter))
            return;
    const char *only = getenv("TEST_ONLY");
    if (only && !strstr(name, only))
        return;
    if (harness->reason_to_skip) {
        tap_skip(name, harness->reason_to_skip);
        return;
    }
    EXPECT(size >= 1 && size <= MOST_RANKS);
    *harness->board = (struct board){.test = test, .size = size};
    snprintf(harness->board->words, sizeof harness->board->words, "%s", words);
    double start = clock_now();
    tap_ok(job_passes(harness), "%s", name);
    tap_note("%.2f s", clock_now() - start);
}

static void run_test(struct harness *harness, size_t test)
{
    char *jobs = strdup(harness->suite->tests[test].jobs), *rest = jobs;
    EXPECT(jobs);
    for (char *words; (words = strsep(&rest, ";"));) {
        words += strspn(words, " ");
        char *sizes = strsep(&words, " ");
        EXPECT(words);
        for (char *size; (size = strsep(&sizes, ","));)
            run_job(harness, test, (int)strtol(size, NULL, 10), words);
    }
    free(jobs);
}

int ranks_main(int argc, char **argv, const struct suite *suite)
{
    if (argc == 3 && strcmp(argv[1], CHILD_OPTION) == 0) {
        board_run_ranks(argv[2], suite);
        return 0;
    }
    const char *limit = getenv("TEST_TIME_LIMIT");
    struct harness harness = {
        .suite = suite,
        .filters = argv + 1,
        .reason_to_skip = suite->reason_to_skip ? suite->reason_to_skip() : NULL,
        .time_limit = limit ? (int)strtol(limit, NULL, 10) : suite->time_limit,
    };
    EXPECT(readlink("/proc/self/exe", harness.program, sizeof harness.program - 1) > 0);
    int file = memfd_create("rondo-test-board", MFD_CLOEXEC);
    EXPECT(file >= 0 && ftruncate(file, sizeof *harness.board) == 0);
    snprintf(harness.board_path, sizeof harness.board_path, "/proc/%d/fd/%d", getpid(), file);
    harness.board = mmap(NULL, sizeof *harness.board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    EXPECT(harness.board != MAP_FAILED);

    for (size_t test = 0; test < suite->count; test++)
        run_test(&harness, test);

    munmap(harness.board, sizeof *harness.board);
    close(file);
    return tap_done();
}

int ranks_main_on_host(int argc, char **argv, const struct test *tests, size_t count)
{
    return ranks_main(argc, argv, &(struct suite){tests, count, .time_limit = 120});
}
