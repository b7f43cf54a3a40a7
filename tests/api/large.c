/* A call may have more elements than an int counts, and needs little memory beside its buffers. */
#include "tests/support/build.h"
#include "tests/support/guarded.h"
#include "tests/support/pattern.h"
#include "tests/support/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void past_two_billion(struct rank *self)
{
    const size_t words = ((size_t)1 << 28) + 1001, count = words * sizeof(uint64_t);
    struct guarded buffer = guarded_new(count, 0);
    pattern_fill(buffer.data, count, 1, self->rank);
    EXPECT_OK(rondo_all_reduce(buffer.data, buffer.data, count, RONDO_BYTE, RONDO_XOR, self->comm,
                               rondo_now()));
    for (size_t i = 0; i < words; i++) {
        uint64_t word;
        memcpy(&word, buffer.data + i * sizeof word, sizeof word);
        if (word != (pattern_word(1, 0, i) ^ pattern_word(1, 1, i)))
            FAIL("the result is wrong from byte %zu", i * sizeof word);
    }
    guarded_free(&buffer);
}

static size_t peak_bytes(void)
{
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_SELF, &usage) == 0);
    return (size_t)usage.ru_maxrss * KIB;
}

static void expect_all(const struct guarded *buffer, int value)
{
    EXPECT(buffer->data[0] == value);
    EXPECT(memcmp(buffer->data, buffer->data + 1, buffer->bytes - 1) == 0);
}

/* In place, a plan has nowhere but scratch to keep what it still needs of the input. */
static void scratch_is_bounded(struct rank *self)
{
    const size_t count = 256 * MIB;
    struct guarded buffer = guarded_new(count, 0);
    size_t before = peak_bytes();
    for (int algorithm = 0; algorithm < TRIAL_ALGORITHMS; algorithm++) {
        expect_context("%s", algorithms[algorithm]);
        EXPECT_OK(rondo_comm_set(self->comm, "algorithm", algorithms[algorithm]));
        memset(buffer.data, 1, count);
        EXPECT_OK(rondo_all_reduce(buffer.data, buffer.data, count, RONDO_UINT8, RONDO_SUM,
                                   self->comm, rondo_now()));
        expect_all(&buffer, self->size);
        if (peak_bytes() - before > count / 3)
            FAIL("the peak grew by %zu MiB", (peak_bytes() - before) / MIB);
    }
    guarded_free(&buffer);
}

static size_t available_bytes(void)
{
    static const char label[] = "MemAvailable:";
    FILE *file = fopen("/proc/meminfo", "r");
    EXPECT(file);
    size_t bytes = 0;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = strtoul(line + strlen(label), NULL, 10) * KIB;
    fclose(file);
    return bytes;
}

static const char *reason_to_skip(void)
{
    if (SANITIZED)
        return "a sanitizer multiplies the time and the memory";
    return available_bytes() < 12 * KIB * MIB ? "under 12 GiB of memory is free" : NULL;
}

static const struct test tests[] = {
    {"one call reduces more than 2^31 elements", past_two_billion, "2 processes"},
    {"a large reduction's scratch memory is bounded", scratch_is_bounded, "3 processes"},
};

int main(int argc, char **argv)
{
    return ranks_main(argc, argv,
                      &(struct suite){tests, COUNT_OF(tests), 240, NULL, reason_to_skip});
}
