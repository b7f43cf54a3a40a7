/* Calls that are drawn at random agree with plain loops, in host memory. */
#include "tests/support/random.h"

static void random_calls(struct rank *self)
{
    random_test(self, &host_memory, self->size <= 4 ? 2 * CASES_IN_DECK : CASES_IN_DECK);
}

static const struct test tests[] = {
    {"random calls of every kind agree with plain loops", random_calls,
     "1,2,3,4,6,9 threads; 1,2,3,5,7,8 processes; 2,5 threads" UCX "; 3,4,6 processes" UCX},
    {"so they do on several nodes", random_calls,
     "10 threads RONDO_NODE_SIZE=2; 7 threads RONDO_NODE_SIZE=3; 5 processes RONDO_NODE_SIZE=3"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
