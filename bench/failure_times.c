/* failure_times [RUNS [TEXT]]: how long after each kind of fault the last rank's call returns.
 *
 * Every run forks a job of its own, with the settings of the environment. TEXT picks the faults
 * whose names hold it. A run counts only if every rank got the right status, and the culprit's
 * name.
 */
#include <pthread.h>
#include <rondo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RANKS = 4, CULPRIT = 2, BYSTANDER = 3, MOST_RUNS = 1000, PATIENCE_SECONDS = 60 };

/* Large enough that ranks lend their buffers, and must get them back before they return. */
#define BLOCK ((size_t)1 << 20)
#define DEADLINE_SECONDS 2
#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

static struct board {
    pthread_barrier_t barrier;
    rondo_id id;
    double struck;          /* when the fault happened */
    double returned[RANKS]; /* or 0, for a wrong status or name */
} * board;

static double delay; /* of the fault. It varies, since the monitor looks at intervals */
static char in[BLOCK], out[RANKS * BLOCK];

static double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void clock_sleep(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static rondo_status all_gather(rondo_comm *comm, size_t count)
{
    return rondo_all_gather(in, out, count, RONDO_BYTE, comm, rondo_now());
}

static rondo_status call_until_failure(rondo_comm *comm)
{
    rondo_status status;
    while (!(status = all_gather(comm, BLOCK)))
        continue;
    return status;
}

static void strike(void)
{
    clock_sleep(delay);
    board->struck = clock_now();
}

static rondo_status count_differs(rondo_comm *comm)
{
    if (rondo_rank(comm) != CULPRIT)
        return call_until_failure(comm);
    strike();
    return all_gather(comm, BLOCK - 1);
}

/* The culprit and rank 0 each take themselves for the root, and so neither sends. */
static rondo_status roots_differ(rondo_comm *comm)
{
    int rank = rondo_rank(comm);
    rondo_status status = rondo_comm_set(comm, "algorithm", "direct");
    if (rank == CULPRIT)
        strike();
    if (!status && (rank == 0 || rank == CULPRIT))
        return rondo_gather(in, out, 8, RONDO_BYTE, rank, comm, rondo_now());
    while (!status && !(status = rondo_comm_status(comm)))
        clock_sleep(1e-3);
    return status;
}

static void *kill_process(void *unused)
{
    strike();
    raise(SIGKILL);
    return unused;
}

static rondo_status killed_between_calls(rondo_comm *comm)
{
    if (rondo_rank(comm) == CULPRIT)
        kill_process(NULL);
    return call_until_failure(comm);
}

static rondo_status killed_in_call(rondo_comm *comm)
{
    pthread_t killer;
    if (rondo_rank(comm) == CULPRIT && pthread_create(&killer, NULL, kill_process, NULL) != 0)
        return RONDO_ERROR_NO_MEMORY;
    return call_until_failure(comm);
}

static rondo_status aborts(rondo_comm *comm)
{
    if (rondo_rank(comm) == CULPRIT) {
        strike();
        rondo_comm_abort(comm, NULL);
    }
    return call_until_failure(comm);
}

static rondo_status aborts_beside_stopped(rondo_comm *comm)
{
    if (rondo_rank(comm) == BYSTANDER)
        raise(SIGSTOP);
    return aborts(comm);
}

/* The fault is the deadline, counted from the start of rank 0's call. */
static rondo_status never_calls(rondo_comm *comm)
{
    if (rondo_rank(comm) == CULPRIT)
        pause();
    clock_sleep(delay);
    if (rondo_rank(comm) != 0)
        return call_until_failure(comm);
    rondo_status status = rondo_comm_set(comm, "timeout", TEXT_OF(DEADLINE_SECONDS));
    board->struck = clock_now() + DEADLINE_SECONDS;
    return status ? status : call_until_failure(comm);
}

static rondo_status stopped(rondo_comm *comm)
{
    if (rondo_rank(comm) == CULPRIT)
        raise(SIGSTOP);
    return never_calls(comm);
}

static const struct scene {
    const char *name;
    rondo_status (*play)(rondo_comm *comm);
    rondo_status status;
    bool stops_bystander;
} scenes[] = {
    {"a count differs", count_differs, RONDO_ERROR_MISMATCH, false},
    {"roots differ, and no message is sent", roots_differ, RONDO_ERROR_MISMATCH, false},
    {"killed between calls", killed_between_calls, RONDO_ERROR_PEER_LOST, false},
    {"killed in a call", killed_in_call, RONDO_ERROR_PEER_LOST, false},
    {"abort", aborts, RONDO_ERROR_ABORTED, false},
    {"abort, while a rank is stopped", aborts_beside_stopped, RONDO_ERROR_ABORTED, true},
    {"a rank is late", never_calls, RONDO_ERROR_TIMEOUT, false},
    {"a rank is stopped", stopped, RONDO_ERROR_TIMEOUT, false},
};

static bool names_culprit(void)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d ", CULPRIT);
    return strstr(rondo_last_error(), name) != NULL;
}

