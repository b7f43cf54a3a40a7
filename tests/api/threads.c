/* Several threads of each rank run collectives at once, each on its own communicator. */
#include "tests/support/random.h"
#include "tests/support/run.h"

#include <pthread.h>

enum { WORKERS = 3, CASES = 3 * TRIAL_OPERATIONS, LONGEST_BLOCK = 300 << 10 };

struct worker {
    pthread_t thread;
    rondo_comm *comm;
    unsigned index;
};

static void run_cases(rondo_comm *comm, uint64_t seed)
{
    for (size_t i = 0; i < CASES; i++) {
        struct trial trial =
            random_trial(seed, i, rondo_rank(comm), rondo_size(comm), &host_memory);
        trial.count = min_size(trial.count, LONGEST_BLOCK / trial_element_bytes(&trial));
        run_described(&trial, comm, &host_memory);
    }
}

/* One worker's communicators come and go while the others' calls are under way. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    expect_set_rank(rondo_rank(worker->comm));
    run_cases(worker->comm, worker->index);
    rondo_comm *child;
    EXPECT_OK(rondo_comm_duplicate(worker->comm, &child, rondo_now()));
    run_cases(child, WORKERS + worker->index);
    EXPECT_OK(rondo_comm_free(&child));
    EXPECT_OK(rondo_comm_free(&worker->comm));
    return NULL;
}

static void each_on_its_own(struct rank *self)
{
    struct worker workers[WORKERS];
    for (unsigned i = 0; i < WORKERS; i++) {
        workers[i].index = i;
        EXPECT_OK(rondo_comm_duplicate(self->comm, &workers[i].comm, rondo_now()));
        EXPECT(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (unsigned i = 0; i < WORKERS; i++)
        EXPECT(pthread_join(workers[i].thread, NULL) == 0);
}

static const struct test tests[] = {
    {"each thread of a rank runs collectives on its own communicator", each_on_its_own,
     "3 threads; 2 processes; 2 processes" UCX "; 2 processes RONDO_PROGRESS_THREAD=1"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
