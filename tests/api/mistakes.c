/* Mistakes that one rank can make by itself, in settings, handles and the making of communicators.
 */
#include "tests/support/ranks.h"

#include <stdlib.h>
#include <string.h>

#define TOO_LONG "a-name-that-is-far-too-long-for-any-interface"

static void statuses_have_names(struct rank *self)
{
    static const char *const names[] = {"OK",
                                        "ERROR_ARGUMENT",
                                        "ERROR_MISMATCH",
                                        "ERROR_TIMEOUT",
                                        "ERROR_PEER_LOST",
                                        "ERROR_ABORTED",
                                        "ERROR_TRUNCATED",
                                        "ERROR_NO_MEMORY",
                                        "ERROR_UNSUPPORTED",
                                        "ERROR_LAUNCH",
                                        "ERROR_TRANSPORT",
                                        "ERROR_DEVICE"};
    (void)self;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        EXPECT(!strcmp(rondo_status_name((rondo_status)i) + strlen("RONDO_"), names[i]));
    EXPECT(strstr(rondo_status_name((rondo_status)COUNT_OF(names)), "unknown"));
}

static void bad_variables(struct rank *self)
{
    static const struct {
        const char *name, *value, *wanted;
    } cases[] = {{"RONDO_REPRODUCIBLE", "maybe", "0 or 1"},
                 {"RONDO_PROXY_MEMORY", "disk", "host or device"},
                 {"RONDO_INTERFACE", TOO_LONG TOO_LONG TOO_LONG, "network interface"},
                 {"RONDO_LOG", "loud", "debug"}};
    rondo_comm *comm;
    (void)self;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(setenv(cases[i].name, cases[i].value, true) == 0);
        EXPECT_REFUSED(rondo_comm_init_all((int[]){RONDO_HOST}, 1, 0, &comm), cases[i].name);
        EXPECT_MESSAGE("%s", cases[i].wanted);
        EXPECT(!comm && unsetenv(cases[i].name) == 0);
    }
}

static void making(struct rank *self)
{
    rondo_comm *child;
    EXPECT_REFUSED(rondo_comm_init_all(NULL, 0, RONDO_NO_RING, NULL), "ring_id");
    EXPECT_REFUSED(rondo_comm_init_all((int[]){RONDO_HOST}, 1, RONDO_NO_RING, NULL), "comms");
    EXPECT_REFUSED(rondo_comm_shrink(self->comm, NULL, 0, NULL, rondo_now()), "comm");
    EXPECT_REFUSED(rondo_comm_shrink(NULL, NULL, 0, &child, rondo_now()), "parent");
    EXPECT_REFUSED(rondo_comm_shrink(self->comm, (int[]){0}, -1, &child, rondo_now()), "count");

    EXPECT_OK(rondo_comm_abort(self->comm, "on purpose"));
    EXPECT_STATUS(rondo_ring_create(self->comm, 1, NULL, 0, &child, rondo_now()),
                  RONDO_ERROR_ABORTED);
    EXPECT(!child);
    EXPECT_STATUS(rondo_comm_duplicate(self->comm, &child, rondo_now()), RONDO_ERROR_ABORTED);
    EXPECT_MESSAGE("on purpose");
    EXPECT(!child);
}

static void handles(struct rank *self)
{
    rondo_request *request = NULL;
    rondo_op op;
    EXPECT_REFUSED(rondo_current_device(NULL), "device");
    EXPECT_REFUSED(rondo_wait_any(&request, 1, NULL), "index");
    EXPECT_REFUSED(rondo_request_notify(NULL, NULL, NULL), "request");
    EXPECT_REFUSED(rondo_probe_matched(0, 0, NULL, NULL, NULL, self->comm), "matched");
    EXPECT_REFUSED(rondo_op_create_scaled_sum(&(float){2}, -1, &op), "type");
}

static const struct test tests[] = {
    {"every status has its name", statuses_have_names, "1 bare threads"},
    {"a variable with a bad value is named, with the good ones", bad_variables, "1 bare threads"},
    {"no communicator comes of bad arguments or a failed parent", making, "1 threads"},
    {"missing handles are named", handles, "1 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
