/* A small host call makes no allocation, system call or contended lock, and takes a bounded number
 * of instructions.
 *
 * Rank 0 is counted. The others have started their calls before it makes its own, so it never waits
 * and the count does not depend on the machine's load. They are processes, since a thread would
 * also advance their calls. RONDO_LOG=warn shows the counts, and $TEST_PATH names a file that gets
 * every instruction's address. */
#include "tests/support/ranks.h"
#include "tests/tools/stepper.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* A step can take 30 microseconds in a virtual machine, so most calls are counted once. The
 * shortest is counted in a series that takes in the work which all of them do seldom: for other
 * requests in one call of 16, and for a queue's readers in one of 64. */
enum { WARM_CALLS = 56, ONCE = 1, SERIES = 16 };

enum { COUNT = 2, SLACK_PERCENT = 25, TAG = 0 };

/* Where there is a CUDA driver, it is asked about each of two buffers. */
enum { ASKING_THE_DRIVER = 2 * 110 };

static const size_t counts[] = {COUNT, COUNT, COUNT, COUNT, COUNT, COUNT, COUNT, COUNT};

struct trial {
    const struct rank *self;
    float in[COUNT * MOST_RANKS], out[COUNT * MOST_RANKS];
    rondo_when when;
};

static void all_gather(void *argument)
{
    struct trial *trial = argument;
    EXPECT_OK(rondo_all_gather(trial->in, trial->out, COUNT, RONDO_FLOAT32, trial->self->comm,
                               trial->when));
}

static void all_reduce(void *argument)
{
    struct trial *trial = argument;
    EXPECT_OK(rondo_all_reduce(trial->in, trial->out, COUNT, RONDO_FLOAT32, RONDO_SUM,
                               trial->self->comm, trial->when));
}

static void broadcast(struct trial *trial, int root)
{
    EXPECT_OK(rondo_broadcast(trial->in, trial->out, COUNT, RONDO_FLOAT32, root, trial->self->comm,
                              trial->when));
}

static void broadcast_as_root(void *trial)
{
    broadcast(trial, 0);
}

static void broadcast_as_leaf(void *trial)
{
    broadcast(trial, 1);
}

static void all_gather_v(void *argument)
{
    struct trial *trial = argument;
    EXPECT_OK(rondo_all_gather_v(trial->in, trial->out, counts, NULL, RONDO_FLOAT32,
                                 trial->self->comm, trial->when));
}

static void all_to_all_v(void *argument)
{
    struct trial *trial = argument;
    EXPECT_OK(rondo_all_to_all_v(trial->in, counts, NULL, trial->out, counts, NULL, RONDO_FLOAT32,
                                 trial->self->comm, trial->when));
}

static void barrier(void *argument)
{
    struct trial *trial = argument;
    EXPECT_OK(rondo_barrier(trial->self->comm, trial->when));
}

static void pass(struct trial *trial, int from, int to)
{
    int rank = trial->self->rank;
    if (rank == from)
        EXPECT_OK(
            rondo_send(trial->in, COUNT, RONDO_FLOAT32, to, TAG, trial->self->comm, trial->when));
    else
        EXPECT_OK(rondo_recv(trial->out, COUNT, RONDO_FLOAT32, rank == to ? from : RONDO_NO_RANK,
                             TAG, NULL, trial->self->comm, trial->when));
}

static void send(void *trial)
{
    pass(trial, 0, 1);
}

static void receive(void *trial)
{
    pass(trial, 1, 0);
}

/* The instructions are those that GCC 12 gave at -O2, with glibc 2.36. The atomics take a lock
 * that only the communicator's own callers want, so one more may be one that others contend for. */
static const struct counted {
    const char *name;
    void (*call)(void *trial);
    int times;
    long on_2_ranks, on_8_ranks, atomics;
} calls[] = {
    {"all_gather", all_gather, ONCE, 878, 1397, 1},
    {"all_reduce", all_reduce, ONCE, 1239, 1916, 1},
    {"broadcast_as_root", broadcast_as_root, ONCE, 791, 791, 1},
    {"broadcast_as_leaf", broadcast_as_leaf, ONCE, 749, 749, 1},
    {"all_gather_v", all_gather_v, ONCE, 1661, 2900, 1},
    {"all_to_all_v", all_to_all_v, ONCE, 3433, 12586, 1},
    {"barrier", barrier, ONCE, 749, 1190, 1},
    {"send", send, SERIES, 411, 411, 1},
    {"receive", receive, ONCE, 420, 420, 1},
};

