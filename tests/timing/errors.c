/* What gates, timers and graphs say to bad arguments, and where there is no GPU. */
#include "tests/support/ranks.h"

#include <string.h>

static void bad_arguments(struct rank *self)
{
    (void)self;
    rondo_graph *graph = NULL;
    rondo_gate *gate = NULL;
    rondo_timer *timer = NULL;
    size_t count;
    double seconds;
    EXPECT_REFUSED(rondo_graph_end(NULL, NULL), "graph is NULL");
    EXPECT_REFUSED(rondo_graph_end(NULL, &graph), "no rondo_graph_begin");
    EXPECT_REFUSED(rondo_graph_nodes(NULL, &count), "graph");
    EXPECT_REFUSED(rondo_graph_run(NULL, NULL), "graph");
    EXPECT_REFUSED(rondo_graph_free(NULL), "graph");
    EXPECT_REFUSED(rondo_gate_create(NULL), "gate");
    EXPECT_REFUSED(rondo_gate_hold(NULL, NULL), "gate");
    EXPECT_REFUSED(rondo_gate_open(NULL), "gate");
    EXPECT_REFUSED(rondo_gate_free(NULL), "gate");
    EXPECT_REFUSED(rondo_timer_create(NULL), "timer");
    EXPECT_REFUSED(rondo_timer_start(NULL, NULL), "timer");
    EXPECT_REFUSED(rondo_timer_stop(NULL, NULL), "timer");
    EXPECT_REFUSED(rondo_timer_read(NULL, 0, &seconds), "timer");
    EXPECT_REFUSED(rondo_timer_read(NULL, RONDO_HOST, &seconds), "device");
    EXPECT_REFUSED(rondo_timer_longest(NULL, &seconds), "timer");
    EXPECT_REFUSED(rondo_timer_free(NULL), "timer");
    EXPECT_OK(rondo_graph_free(&graph));
    EXPECT_OK(rondo_gate_free(&gate));
    EXPECT_OK(rondo_timer_free(&timer));
}

static void expect_no_gpu(rondo_status status)
{
    EXPECT_STATUS(status, RONDO_ERROR_UNSUPPORTED);
    EXPECT(strstr(rondo_last_error(), "CUDA") || strstr(rondo_last_error(), "GPU"));
    expect_forget_message();
}

static void no_gpu(struct rank *self)
{
    rondo_gate *gate = (rondo_gate *)self;
    rondo_timer *timer = (rondo_timer *)self;
    expect_no_gpu(rondo_graph_begin(NULL));
    expect_no_gpu(rondo_gate_create(&gate));
    expect_no_gpu(rondo_timer_create(&timer));
    EXPECT(!gate && !timer);
    EXPECT_OK(rondo_barrier(self->comm, rondo_now()));
}

static void bad_deadline(struct rank *self)
{
    (void)self;
    rondo_gate *gate;
    EXPECT_REFUSED(rondo_gate_create(&gate), "RONDO_TIMEOUT");
}

static const struct test tests[] = {
    {"bad arguments are named", bad_arguments, "1 bare thread"},
    {"without a GPU each says what is missing", no_gpu, "1 thread CUDA_VISIBLE_DEVICES="},
    {"a gate refuses a bad deadline", bad_deadline, "1 bare thread RONDO_TIMEOUT=soon"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
