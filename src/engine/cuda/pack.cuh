/* A pack is the 16 bytes that a thread takes at a time. These load and store one at any alignment.
 */
#pragma once

#include "engine/cuda/program.h"

using pack = ulonglong2;

enum { WARP = 32, PACK = sizeof(pack) };

__device__ inline unsigned misalignment(const char *address, unsigned unit = PACK)
{
    return reinterpret_cast<uintptr_t>(address) % unit;
}

__device__ __noinline__ pack load_odd_part(const char *from, unsigned bytes)
{
    unsigned long long half[2] = {0, 0};
    if (!misalignment(from, 4) && (bytes >= PACK || bytes % 4 == 0)) {
#pragma unroll
        for (unsigned i = 0; i < PACK; i += 4)
            if (i < bytes)
                half[i / 8] |= uint64_t(__ldcg(reinterpret_cast<const uint32_t *>(from + i)))
                               << i % 8 * 8;
    } else {
#pragma unroll
        for (unsigned i = 0; i < PACK; i++)
            if (i < bytes)
                half[i / 8] |= uint64_t(uint8_t(__ldcg(from + i))) << i % 8 * 8;
    }
    return {half[0], half[1]};
}

__device__ __noinline__ void store_odd_part(char *to, pack value, unsigned bytes)
{
    const bool words = !misalignment(to, 4) && (bytes >= PACK || bytes % 4 == 0);
#pragma unroll
    for (unsigned i = 0; i < PACK; i++) {
        const uint64_t shifted = (i < 8 ? value.x : value.y) >> i % 8 * 8;
        if (i < bytes && !words)
            to[i] = char(shifted);
        else if (i < bytes && i % 4 == 0)
            *reinterpret_cast<uint32_t *>(to + i) = uint32_t(shifted);
    }
}

/* These touch only the first `bytes` of the pack. Loads go past the first-level cache, which knows
 * nothing of what peers write. */
__device__ inline pack load_part(const char *from, unsigned bytes)
{
    return bytes >= PACK && !misalignment(from) ? __ldcg(reinterpret_cast<const pack *>(from))
                                                : load_odd_part(from, bytes);
}

__device__ inline void store_part(char *to, pack value, unsigned bytes)
{
    if (bytes >= PACK && !misalignment(to))
        __stcg(reinterpret_cast<pack *>(to), value);
    else
        store_odd_part(to, value, bytes);
}

/* This one touches up to 3 bytes on either side of a pack that is not aligned to 4. */
__device__ inline uint4 load_shifted(const char *from)
{
    const unsigned shift = 8 * misalignment(from, 4);
    const uint32_t *words = reinterpret_cast<const uint32_t *>(from - shift / 8);
    uint32_t word[5];
    for (int i = 0; i < 5; i++)
        word[i] = i < 4 || shift ? __ldcg(words + i) : 0;
    return {__funnelshift_r(word[0], word[1], shift), __funnelshift_r(word[1], word[2], shift),
            __funnelshift_r(word[2], word[3], shift), __funnelshift_r(word[3], word[4], shift)};
}