static void save_path(const struct rank *self, const char *name)
{
    const char *path = getenv("TEST_PATH");
    if (!path)
        return;
    char label[64];
    snprintf(label, sizeof label, "%s/%d", name, self->size);
    FILE *file = fopen(path, "a");
    EXPECT(file);
    stepper_write_path(file, label);
    EXPECT(fclose(file) == 0);
}

static void call_last(const struct rank *self, const struct counted *counted, struct steps *sum)
{
    rondo_request *request = NULL;
    struct trial trial = {.self = self, .when = self->rank ? rondo_async(&request) : rondo_now()};
    if (self->rank)
        counted->call(&trial);
    rank_barrier(self);
    if (self->rank == 0) {
        stepper_count(counted->call, &trial, sum);
        save_path(self, counted->name);
    }
    rank_barrier(self);
    EXPECT_OK(rondo_wait(&request));
}

static struct steps count_calls(const struct rank *self, const struct counted *counted)
{
    struct trial trial = {.self = self, .when = rondo_now()};
    for (int i = 0; i < WARM_CALLS; i++)
        counted->call(&trial);
    /* Or a warming call might read the next message, and keep it as an unexpected one. */
    rank_barrier(self);
    struct steps sum = {0};
    for (int i = 0; i < counted->times; i++)
        call_last(self, counted, &sum);
    return sum;
}

static bool is_lean(const struct counted *counted, int ranks, struct steps sum)
{
    long known = ranks == 2 ? counted->on_2_ranks : counted->on_8_ranks;
    known += dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) ? ASKING_THE_DRIVER : 0;
    long most = known * (100 + SLACK_PERCENT) / 100, mean = sum.instructions / counted->times;
    printf("%s: %ld instructions a call, of %ld allowed; in %d call(s), %ld atomics, %ld mutexes, "
           "%ld allocations, %ld system calls\n",
           counted->name, mean, most, counted->times, sum.atomics, sum.mutexes, sum.allocations,
           sum.system_calls);
    fflush(stdout);
    return mean <= most && sum.atomics <= counted->atomics * counted->times && !sum.mutexes &&
           !sum.allocations && !sum.system_calls;
}

static void small_calls_are_lean(struct rank *self)
{
    bool all_lean = true;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        struct steps sum = count_calls(self, &calls[i]);
        all_lean &= self->rank || is_lean(&calls[i], self->size, sum);
    }
    EXPECT(all_lean);
}

static void allocate(void *argument)
{
    *(void **)argument = malloc(1);
}

static void ask_the_kernel(void *argument)
{
    *(pid_t *)argument = getppid();
}

static void lock(void *mutex)
{
    pthread_mutex_lock(mutex);
}

static void exchange_and_add(void *argument)
{
    atomic_int *number = argument;
    atomic_fetch_add(number, atomic_exchange(number, 1));
}

static void idle_100(void *argument)
{
    (void)argument;
    __asm__ volatile(".rept 100\nnop\n.endr");
}

static void idle_300(void *argument)
{
    (void)argument;
    __asm__ volatile(".rept 300\nnop\n.endr");
}

static struct steps steps_of(void (*function)(void *), void *argument)
{
    struct steps steps = {0};
    stepper_count(function, argument, &steps);
    return steps;
}

static void counter_sees_each_kind(struct rank *self)
{
    (void)self;
    void *memory;
    pid_t parent;
    atomic_int number = 0;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    EXPECT(steps_of(allocate, (void *)&memory).allocations == 1);
    EXPECT(steps_of(ask_the_kernel, &parent).system_calls == 1);
    EXPECT(steps_of(lock, &mutex).mutexes == 1);
    EXPECT(steps_of(exchange_and_add, &number).atomics == 2);
    EXPECT(steps_of(idle_300, NULL).instructions - steps_of(idle_100, NULL).instructions == 200);
    pthread_mutex_unlock(&mutex);
    free(memory);
}

static const char *obstacle(void)
{
#ifdef BUILT_FOR_SPEED
    return stepper_obstacle();
#else
    return "the counts are those of -O2 or -O3, without sanitizers or coverage";
#endif
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {"the counter sees instructions, allocations, system calls and locks",
         counter_sees_each_kind, "1 threads bare"},
        {"small calls make no allocation, system call or shared lock, in few instructions",
         small_calls_are_lean, "2,8 processes"},
    };
    return ranks_main(
        argc, argv,
        &(struct suite){tests, COUNT_OF(tests), .time_limit = 120, .reason_to_skip = obstacle});
}
