/* A bad setting is refused with the good values, and ranks whose settings differ are told so. */
#include "tests/api/gather.h"
#include "tests/support/trial.h"

#include <stdlib.h>
#include <string.h>

#define TOO_LONG "a-name-that-is-far-too-long-for-any-interface"

static void bad_variables(struct rank *self)
{
    static const struct {
        const char *name, *value, *wanted;
    } cases[] = {{"RONDO_REPRODUCIBLE", "maybe", "0 or 1"},
                 {"RONDO_GPU_BOUNCE", "2", "0 or 1"},
                 {"RONDO_PROXY_MEMORY", "disk", "host or device"},
                 {"RONDO_INTERFACE", TOO_LONG TOO_LONG TOO_LONG, "network interface"},
                 {"RONDO_LOG", "loud", "debug"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rondo_comm *comm = (rondo_comm *)self;
        EXPECT(setenv(cases[i].name, cases[i].value, true) == 0);
        EXPECT_REFUSED(rondo_comm_init_all((int[]){RONDO_HOST}, 1, 0, &comm), cases[i].name);
        EXPECT_MESSAGE("%s", cases[i].wanted);
        EXPECT(!comm && unsetenv(cases[i].name) == 0);
    }
}

/* An algorithm that the tests' own list lacked would never run on real data. */
static void lists_algorithms(struct rank *self)
{
    EXPECT_REFUSED(rondo_comm_set(self->comm, "algorithm", "spiral"), "spiral");
    for (int i = 0; i < TRIAL_ALGORITHMS; i++)
        EXPECT_MESSAGE("%s", algorithms[i]);
    int listed = 0;
    for (const char *at = strstr(rondo_last_error(), "one of"); at; at = strchr(at + 1, ','))
        listed++;
    EXPECT(listed == TRIAL_ALGORITHMS);
}

static void bad_settings(struct rank *self)
{
    rondo_comm *comm = self->comm;
    EXPECT_REFUSED(rondo_comm_set(comm, "timeout", "soon"), "timeout");
    EXPECT_REFUSED(rondo_comm_set(comm, "timeout", "-1"), "timeout");
    EXPECT_REFUSED(rondo_comm_set(comm, "timeout", "nan"), "timeout");
    EXPECT_REFUSED(rondo_comm_set(comm, "interface", "eth7"), "given in the environment");
    EXPECT_REFUSED(rondo_comm_set(comm, "colour", "red"), "colour");
    EXPECT_REFUSED(rondo_comm_set(comm, NULL, "1"), "setting");
    EXPECT_REFUSED(rondo_comm_set(comm, "timeout", NULL), "value");
    EXPECT_OK(gather_bytes(comm, 100, 1));
}

static void algorithms_differ(struct rank *self)
{
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", self->rank == 1 ? "tree" : "ring"));
    EXPECT_STATUS(gather_bytes(self->comm, 100, 1), RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("algorithm");
}

/* Only a setting that the child inherited can make its ranks differ. */
static void settings_are_inherited(struct rank *self)
{
    rondo_comm *ring;
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", self->rank == 1 ? "tree" : "ring"));
    EXPECT_OK(rondo_ring_create(self->comm, 1, NULL, 0, &ring, rondo_now()));
    rank_barrier(self);
    EXPECT_STATUS(gather_bytes(ring, 100, 1), RONDO_ERROR_MISMATCH);
    rank_barrier(self);
    EXPECT_OK(rondo_comm_free(&ring));
}

/* The ranks may find out when they join, or at their first call. */
static void transports_differ(struct rank *self)
{
    setenv("RONDO_TRANSPORTS", self->rank == 1 ? "ucx" : "shm", true);
    rondo_comm *world;
    rondo_status joined = rondo_init(&world);
    EXPECT_STATUS(joined ? joined : gather_bytes(world, 100, 1), RONDO_ERROR_MISMATCH);
    EXPECT_MESSAGE("transports");
    rank_barrier(self);
    if (joined == RONDO_OK)
        EXPECT_OK(rondo_finalize());
}

static void priority(struct rank *self)
{
    EXPECT_OK(rondo_comm_set(self->comm, "priority", "high"));
    EXPECT_OK(rondo_comm_set(self->comm, "priority", "normal"));
    EXPECT_REFUSED(rondo_comm_set(self->comm, "priority", "1"), "normal or high");
}

static const struct test tests[] = {
    {"a variable with a bad value is named, with the good ones", bad_variables, "1 bare threads"},
    {"a bad algorithm is refused with those that the tests know, and no more", lists_algorithms,
     "1 thread"},
    {"a bad setting is refused by name", bad_settings, "2 threads"},
    {"ranks whose algorithms differ get a mismatch that says so", algorithms_differ,
     "3 threads; 3 processes; 3 processes" UCX},
    {"a ring inherits its parent's settings", settings_are_inherited, "3 threads"},
    {"ranks whose transports differ get a mismatch that says so", transports_differ,
     "3 bare processes"},
    {"the priority is normal or high", priority, "1 thread"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
