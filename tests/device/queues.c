/* The CPU plug-in's own queues, events, graphs and memory behave as the table says. */
#include "tests/device/hold.h"

#include <string.h>
#include <unistd.h>

/* Each letter is a function that adds itself to the trace. */
static char letters[] = "abc", trace[16];
static atomic_int traced;

static void add_to_trace(void *letter)
{
    trace[traced++] = *(char *)letter;
}

static void launch_letter(void *stream, char letter)
{
    cpu_launch(stream, add_to_trace, strchr(letters, letter));
}

static void expect_trace(void *stream, const char *expected)
{
    cpu_stream_wait(stream);
    if (strcmp(trace, expected) != 0)
        FAIL("the streams ran \"%s\", not \"%s\"", trace, expected);
}

static struct {
    const rondo_device_table *table;
    void *first, *second, *start, *stop;
    atomic_bool released;
} the;

static void set_up(void)
{
    the.table = cpu_table();
    the.first = cpu_stream_create(0);
    the.second = cpu_stream_create(1);
    EXPECT_OK(the.table->event_create(true, &the.start));
    EXPECT_OK(the.table->event_create(true, &the.stop));
}

static void order(void *earlier, void *later)
{
    EXPECT_OK(the.table->event_record(the.start, earlier));
    EXPECT_OK(the.table->event_follow(the.start, later));
}

static void *end_capture(size_t expected_nodes)
{
    void *graph;
    size_t nodes;
    EXPECT_OK(the.table->graph_end(the.first, &graph, &nodes));
    EXPECT(nodes == expected_nodes);
    return graph;
}

static void events(struct rank *self)
{
    (void)self;
    set_up();
    bool done;
    double seconds, began = clock_now();
    EXPECT_OK(the.table->event_record(the.start, the.first));
    cpu_stream_wait(the.first);
    double started = clock_now();
    hold(the.first, &the.released);
    launch_letter(the.first, 'a');
    EXPECT_OK(the.table->event_record(the.stop, the.first));
    EXPECT_OK(the.table->event_follow(the.stop, the.second));
    launch_letter(the.second, 'b');
    cpu_stream_destroy(the.first);
    EXPECT(!the.table->event_query(the.stop, &done) && !done);
    EXPECT(!the.table->stream_query(the.second, &done) && !done);
    EXPECT_REFUSED(the.table->event_seconds(the.start, the.stop, &seconds), "stop");
    EXPECT_REFUSED(the.table->stream_wait(the.first), "stream");
    double held = clock_now() - started;
    release_late(&the.released);
    expect_trace(the.second, "ab");
    EXPECT(!the.table->event_query(the.stop, &done) && done);
    EXPECT_OK(the.table->event_seconds(the.start, the.stop, &seconds));
    EXPECT(seconds > held && seconds < clock_now() - began);
}

/* The first branch waits for a word that the second writes. */
static void branches(struct rank *self)
{
    (void)self;
    set_up();
    uint64_t *word = cpu_allocate_pinned(sizeof *word);
    *word = 0;
    EXPECT_OK(the.table->graph_begin(the.first));
    launch_letter(the.first, 'a');
    order(the.first, the.second);
    const rondo_device_signal wait_and_clear[] = {{true, word, 1}, {false, word, 0}};
    EXPECT_OK(the.table->signal(the.first, wait_and_clear, 2));
    launch_letter(the.first, 'c');
    launch_letter(the.second, 'b');
    EXPECT_OK(the.table->signal(the.second, &(rondo_device_signal){false, word, 2}, 1));
    order(the.second, the.first);
    void *graph = end_capture(5);
    expect_trace(the.first, "");
    hold(the.first, &the.released);
    EXPECT_OK(the.table->graph_run(graph, the.first));
    EXPECT_OK(the.table->graph_run(graph, the.second));
    the.table->graph_free(graph);
    release_late(&the.released);
    expect_trace(the.second, "abcabc");
    cpu_free(word);
}

