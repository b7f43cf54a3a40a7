/* Copies between memory at any alignment, 16 bytes to an access, a tile to a warp. */
#pragma once

#include "engine/cuda/memory_order.cuh"

enum { WARP = 32, PACK = 16, PACKS_IN_FLIGHT = 4, TILE_PACKS = WARP * PACKS_IN_FLIGHT };

/* The warps that share the moves of a phase. Tiles are dealt round them across the moves, so that
 * several small moves run side by side. */
struct crew {
    unsigned size;
    unsigned next; /* this warp's first tile in the next move */

    __device__ void deal(size_t tiles)
    {
        unsigned dealt = tiles < size ? unsigned(tiles) : unsigned(tiles % size);
        next = next >= dealt ? next - dealt : next + size - dealt;
    }
};

__device__ inline crew block_crew()
{
    return {KERNEL_THREADS / WARP, threadIdx.x / WARP};
}

/* Neighbouring tiles go to one block, whose accesses then share pages. */
__device__ inline crew grid_crew()
{
    return {gridDim.x * (KERNEL_THREADS / WARP),
            (blockIdx.x * KERNEL_THREADS + threadIdx.x) / WARP};
}

__device__ inline unsigned misalignment(const char *address, unsigned unit = PACK)
{
    return reinterpret_cast<uintptr_t>(address) % unit;
}

/* Loads go past the first-level cache, which knows nothing of what peers write. This one touches up
 * to 3 bytes on either side of a pack that is not aligned to 4. */
__device__ inline uint4 load_shifted(const char *from)
{
    unsigned shift = misalignment(from, 4);
    const uint32_t *words = reinterpret_cast<const uint32_t *>(from - shift);
    uint32_t word[5];
    for (int i = 0; i < 5; i++)
        word[i] = i < 4 || shift ? __ldcg(words + i) : 0;
    return {
        __funnelshift_r(word[0], word[1], 8 * shift), __funnelshift_r(word[1], word[2], 8 * shift),
        __funnelshift_r(word[2], word[3], 8 * shift), __funnelshift_r(word[3], word[4], 8 * shift)};
}

/* The first `bytes` of a pack, at any alignment, touching nothing else. */
__device__ inline ulonglong2 load_part(const char *from, unsigned bytes)
{
    if (bytes >= PACK && !misalignment(from))
        return __ldcg(reinterpret_cast<const ulonglong2 *>(from));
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

__device__ inline void store_part(char *to, ulonglong2 pack, unsigned bytes)
{
    if (bytes >= PACK && !misalignment(to)) {
        *reinterpret_cast<ulonglong2 *>(to) = pack;
        return;
    }
#pragma unroll
    for (unsigned i = 0; i < PACK; i++)
        if (i < bytes)
            to[i] = char((i < 8 ? pack.x : pack.y) >> i % 8 * 8);
}

/* Copies to those destinations that have this misalignment, reading the source once for them all.
 * `operand(i)` gives the source at 0, and then the destinations. */
template <typename Operand>
__device__ void copy_aligned_alike(crew &warps, Operand operand, int destinations, size_t bytes,
                                   unsigned alike)
{
    const char *from = operand(0);
    const unsigned thread = threadIdx.x % WARP;
    /* The ends go byte by byte, and take a pack more where load_shifted would stray. */
    const unsigned margin = (misalignment(from) - alike) % 4 ? PACK : 0;
    const size_t head = min(bytes, size_t((PACK - alike) % PACK + margin));
    const size_t packs = (bytes - head - min(bytes - head, size_t(margin))) / PACK;
    const size_t tail = head + packs * PACK;
    const size_t tiles = max(size_t(1), (packs + TILE_PACKS - 1) / TILE_PACKS);

    for (size_t tile = warps.next; tile < tiles; tile += warps.size) {
        const size_t first = tile * TILE_PACKS + thread, at = head + first * PACK;
        uint4 pack[PACKS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < PACKS_IN_FLIGHT; i++) {
            const char *source = from + at + i * WARP * PACK;
            if (first + i * WARP < packs)
                pack[i] = misalignment(from) == alike
                              ? __ldcg(reinterpret_cast<const uint4 *>(source))
                              : load_shifted(source);
        }
        for (int destination = 1; destination <= destinations; destination++) {
            char *to = operand(destination);
            if (misalignment(to) != alike)
                continue;
#pragma unroll
            for (int i = 0; i < PACKS_IN_FLIGHT; i++)
                if (first + i * WARP < packs)
                    __stcg(reinterpret_cast<uint4 *>(to + at) + i * WARP, pack[i]);
            if (tile == 0 && thread < head)
                to[thread] = __ldcg(from + thread);
            if (tile == 0 && tail + thread < bytes)
                to[tail + thread] = __ldcg(from + tail + thread);
        }
    }
    warps.deal(tiles);
}

template <typename Operand>
__device__ void run_move(crew &warps, const move &step, Operand operand, size_t bytes)
{
    unsigned alignments = 0;
    for (int destination = 1; bytes && destination <= step.destinations; destination++)
        alignments |= 1u << misalignment(operand(destination));
    for (; alignments; alignments &= alignments - 1)
        copy_aligned_alike(warps, operand, step.destinations, bytes, __ffs(alignments) - 1);
}

/* The whole grid runs a phase whose operands are all addresses. */
__device__ inline void run_phase_on_grid(const program &call, const phase &half)
{
    crew warps = grid_crew();
    const move *moves = array_at<move>(call, call.moves) + half.first_move;
    for (int i = 0; i < half.moves; i++) {
        char *const *operands = array_at<char *>(call, call.operands) + moves[i].first_operand;
        run_move(
            warps, moves[i], [=](int index) { return operands[index]; }, moves[i].bytes);
    }
}
