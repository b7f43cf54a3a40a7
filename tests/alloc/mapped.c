/* Processes read each other's rondo_alloc memory through mappings, and manage where they cannot. */
#include "tests/alloc/usage.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void read_in_place(struct rank *self)
{
    EXPECT_OK(rondo_comm_set(self->comm, "algorithm", "direct"));
    size_t peers = (size_t)self->size - 1;
    for (size_t bytes = 32 * KIB + 8; bytes < 8 * MIB; bytes *= 12) {
        expect_context("%zu bytes", bytes);
        uint64_t *in = allocate_on_host(bytes), *out = malloc(bytes * (peers + 1));
        gather_words(self, in, out, bytes, (unsigned)bytes);
        EXPECT(usage_now().borrowed_bytes >= peers * bytes);
        rank_barrier(self);
        EXPECT_OK(rondo_free(in));
        free(out);
        rank_barrier(self);
        struct usage usage = usage_now();
        EXPECT(usage.windows > 0 && usage.borrowed_bytes == 0 && usage.heap_bytes == 0);
    }
    rank_leave(self);
    EXPECT(usage_now().windows == 0);
}

static void send_words(const struct rank *self, uint64_t *words, size_t bytes, unsigned seed)
{
    if (self->rank == 0) {
        pattern_fill(words, bytes, seed, 0);
        EXPECT_OK(rondo_send(words, bytes, RONDO_BYTE, 1, 0, self->comm, rondo_now()));
    } else {
        EXPECT_OK(rondo_recv(words, bytes, RONDO_BYTE, 0, 0, NULL, self->comm, rondo_now()));
        pattern_expect(words, bytes, seed, 0);
    }
}

/* Windows end at multiples of a GiB. Pages that are not touched cost nothing. */
static void across_windows(struct rank *self)
{
    enum { BUFFERS = 10 };
    const size_t window = 1024 * MIB, bytes = 256 * KIB;
    uint64_t *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = allocate_on_host(self->rank == 0 ? window + 2 * bytes : bytes);
    for (unsigned turn = 0; turn < 2 * BUFFERS; turn++) {
        uint64_t *buffer = buffers[turn % BUFFERS];
        size_t before_edge = self->rank == 0 ? -((uintptr_t)buffer + bytes / 2 + 8) % window : 0;
        send_words(self, buffer + before_edge / sizeof *buffer, bytes, turn);
    }
    struct usage usage = usage_now();
    EXPECT(self->rank == 0 || (usage.borrowed_bytes >= bytes && usage.windows <= 8));
    rank_barrier(self); /* a free takes the pages out of the peer's windows too */
    for (int i = 0; i < BUFFERS; i++)
        EXPECT_OK(rondo_free(buffers[i]));
}

static void block_outside(struct rank *self)
{
    const size_t bytes = 64 * KIB;
    uint64_t *blocks[] = {allocate_on_host(bytes), malloc(bytes)}, *out = malloc(bytes);
    uintptr_t at[] = {(uintptr_t)blocks[0], (uintptr_t)blocks[1]};
    int low = at[1] < at[0];
    const size_t counts[] = {bytes, bytes}, offsets[] = {at[0] - at[low], at[1] - at[low]};
    for (int rank = 0; rank < 2; rank++)
        pattern_fill(blocks[rank], bytes, 1, rank);
    EXPECT_OK(rondo_scatter_v(blocks[low], counts, offsets, out, bytes, RONDO_BYTE, 0, self->comm,
                              rondo_now()));
    pattern_expect(out, bytes, 1, self->rank);
    EXPECT_OK(rondo_free(blocks[0]));
    free(blocks[1]);
    free(out);
}

static void gather_unmapped(struct rank *self)
{
    uint64_t *in = allocate_on_host(4 * MIB), *out = allocate_on_host(4 * MIB * (size_t)self->size);
    gather_words(self, in, out, 64 * KIB, 1);
    gather_words(self, in, out, 4 * MIB, 2);
    EXPECT(usage_now().windows == 0);
    EXPECT_OK(rondo_free(in));
    EXPECT_OK(rondo_free(out));
}

/* Only a capability lets a process look into one that may not be dumped. */
static void closed_to_peers(struct rank *self)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    EXPECT(syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
    rank_barrier(self);
    EXPECT_OK(rondo_init(&self->comm));
    gather_unmapped(self);
    EXPECT_OK(rondo_finalize());
    self->comm = NULL;
    rank_barrier(self);
    EXPECT(prctl(PR_SET_DUMPABLE, 1) == 0);
}

static const struct test tests[] = {
    {"peers read a buffer in place, and their mappings keep none of it once it is freed",
     read_in_place, "2,4 processes"},
    {"messages cross the edges of windows, of which few are kept", across_windows, "2 processes"},
    {"a block that its offset puts outside the buffer arrives", block_outside, "2 processes"},
    {"nothing is mapped without direct copy", gather_unmapped, "2 processes RONDO_DIRECT_COPY=0"},
    {"processes that are closed to each other use slots", closed_to_peers, "2 processes bare"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}
