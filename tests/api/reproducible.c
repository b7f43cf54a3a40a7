/* With the reproducible setting, the bits of a sum on the host depend only on the inputs. */
#include "tests/support/sums.h"

static void with_setting(struct rank *self)
{
    sums_are_reproducible(self, &host_memory);
}

static void without_setting(struct rank *self)
{
    sums_differ_without_setting(self, &host_memory);
}

static const struct test tests[] = {
    {"ill-conditioned sums have the same bits however they are made", with_setting,
     "3,8 threads; 6,7 processes; 5 processes" UCX
     "; 7 threads RONDO_NODE_SIZE=3; 4 processes RONDO_NODE_SIZE=2"},
    {"without the setting, some algorithm gives other bits", without_setting, "3,8 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
