/* Copies with non-temporal stores or with prefetches, where the processor has them. */
#include "base/copy.h"

#include "base/util.h"

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>

/* The source is in another core's cache, and the processor's own prefetcher stops at each page. */
#define LOOK_AHEAD (4 * KIB)

static inline void look_ahead(const char *from, size_t at, size_t bytes)
{
    if (at + LOOK_AHEAD < bytes)
        _mm_prefetch(from + at + LOOK_AHEAD, _MM_HINT_T1);
}

__attribute__((target("avx512f"))) static void lines_avx512(char *to, const char *from,
                                                            size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE) {
        look_ahead(from, at, bytes);
        _mm512_stream_si512((__m512i *)(to + at), _mm512_loadu_si512(from + at));
    }
}

static void lines_sse2(char *to, const char *from, size_t bytes)
{
    for (size_t line = 0; line < bytes; line += CACHE_LINE) {
        look_ahead(from, line, bytes);
        for (size_t at = line; at < line + CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    }
}

void copy_streaming(void *to, const void *from, size_t bytes)
{
    size_t head = min_size(-(uintptr_t)to % CACHE_LINE, bytes);
    size_t lines = round_down(bytes - head, CACHE_LINE);
    memcpy(to, from, head);
    if (__builtin_cpu_supports("avx512f"))
        lines_avx512((char *)to + head, (const char *)from + head, lines);
    else
        lines_sse2((char *)to + head, (const char *)from + head, lines);
    memcpy((char *)to + head + lines, (const char *)from + head + lines, bytes - head - lines);
    /* A release store does not order non-temporal ones. */
    _mm_sfence();
}

__attribute__((target("avx512f"))) static void claim_lines_avx512(char *to, const char *from,
                                                                  size_t bytes)
{
    const size_t ahead = 2 * KIB;
    for (size_t at = 0; at < ahead && at < bytes; at += CACHE_LINE)
        prefetch_to_write(to + at);
    for (size_t at = 0; at < bytes; at += CACHE_LINE) {
        if (at + ahead < bytes) {
            prefetch_to_write(to + at + ahead);
            _mm_prefetch(from + at + ahead, _MM_HINT_T1);
        }
        _mm512_storeu_si512(to + at, _mm512_loadu_si512(from + at));
    }
}

void copy_claiming(void *to, const void *from, size_t bytes)
{
    size_t lines = __builtin_cpu_supports("avx512f") ? round_down(bytes, CACHE_LINE) : 0;
    if (lines)
        claim_lines_avx512(to, from, lines);
    memcpy((char *)to + lines, (const char *)from + lines, bytes - lines);
}

#else

void copy_claiming(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void copy_streaming(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
