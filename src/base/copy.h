/* Copies in host memory that beat memcpy: very short ones, and those that go round the cache. */
#ifndef RONDO_BASE_COPY_H
#define RONDO_BASE_COPY_H

#include <stddef.h>
#include <string.h>

/* Copies from `word` to twice that many bytes, as two words that may overlap. */
static inline void copy_ends(char *to, const char *from, size_t bytes, size_t word)
{
    memcpy(to, from, word);
    memcpy(to + bytes - word, from + bytes - word, word);
}

/* memcpy with no call for a few bytes. */
static inline void copy_short(void *to, const void *from, size_t bytes)
{
    if (bytes - 8 <= 8)
        copy_ends(to, from, bytes, 8);
    else if (bytes - 4 <= 4)
        copy_ends(to, from, bytes, 4);
    else if (bytes - 16 <= 16)
        copy_ends(to, from, bytes, 16);
    else
        memcpy(to, from, bytes);
}

/* memcpy for a destination too large to stay in the cache: it saves reading each line first. */
void copy_streaming(void *to, const void *from, size_t bytes);

#endif
