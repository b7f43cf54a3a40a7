/* Gates, timers and graphs on the plug-in that makes the CPU a device. */
#include "base/clock.h"
#include "tests/device/cpu_device.h"
#include "tests/timing/cases.h"

/* A stream knows its device, and a gate serves them all. */
void device_use(int device)
{
    (void)device;
}

void *device_stream_create(int device)
{
    return cpu_stream_create(device);
}

void device_stream_wait(void *stream)
{
    cpu_stream_wait(stream);
}

void device_stream_destroy(void *stream)
{
    cpu_stream_destroy(stream);
}

int *device_pinned_words(size_t count)
{
    return cpu_allocate_pinned(count * sizeof(int));
}

void device_pinned_free(int *words)
{
    cpu_free(words);
}

static void increment(void *word)
{
    __atomic_fetch_add((int *)word, 1, __ATOMIC_RELAXED);
}

void device_increment(void *stream, int *word)
{
    cpu_launch(stream, increment, word);
}

static void sleep_a_while(void *nothing)
{
    (void)nothing;
    for (double until = clock_now() + PAUSE_SECONDS; clock_now() < until;)
        clock_sleep(PAUSE_SECONDS);
}

void device_pause(void *stream)
{
    cpu_launch(stream, sleep_a_while, NULL);
}

static void several_devices(struct rank *self)
{
    (void)self;
    void *streams[CPU_DEVICES];
    int started = 0;
    double seconds, most = 0;
    rondo_gate *gate;
    rondo_timer *timer;
    rondo_graph *graph;
    EXPECT_OK(rondo_gate_create(&gate));
    EXPECT_OK(rondo_timer_create(&timer));
    for (int device = 0; device < CPU_DEVICES; device++) {
        streams[device] = cpu_stream_create(device);
        EXPECT_OK(rondo_gate_hold(gate, streams[device]));
        EXPECT_OK(rondo_timer_start(timer, streams[device]));
        device_increment(streams[device], &started);
        for (int i = 0; i < device % 3; i++)
            device_pause(streams[device]);
        EXPECT_OK(rondo_timer_stop(timer, streams[device]));
    }
    sleep_a_while(NULL);
    EXPECT(word_now(&started) == 0);
    EXPECT_OK(rondo_gate_open(gate));
    for (int device = 0; device < CPU_DEVICES; device++) {
        EXPECT_OK(rondo_timer_read(timer, device, &seconds));
        EXPECT(seconds >= device % 3 * PAUSE_SECONDS);
        most = seconds > most ? seconds : most;
    }
    EXPECT_OK(rondo_timer_longest(timer, &seconds));
    EXPECT(seconds == most);

    EXPECT_OK(rondo_graph_begin(streams[1]));
    EXPECT_OK(rondo_graph_end(streams[1], &graph));
    EXPECT_REFUSED(rondo_graph_run(graph, streams[2]), "graph on device 1");
    EXPECT_OK(rondo_graph_free(&graph));
    EXPECT_OK(rondo_timer_free(&timer));
    EXPECT_OK(rondo_gate_free(&gate));
    for (int device = 0; device < CPU_DEVICES; device++)
        cpu_stream_destroy(streams[device]);
}

static void refused_on_one_rank(struct rank *self)
{
    if (self->rank == 0) {
        void *stream;
        rondo_graph *graph;
        EXPECT_OK(rondo_comm_stream(self->comm, &stream));
        EXPECT_OK(rondo_graph_begin(stream));
        EXPECT_REFUSED(rondo_barrier(self->comm, rondo_now()), "capturing");
        EXPECT_OK(rondo_graph_end(stream, &graph));
        EXPECT_OK(rondo_graph_free(&graph));
    }
    EXPECT_STATUS(rondo_barrier(self->comm, rondo_now()), RONDO_ERROR_MISMATCH);
}

static const struct test tests[] = {
    {"gates hold streams until opened, freed or overdue", test_gates, "3 threads; 2 processes"},
    {"timers span their streams' work", test_timers, "1 thread"},
    {"graphs replay, and refuse misuse", test_graphs, "3 threads; 2 processes"},
    {"one gate and one timer serve several devices", several_devices, "1 bare thread"},
    {"a collective that a capture refuses takes its number", refused_on_one_rank, "2 threads"},
    {"exit opens a closed gate", test_exit_with_closed_gate, "1 bare thread RONDO_TIMEOUT=0"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
