/* All-gather on host memory gives what a plain loop expects, on every path and in every mode. */
#include "base/clock.h"
#include "tests/api/gather.h"
#include "tests/support/pattern.h"

static const char *const algorithms[] = {"ring", "tree", "direct", "bruck", "auto"};

enum mode { NOW, ASYNC, POLLED, GROUPED, MODES };

static void call_in_mode(struct gather *gather, rondo_comm *comm, enum mode mode)
{
    rondo_request *request = NULL;
    bool async = mode == ASYNC || mode == POLLED;
    if (mode == GROUPED)
        EXPECT_OK(rondo_group_begin());
    EXPECT_OK(gather_start(gather, comm, async ? rondo_async(&request) : rondo_now()));
    if (mode == GROUPED)
        EXPECT_OK(rondo_group_end());
    if (mode == ASYNC)
        EXPECT_OK(rondo_wait(&request));
    for (bool done = mode != POLLED; !done;) {
        EXPECT_OK(rondo_test(&request, &done));
        if (!done)
            clock_sleep(1e-6);
    }
    EXPECT(!request);
    gather_finish(gather);
}

/* Each rank draws for itself whatever the ranks need not agree on. */
static void call_somehow(const struct rank *self, const char *algorithm, size_t count,
                         rondo_type type, unsigned seed)
{
    unsigned own = 8 * (seed * MOST_RANKS + self->rank);
    struct gather gather = {.count = count, .type = type, .seed = seed};
    gather.in_place = draw(&own, 2);
    gather.in_offset = draw(&own, 2) ? draw(&own, CACHE_LINE) : 0;
    gather.out_offset = draw(&own, 2) ? draw(&own, CACHE_LINE) : 0;
    enum mode mode = draw(&own, MODES);
    expect_context("%s, %zu x %s, in place %d, offsets %zu and %zu, mode %d", algorithm, count,
                   rondo_type_name(type), gather.in_place, gather.in_offset, gather.out_offset,
                   mode);
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", algorithm));
    call_in_mode(&gather, self->comm, mode);
}

/* The work grows with the square of the ranks, so more ranks stop sooner. Past 16 KiB the
 * algorithms share out the three sizes around a power of two. */
static void every_size(struct rank *self)
{
    size_t largest = min_size(4 * MIB, 16 * MIB / self->size / self->size);
    unsigned seed = 0;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        for (size_t power = 1; power <= largest; power *= 2)
            for (size_t bytes = power - 1; bytes <= power + 1; bytes++)
                if (power <= 16 * KIB || (bytes + i) % 3 == 0)
                    call_somehow(self, algorithms[i], bytes, RONDO_BYTE, ++seed);
    call_somehow(self, "auto", MIB + 3, RONDO_BYTE, ++seed);
}

static void every_type(struct rank *self)
{
    static const size_t sizes[] = {
        [RONDO_BYTE] = 1,    [RONDO_BOOL] = 1,        [RONDO_INT8] = 1,
        [RONDO_INT16] = 2,   [RONDO_INT32] = 4,       [RONDO_INT64] = 8,
        [RONDO_UINT8] = 1,   [RONDO_UINT16] = 2,      [RONDO_UINT32] = 4,
        [RONDO_UINT64] = 8,  [RONDO_FLOAT8_E4M3] = 1, [RONDO_FLOAT8_E5M2] = 1,
        [RONDO_FLOAT16] = 2, [RONDO_BFLOAT16] = 2,    [RONDO_FLOAT32] = 4,
        [RONDO_FLOAT64] = 8, [RONDO_COMPLEX64] = 8,   [RONDO_COMPLEX128] = 16,
    };
    unsigned seed = 0, common = 0;
    for (rondo_type type = 0; type < (rondo_type)COUNT_OF(sizes); type++) {
        EXPECT(rondo_type_size(type) == sizes[type]);
        call_somehow(self, "auto", 0, type, ++seed);
        for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
            size_t limit = (size_t)1 << draw(&common, 16);
            call_somehow(self, algorithms[i], 1 + draw(&common, limit), type, ++seed);
        }
    }
}

static void many_in_flight(struct rank *self)
{
    enum { CALLS = 100 };
    struct gather gathers[CALLS];
    rondo_request *requests[CALLS];
    int order[CALLS] = {0};
    unsigned common = 0, own = 1000 * (self->rank + 1);
    for (int call = 0; call < CALLS; call++) {
        size_t limit = call % 10 ? 2 * KIB : 512 * KIB;
        gathers[call] = (struct gather){.count = draw(&common, limit), .seed = call};
        const char *algorithm = algorithms[draw(&common, COUNT_OF(algorithms))];
        EXPECT_OK(rondo_comm_set(self->comm, "algorithm", algorithm));
        EXPECT_OK(gather_start(&gathers[call], self->comm, rondo_async(&requests[call])));
        size_t place = draw(&own, call + 1);
        order[call] = order[place];
        order[place] = call;
    }
    for (int i = 0; i < CALLS; i++) {
        expect_context("call %d", order[i]);
        EXPECT_OK(rondo_wait(&requests[order[i]]));
        gather_finish(&gathers[order[i]]);
    }
}

