/* The user's operators get whole opaque elements, even ones that are larger than any chunk. */
#include "tests/support/run.h"

static void reduce_opaque(const struct rank *self, size_t bytes, size_t count, int algorithms_each)
{
    unsigned turn = 0;
    for (enum trial_operation operation = 0; operation < TRIAL_OPERATIONS; operation++) {
        for (int i = 0; i < algorithms_each && shapes[operation].traits & REDUCES; i++, turn++) {
            struct trial trial = {.operation = operation,
                                  .type = OPAQUE_TYPE,
                                  .op = turn % 3 == 1 ? USER_COMMUTATIVE : USER_ORDERED,
                                  .opaque_bytes = bytes,
                                  .count = count,
                                  .root = (int)turn % self->size,
                                  .algorithm = (int)(turn % TRIAL_ALGORITHMS),
                                  .seed = turn,
                                  .in_place = (turn + (unsigned)self->rank) % 2};
            run_described(&trial, self->comm, &host_memory);
        }
    }
}

static void small_elements(struct rank *self)
{
    reduce_opaque(self, 1, 300001, TRIAL_ALGORITHMS);
    reduce_opaque(self, 24, 2, TRIAL_ALGORITHMS);
    reduce_opaque(self, 24, 50001, TRIAL_ALGORITHMS);
}

static void large_elements(struct rank *self)
{
    reduce_opaque(self, 3 * MIB, 2, 2);
}

#define EACH_PATH "3 threads; 3 processes; 2 processes" UCX

static const struct test tests[] = {
    {"elements of 1 and 24 bytes are reduced", small_elements, EACH_PATH "; 2 processes"},
    {"elements of 3 MiB are reduced", large_elements, EACH_PATH},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