/* It lives on after it has reported, so that its end is no news to the others. */
static void be_rank(const struct scene *scene, int rank, int report)
{
    rondo_comm *comm = NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rondo_status status = rank == 0 ? rondo_id_create(&board->id) : RONDO_OK;
    pthread_barrier_wait(&board->barrier);
    if (!status)
        status = rondo_comm_join(&board->id, rank, RANKS, RONDO_HOST, &comm, rondo_now());
    if (!status)
        status = all_gather(comm, BLOCK);
    pthread_barrier_wait(&board->barrier);
    if (!status)
        status = scene->play(comm);
    if (status == scene->status && names_culprit())
        board->returned[rank] = clock_now();
    else
        fprintf(stderr, "%s: %s: %s\n", scene->name, rondo_status_name(status), rondo_last_error());
    close(report);
    pause();
}

static bool is_timed(const struct scene *scene, int rank)
{
    return rank != CULPRIT && !(rank == BYSTANDER && scene->stops_bystander);
}

static void open_board(void)
{
    pthread_barrierattr_t shared;
    memset(board, 0, sizeof *board);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, RANKS);
    pthread_barrierattr_destroy(&shared);
}

/* Gives its pid, and a pipe that closes when it has reported. */
static pid_t start_rank(const struct scene *scene, int rank, int *report)
{
    int ends[2];
    pid_t pid = pipe(ends) == 0 ? fork() : -1;
    if (pid < 0) {
        perror("failure_times: cannot start a rank");
        exit(1);
    }
    if (pid == 0) {
        be_rank(scene, rank, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    *report = ends[0];
    return pid;
}

static bool time_once(const struct scene *scene, double *seconds)
{
    pid_t pids[RANKS];
    int reports[RANKS];
    bool right = true;
    char byte;
    open_board();
    alarm(PATIENCE_SECONDS);
    for (int rank = 0; rank < RANKS; rank++)
        pids[rank] = start_rank(scene, rank, &reports[rank]);
    double last = 0;
    for (int rank = 0; rank < RANKS; rank++) {
        if (is_timed(scene, rank))
            right &= read(reports[rank], &byte, 1) == 0 && board->returned[rank] > 0;
        if (is_timed(scene, rank) && board->returned[rank] > last)
            last = board->returned[rank];
        close(reports[rank]);
    }
    for (int rank = 0; rank < RANKS; rank++)
        kill(pids[rank], SIGKILL);
    while (wait(NULL) > 0)
        continue;
    *seconds = last - board->struck;
    return right;
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_scene(const struct scene *scene, int runs)
{
    double seconds[MOST_RUNS];
    for (int run = 0; run < runs; run++) {
        delay = 0.1 + 0.1 * run / runs;
        if (!time_once(scene, &seconds[run]))
            return false;
    }
    qsort(seconds, (size_t)runs, sizeof *seconds, compare_seconds);
    printf("%-38s %-22s %9.1f %9.1f\n", scene->name, rondo_status_name(scene->status),
           1e3 * seconds[runs / 2], 1e3 * seconds[runs - 1]);
    return true;
}

int main(int argc, char **argv)
{
    char *end = "";
    long runs = argc > 1 ? strtol(argv[1], &end, 10) : 9;
    if (argc > 3 || *end || runs < 1 || runs > MOST_RUNS) {
        fprintf(stderr, "usage: failure_times [RUNS [TEXT]], with 1 to %d runs\n", MOST_RUNS);
        return 2;
    }
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        perror("failure_times: cannot map shared memory");
        return 1;
    }
    setenv("RONDO_INTERFACE", "lo", false);
    setenv("UCX_NET_DEVICES", "lo", false);
    setenv("RONDO_LOG", "error", false);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%-38s %-22s %9s %9s\n", "fault", "status", "median ms", "worst ms");
    bool right = true;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (argc < 3 || strstr(scenes[i].name, argv[2]))
            right &= time_scene(&scenes[i], (int)runs);
    return !right;
}