/* The ranks take turns to fall behind, so that the others run ahead as far as they may. */
static void back_to_back(struct rank *self)
{
    unsigned common = 0;
    for (int call = 0; call < 2000; call++) {
        if (call % 50 == 0 && call / 50 % self->size == self->rank)
            clock_sleep(2e-3);
        size_t bytes = 1 + draw(&common, call % 64 ? 200 : 300 * KIB);
        expect_context("call %d, %zu bytes", call, bytes);
        EXPECT_OK(gather_bytes(self->comm, bytes, call));
    }
}

static void freed_request(struct rank *self)
{
    struct gather gather = {.count = 300 * KIB, .seed = 1};
    rondo_request *request;
    EXPECT_OK(gather_start(&gather, self->comm, rondo_async(&request)));
    EXPECT_OK(rondo_request_free(&request));
    EXPECT(!request);
    EXPECT_OK(rondo_wait(&request));
    rank_leave(self);
    gather_finish(&gather);
}

static void test_does_not_block(struct rank *self)
{
    struct gather gather = {.count = 100, .seed = 1};
    rondo_request *request;
    if (self->rank != 0)
        rank_barrier(self);
    EXPECT_OK(gather_start(&gather, self->comm, rondo_async(&request)));
    if (self->rank == 0) {
        bool done = true;
        EXPECT_OK(rondo_test(&request, &done));
        EXPECT(!done && request);
        rank_barrier(self);
    }
    EXPECT_OK(rondo_wait(&request));
    gather_finish(&gather);
}

/* A nested group that ran at its own end would wait for ranks that have not called yet. */
static void drive_in_group(rondo_comm **comms, int size, size_t bytes, bool nested)
{
    struct gather gathers[2][MOST_RANKS];
    EXPECT_OK(rondo_group_begin());
    for (int rank = 0; rank < size; rank++) {
        if (nested)
            EXPECT_OK(rondo_group_begin());
        for (int call = 0; call < 2; call++) {
            gathers[call][rank] = (struct gather){.count = bytes, .seed = call, .in_place = call};
            EXPECT_OK(gather_start(&gathers[call][rank], comms[rank], rondo_now()));
        }
        if (nested)
            EXPECT_OK(rondo_group_end());
    }
    EXPECT_OK(rondo_group_end());
    for (int call = 0; call < 2; call++)
        for (int rank = 0; rank < size; rank++)
            gather_finish(&gathers[call][rank]);
}

static void one_thread_drives_all(struct rank *self)
{
    (void)self;
    enum { SIZE = 5 };
    const int devices[SIZE] = {RONDO_HOST, RONDO_HOST, RONDO_HOST, RONDO_HOST, RONDO_HOST};
    rondo_comm *comms[SIZE];
    EXPECT_OK(rondo_comm_init_all(devices, SIZE, RONDO_NO_RING, comms));
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        for (int rank = 0; rank < SIZE; rank++)
            EXPECT_OK(rondo_comm_set(comms[rank], "algorithm", algorithms[i]));
        for (size_t bytes = 1; bytes < MIB; bytes *= 83) {
            expect_context("%s, %zu bytes", algorithms[i], bytes);
            drive_in_group(comms, SIZE, bytes, job_says("nested"));
        }
    }
    for (int rank = 0; rank < SIZE; rank++)
        EXPECT_OK(rondo_comm_free(&comms[rank]));
}

#define EACH_PATH                                                           \
    "4 threads; 4 processes; 3 processes RONDO_DIRECT_COPY=0; 3 processes " \
    "RONDO_TRANSPORTS=ucx"

static const struct test tests[] = {
    {"each algorithm is right around every power of two", every_size,
     "1,2,3,4,5,6,7,8,9 threads; 1,2,3,4,7,8 processes;"
     "2,5 threads RONDO_DIRECT_COPY=0; 2,6 processes RONDO_DIRECT_COPY=0;"
     "3 threads RONDO_TRANSPORTS=shm; 5 processes RONDO_TRANSPORTS=shm;"
     "3 threads RONDO_TRANSPORTS=ucx; 1,2,4,5 processes RONDO_TRANSPORTS=ucx;"
     "2 processes" UCX " UCX_TLS=tcp; 2 processes" UCX " UCX_TLS=tcp UCX_TCP_RX_SEG_SIZE=16K"},
    {"every type is gathered", every_type, EACH_PATH},
    {"calls in flight may be waited for in any order", many_in_flight, EACH_PATH},
    {"back-to-back calls survive a straggler", back_to_back, EACH_PATH},
    {"a call whose request was freed finishes before its communicator is", freed_request,
     EACH_PATH},
    {"rondo_test returns while a rank has not called", test_does_not_block,
     "2 threads; 2 processes"},
    {"one thread drives all ranks in a group", one_thread_drives_all,
     "1 bare thread; 1 bare thread nested; 1 bare thread RONDO_DIRECT_COPY=0;"
     "1 bare thread RONDO_TRANSPORTS=ucx"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
