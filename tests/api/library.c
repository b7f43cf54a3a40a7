/* What embedders need: the version, the names of the statuses, and the log. */
#include "config.h"
#include "tests/support/ranks.h"

#include <stdio.h>
#include <string.h>

static void version(struct rank *self)
{
    (void)self;
    int major = -1, minor = -1, patch = -1;
    char dotted[64];
    EXPECT(strcmp(rondo_version(NULL, NULL, NULL), PACKAGE_VERSION) == 0);
    rondo_version(&major, &minor, &patch);
    snprintf(dotted, sizeof dotted, "%d.%d.%d", major, minor, patch);
    EXPECT(strcmp(dotted, PACKAGE_VERSION) == 0);
    EXPECT(major == RONDO_VERSION_MAJOR && minor == RONDO_VERSION_MINOR &&
           patch == RONDO_VERSION_PATCH);
}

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

static void count_lines_on_ring(rondo_log_level level, const char *line, void *count)
{
    EXPECT(!strchr(line, '\n'));
    *(int *)count += level == RONDO_LOG_INFO && strstr(line, "ring 7 has 1 rank");
}

static void make_ring(const struct rank *self, const char *level)
{
    rondo_comm *ring;
    EXPECT_OK(rondo_comm_set(self->comm, "log", level));
    EXPECT_OK(rondo_ring_create(self->comm, 7, NULL, 0, &ring, rondo_now()));
    EXPECT_OK(rondo_comm_free(&ring));
}

static void log_function(struct rank *self)
{
    int lines = 0;
    rondo_set_log(count_lines_on_ring, &lines);
    make_ring(self, "warn");
    EXPECT(lines == 0);
    make_ring(self, "info");
    EXPECT(lines == 1);
    rondo_set_log(NULL, NULL);
    make_ring(self, "info");
    EXPECT(lines == 1);
}

static void level_outlasts_variable(struct rank *self)
{
    int lines = 0;
    rondo_comm *ring;
    rondo_set_log(count_lines_on_ring, &lines);
    EXPECT_OK(rondo_comm_set(self->comm, "log", "info"));
    EXPECT_OK(rondo_comm_init_all((const int[]){RONDO_HOST}, 1, 7, &ring));
    EXPECT_OK(rondo_comm_free(&ring));
    rondo_set_log(NULL, NULL);
    EXPECT(lines == 1);
}

static void count_choices(rondo_log_level level, const char *line, void *count)
{
    *(int *)count += level == RONDO_LOG_DEBUG && strstr(line, "rank 0: all_reduce of ") &&
                     strstr(line, "takes the ring algorithm");
}

static void sum(const struct rank *self, const char *level, size_t count)
{
    int values[4] = {0};
    EXPECT_OK(rondo_comm_set(self->comm, "log", level));
    EXPECT_OK(
        rondo_all_reduce(values, values, count, RONDO_INT32, RONDO_SUM, self->comm, rondo_now()));
}

static void choices_at_debug(struct rank *self)
{
    int lines = 0;
    rondo_set_log(count_choices, &lines);
    sum(self, "info", 1);
    EXPECT(lines == 0);
    sum(self, "debug", 2);
    sum(self, "debug", 2);
    EXPECT(lines == 1);
    sum(self, "debug", 4);
    rondo_set_log(NULL, NULL);
    EXPECT(lines == 2);
}

static const struct test tests[] = {
    {"the library, its header and its package have one version", version, "1 bare thread"},
    {"every status has its name", statuses_have_names, "1 bare threads"},
    {"a log function gets the lines that the level lets through", log_function, "1 thread"},
    {"a level that was set outlasts the variable", level_outlasts_variable,
     "1 thread RONDO_LOG=error"},
    {"debug shows each new choice of an algorithm", choices_at_debug,
     "1 thread RONDO_ALGORITHM=ring"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
