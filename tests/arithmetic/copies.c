/* Each special copy gives what a plain loop would, at any size and alignment. */
#include "base/copy.h"
#include "base/util.h"
#include "tests/support/tap.h"

#include <stdalign.h>

enum { MOST = 9000, ROOM = MOST + 3 * CACHE_LINE, UNTOUCHED = 0xee };

static alignas(CACHE_LINE) unsigned char source[ROOM], target[ROOM];

static bool holds(const unsigned char *buffer, size_t start, const unsigned char *from,
                  size_t bytes)
{
    for (size_t i = 0; i < ROOM; i++)
        if (buffer[i] != (i >= start && i < start + bytes ? from[i - start] : UNTOUCHED))
            return false;
    return true;
}

static bool copies(void (*copy)(void *to, const void *from, size_t bytes))
{
    for (size_t bytes = 0; bytes <= MOST; bytes += bytes < 40 ? 1 : bytes / 5) {
        for (size_t start = 0; start < CACHE_LINE; start += 21) {
            const unsigned char *from = source + (bytes + start) % 7;
            memset(target, UNTOUCHED, ROOM);
            copy(target + start, from, bytes);
            if (!holds(target, start, from, bytes)) {
                tap_note("%zu bytes to offset %zu are wrong", bytes, start);
                return false;
            }
        }
    }
    return true;
}

int main(void)
{
    for (size_t i = 0; i < ROOM; i++)
        source[i] = (unsigned char)(hash_mix(0, i) % UNTOUCHED);
    tap_ok(copies(copy_short), "a short copy is right");
    tap_ok(copies(copy_to_share), "a copy into shared memory is right");
    tap_ok(copies(copy_streaming), "a copy round the cache is right");
    return tap_done();
}
