/* The kernels for AVX2 with F16C. */
#ifdef __x86_64__
#define KERNELS kernels_avx2
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define HAS_FLOAT16
#include "base/reduce/vector.h"

#include <immintrin.h>

INLINE vector load_8(const void *from)
{
    return (vector)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE vector load_16(const void *from)
{
    return (vector)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE __m128i pack_16(vector value)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)value),
                            _mm256_extracti128_si256((__m256i)value, 1));
}

INLINE void store_8(void *to, vector value)
{
    _mm_storel_epi64(to, _mm_packus_epi16(pack_16(value), _mm_setzero_si128()));
}

INLINE void store_16(void *to, vector value)
{
    _mm_storeu_si128(to, pack_16(value));
}

INLINE vector load_float16(const void *from)
{
    return (vector)_mm256_cvtph_ps(_mm_loadu_si128(from));
}

INLINE void round_to_float16(void *to, vector value)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph((__m256)value, _MM_FROUND_TO_NEAREST_INT));
}

#include "base/reduce/loops.h"
#endif
