/* The kernels for AVX-512. */
#ifdef __x86_64__
#define KERNELS kernels_avx512
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define HAS_FLOAT16
#include "base/reduce/vector.h"

#include <immintrin.h>

INLINE vector load_8(const void *from)
{
    return (vector)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE vector load_16(const void *from)
{
    return (vector)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

INLINE void store_8(void *to, vector value)
{
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)value));
}

INLINE void store_16(void *to, vector value)
{
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE vector load_float16(const void *from)
{
    return (vector)_mm512_cvtph_ps(_mm256_loadu_si256(from));
}

INLINE void round_to_float16(void *to, vector value)
{
    _mm256_storeu_si256(to, _mm512_cvtps_ph((__m512)value, _MM_FROUND_TO_NEAREST_INT));
}

#include "base/reduce/loops.h"
#endif
