/* On CPU devices, calls that are drawn at random agree with plain loops. */
#include "tests/support/random.h"
#include "tests/device/cpu_device.h"

static void random_calls(struct rank *self)
{
    struct memory memory = cpu_memory_open(self);
    random_test(self, &memory, CASES_IN_DECK);
    cpu_memory_close(&memory);
}

static const struct test tests[] = {
    {"random calls of every kind agree with plain loops", random_calls,
     "1,5 threads; 3 processes one-device; 3 threads" UCX "; 2 processes" UCX},
    {"so they do on several nodes", random_calls,
     "7 threads RONDO_NODE_SIZE=3; 8 threads RONDO_NODE_SIZE=2; 5 processes RONDO_NODE_SIZE=3"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
