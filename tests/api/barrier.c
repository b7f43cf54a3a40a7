/* No rank leaves a barrier before the last has come. */
#include "base/clock.h"
#include "tests/support/trial.h"

/* The ranks are on one machine, and share this clock. */
static long microseconds(void)
{
    return (long)(clock_now() * 1e6);
}

static void waits_for_each_rank(struct rank *self)
{
    for (int algorithm = 0; algorithm < TRIAL_ALGORITHMS; algorithm++) {
        EXPECT_OK(rondo_comm_set(self->comm, "algorithm", algorithms[algorithm]));
        for (int late = 0; late < self->size; late++) {
            expect_context("%s, with rank %d late", algorithms[algorithm], late);
            if (self->rank == late)
                clock_sleep(0.005);
            long came = microseconds(), all_came[MOST_RANKS];
            EXPECT_OK(rondo_barrier(self->comm, rondo_now()));
            long left = microseconds();
            rank_exchange(self, came, all_came);
            for (int peer = 0; peer < self->size; peer++)
                EXPECT(left >= all_came[peer]);
        }
    }
}

static const struct test tests[] = {
    {"a barrier waits for whichever rank is late", waits_for_each_rank,
     "2,7 threads; 4 processes; 3 processes" UCX},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
