/* rondo_alloc and rondo_free on the host: their arguments, what they hold, and calls' results. */
#include "tests/alloc/usage.h"
#include "tests/support/pattern.h"
#include "tests/support/random.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void refuses_bad_arguments(struct rank *self)
{
    void *address = self;
    EXPECT_REFUSED(rondo_alloc(8, RONDO_HOST, NULL), "address");
    EXPECT_REFUSED(rondo_alloc(SIZE_MAX, RONDO_HOST, &address), "bytes");
    EXPECT(!address);
    EXPECT_STATUS(rondo_alloc(PTRDIFF_MAX, RONDO_HOST, &address), RONDO_ERROR_NO_MEMORY);
    EXPECT_REFUSED(rondo_alloc(8, RONDO_NEAREST_DEVICE, &address), "device");
    EXPECT_STATUS(rondo_alloc(8, 0, &address), RONDO_ERROR_UNSUPPORTED);
    EXPECT_MESSAGE("CUDA");
    address = self;
    EXPECT_OK(rondo_alloc(0, RONDO_HOST, &address));
    EXPECT(!address);
    EXPECT_OK(rondo_free(NULL));

    uint64_t *ours = allocate_on_host(MIB), *foreign = malloc(MIB);
    pattern_fill(ours, MIB, 1, 0);
    EXPECT_REFUSED(rondo_free(foreign), "address");
    EXPECT_REFUSED(rondo_free(&address), "address");
    EXPECT_REFUSED(rondo_free(ours + 512), "inside");
    pattern_expect(ours, MIB, 1, 0);
    EXPECT_OK(rondo_free(ours));
    EXPECT_REFUSED(rondo_free(ours), "already freed");
    free(foreign);
}

static void many_buffers(struct rank *self)
{
    enum { BUFFERS = 3000 };
    uint64_t *buffers[BUFFERS];
    struct usage before = usage_now();
    rank_barrier(self);
    for (unsigned i = 0; i < BUFFERS; i++) {
        buffers[i] = allocate_on_host(8 + 3 * (size_t)i);
        EXPECT((uintptr_t)buffers[i] % (4 * KIB) == 0);
        pattern_fill(buffers[i], 8 + 3 * (size_t)i, i, self->rank);
    }
    rank_barrier(self);
    struct usage during = usage_now();
    EXPECT(during.descriptors <= before.descriptors + self->size);
    EXPECT(during.heap_bytes >= 4 * KIB * BUFFERS);
    for (unsigned turn = 0; turn < BUFFERS; turn++) {
        unsigned i = turn * 7 % BUFFERS;
        pattern_expect(buffers[i], 8 + 3 * (size_t)i, i, self->rank);
        EXPECT_OK(rondo_free(buffers[i]));
    }
    rank_barrier(self);
    EXPECT(usage_now().heap_bytes == 0);
}

static void survives_fork(struct rank *self)
{
    uint64_t *parents = allocate_on_host(MIB);
    pattern_fill(parents, MIB, 1, self->rank);
    size_t held = usage_now().heap_bytes;
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        EXPECT_REFUSED(rondo_free(parents), "this process");
        pattern_fill(allocate_on_host(MIB), MIB, 2, self->rank);
        _exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    pattern_expect(parents, MIB, 1, self->rank);
    EXPECT(usage_now().heap_bytes == held);
    EXPECT_OK(rondo_free(parents));
}

/* Each buffer is one or the other by chance, and its first line says which. */
static unsigned char *take_either(const struct memory *memory, enum memory_kind kind,
                                  enum purpose purpose, size_t bytes)
{
    static _Thread_local unsigned taken;
    bool plain = pattern_word(taken++, gettid(), 0) % 4 == 0;
    unsigned char *buffer = plain ? host_memory.take(memory, kind, purpose, CACHE_LINE + bytes)
                                  : (unsigned char *)allocate_on_host(CACHE_LINE + bytes);
    buffer[0] = plain;
    return buffer + CACHE_LINE;
}

static void give_either_back(unsigned char *data)
{
    if (!data)
        return;
    unsigned char *buffer = data - CACHE_LINE;
    if (buffer[0])
        host_memory.give_back(buffer);
    else
        EXPECT_OK(rondo_free(buffer));
}

static void random_calls(struct rank *self)
{
    struct memory mixed = host_memory;
    mixed.take = take_either;
    mixed.give_back = give_either_back;
    random_test(self, &mixed, CASES_IN_DECK);
}

static void stays_level(struct rank *self)
{
    struct usage early = {0};
    uint64_t *last = NULL;
    int repeats = 0;
    for (unsigned round = 0; round < 1000; round++) {
        size_t bytes = (round / 8 % 3 + 1) * 12 * KIB;
        uint64_t *in = allocate_on_host(bytes), *out = allocate_on_host(bytes * (size_t)self->size);
        repeats += in == last;
        last = in;
        gather_words(self, in, out, bytes, round);
        EXPECT_OK(rondo_free(out));
        EXPECT_OK(rondo_free(in));
        if (round == 100)
            early = usage_now();
    }
    rank_barrier(self);
    struct usage late = usage_now();
    EXPECT(repeats > 0);
    EXPECT(late.descriptors <= early.descriptors + self->size - 1);
    EXPECT(late.heap_bytes == 0 && late.borrowed_bytes == 0 && late.windows <= 2 * self->size);
}

static void without_a_file(struct rank *self)
{
    const struct rlimit small = {64 * MIB, 64 * MIB};
    EXPECT(setrlimit(RLIMIT_FSIZE, &small) == 0);
    uint64_t *in = allocate_on_host(MIB), *out = allocate_on_host(MIB * (size_t)self->size);
    gather_words(self, in, out, MIB, 1);
    struct usage usage = usage_now();
    EXPECT(usage.heap_bytes == 0 && usage.windows == 0);
    EXPECT_OK(rondo_free(in));
    EXPECT_OK(rondo_free(out));
}

static const struct test tests[] = {
    {"bad arguments, foreign pointers, a second free and a missing GPU are named",
     refuses_bad_arguments, "1 thread bare CUDA_VISIBLE_DEVICES="},
    {"thousands of buffers keep apart, take one descriptor, and give their memory back",
     many_buffers, "1,3 threads bare"},
    {"the child of a fork cannot touch its parent's buffers, and has its own", survives_fork,
     "1 thread bare"},
    {"random calls are right on buffers from rondo_alloc and malloc, mixed", random_calls,
     "3 threads; 2,4 processes; 2 processes" UCX},
    {"1,000 rounds of allocate, all-gather, free are right, and hold nothing", stays_level,
     "2 threads; 2,3 processes"},
    {"a process that may not make the file gets private memory", without_a_file, "2 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
