/* Makes, fills and checks host buffers. */
#include "tests/support/guarded.h"

#include "tests/support/expect.h"
#include "tests/support/pattern.h"

#include <stdlib.h>
#include <string.h>

struct guarded guarded_new(size_t bytes, size_t offset)
{
    if (bytes == 0)
        return (struct guarded){0};
    size_t total = round_up(GUARD_BYTES + offset + bytes + GUARD_BYTES, CACHE_LINE);
    unsigned char *start = aligned_alloc(CACHE_LINE, total);
    EXPECT(start);
    memset(start, GUARD_VALUE, total);
    return (struct guarded){start + GUARD_BYTES + offset, bytes, offset};
}

void guarded_free(struct guarded *buffer)
{
    if (!buffer->data)
        return;
    const unsigned char *before = buffer->data - GUARD_BYTES, *after = buffer->data + buffer->bytes;
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        if (before[i] != GUARD_VALUE)
            FAIL("byte %zu before a buffer of %zu was written", GUARD_BYTES - i, buffer->bytes);
        if (after[i] != GUARD_VALUE)
            FAIL("byte %zu after a buffer of %zu was written", i, buffer->bytes);
    }
    free(buffer->data - buffer->offset - GUARD_BYTES);
    *buffer = (struct guarded){0};
}

void pattern_fill(void *buffer, size_t bytes, unsigned seed, int rank)
{
    unsigned char *data = buffer;
    size_t words = bytes / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++) {
        uint64_t word = pattern_word(seed, rank, i);
        memcpy(data + i * sizeof word, &word, sizeof word);
    }
    uint64_t last = pattern_word(seed, rank, words);
    if (bytes > 0) /* else data may be NULL */
        memcpy(data + words * sizeof last, &last, bytes % sizeof last);
}

void pattern_expect(const void *buffer, size_t bytes, unsigned seed, int rank)
{
    const unsigned char *data = buffer;
    size_t words = bytes / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++) {
        uint64_t word;
        memcpy(&word, data + i * sizeof word, sizeof word);
        if (word != pattern_word(seed, rank, i))
            FAIL("rank %d's %zu bytes are wrong from byte %zu", rank, bytes, i * sizeof word);
    }
    uint64_t last = pattern_word(seed, rank, words);
    if (bytes > 0 && memcmp(data + words * sizeof last, &last, bytes % sizeof last) != 0)
        FAIL("rank %d's %zu bytes are wrong at their end", rank, bytes);
}