static void outside_events(struct rank *self)
{
    (void)self;
    set_up();
    void *node = NULL;
    atomic_bool second_released;
    EXPECT_OK(the.table->graph_begin(the.first));
    EXPECT_OK(the.table->graph_follow(the.start, the.first));
    EXPECT_OK(the.table->graph_record(the.stop, the.first, &node));
    hold(the.first, &second_released);
    launch_letter(the.first, 'b');
    EXPECT_OK(the.table->graph_record(the.stop, the.first, &node));
    void *graph = end_capture(4);
    for (int late = 0; late < 2; late++) {
        second_released = !late;
        hold(the.second, &the.released);
        launch_letter(the.second, 'a');
        EXPECT_OK(the.table->event_record(the.start, the.second));
        EXPECT_OK(the.table->graph_run(graph, the.first));
        EXPECT_OK(the.table->event_follow(the.stop, the.second));
        launch_letter(the.second, 'c');
        release_late(&the.released);
        release_late(&second_released);
        expect_trace(the.second, late ? "abcabc" : "abc");
    }
    the.table->graph_free(graph);
}

static void misused_captures(struct rank *self)
{
    (void)self;
    set_up();
    void *graph;
    size_t nodes;
    EXPECT_REFUSED(the.table->graph_end(the.first, &graph, &nodes), "not being captured");
    EXPECT_OK(the.table->event_record(the.stop, the.second));
    EXPECT_OK(the.table->graph_begin(the.first));
    EXPECT_REFUSED(the.table->graph_begin(the.first), "already");
    EXPECT_REFUSED(the.table->stream_wait(the.first), "captured");
    EXPECT_REFUSED(the.table->event_follow(the.stop, the.first), "outside the capture");
    order(the.first, the.second);
    order(the.second, the.first);
    launch_letter(the.second, 'a');
    EXPECT_REFUSED(the.table->graph_end(the.second, &graph, &nodes), "another stream began");
    EXPECT_REFUSED(the.table->graph_end(the.first, &graph, &nodes), "has not waited");
    EXPECT_REFUSED(the.table->event_follow(the.start, the.first), "has ended");
    launch_letter(the.second, 'b');
    expect_trace(the.second, "b");
}

static void write_first_byte(void *memory)
{
    *(char *)memory = 'x';
}

static void shared_memory(struct rank *self)
{
    (void)self;
    set_up();
    size_t bytes = 100;
    void *own, *other;
    int fd;
    EXPECT_REFUSED(the.table->enter(CPU_DEVICES), "device");
    EXPECT_OK(the.table->enter(2));
    EXPECT_OK(the.table->share(&bytes, 100, &own, &fd));
    the.table->leave();
    EXPECT_OK(the.table->map(fd, bytes, &other));
    close(fd);
    rondo_memory last = the.table->memory_of((char *)own + bytes - 1);
    EXPECT(last.kind == RONDO_MEMORY_DEVICE && last.device == 2);
    EXPECT(the.table->memory_of(other).device == 0);
    hold(the.first, &the.released);
    cpu_launch(the.first, write_first_byte, own);
    the.table->unmap(own, bytes);
    EXPECT(the.table->memory_of(own).kind == RONDO_MEMORY_PAGEABLE);
    the.released = true;
    cpu_stream_wait(the.first);
    EXPECT(*(char *)other == 'x');
    the.table->unmap(other, bytes);
}

static const struct test tests[] = {
    {"an event orders two streams, and keeps the time", events, "1 threads"},
    {"a graph's branches run side by side, and its replays in turn", branches, "1 threads"},
    {"each replay follows an event, and records one at the last place given", outside_events,
     "1 threads"},
    {"a capture that is misused says how", misused_captures, "1 threads"},
    {"shared memory is its device's, and lasts for the work that is queued", shared_memory,
     "1 threads"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_cpu_devices(argc, argv, tests, COUNT_OF(tests));
}
