/* Runs moves between memory at any alignment, a tile to a warp. */
#pragma once

#include "engine/cuda/memory_order.cuh"
#include "engine/cuda/sum.cuh"

enum { PACKS_IN_FLIGHT = 4, TILE_PACKS = WARP * PACKS_IN_FLIGHT };

/* Copies to those destinations that have this misalignment, reading the source once for them all.
 * `operand(i)` gives the source at 0, and then the destinations. It gives the number of tiles. */
template <typename Operand>
__device__ __noinline__ size_t copy_aligned_alike(crew warps, Operand operand, int destinations,
                                                  size_t bytes, unsigned alike)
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
        uint4 loaded[PACKS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < PACKS_IN_FLIGHT; i++) {
            const char *source = from + at + i * WARP * PACK;
            if (first + i * WARP < packs)
                loaded[i] = misalignment(from) == alike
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
                    __stcg(reinterpret_cast<uint4 *>(to + at) + i * WARP, loaded[i]);
            if (tile == 0 && thread < head)
                to[thread] = __ldcg(from + thread);
            if (tile == 0 && tail + thread < bytes)
                to[tail + thread] = __ldcg(from + tail + thread);
        }
    }
    return tiles;
}

__device__ inline bool computes(const move &step)
{
    return step.sources > 1 || step.scales;
}

/* A thread reads all of its pack's sources before it writes, so a destination may be one of them.
 */
__device__ __noinline__ void compute_move(const program &call, crew warps, const move &step,
                                          char *const *operands, size_t start, size_t bytes)
{
    constexpr int LEVELS = 7;
    static_assert(2 << LEVELS >= MOST_SOURCES);
    for (size_t at = start + (warps.next * WARP + threadIdx.x % WARP) * PACK; at < bytes;
         at += warps.size * WARP * PACK) {
        const unsigned part = min(bytes - at, size_t(PACK));
        const pack result = compute_pack<LEVELS>(
            call, step, [=](int i) { return load_part(operands[i] + at, part); });
        for (int i = step.sources; i < step.sources + step.destinations; i++)
            store_part(operands[i] + at, result, part);
    }
}

template <typename Operand>
__device__ void run_move(const program &call, crew &warps, const move &step, Operand operand,
                         size_t bytes)
{
    if (computes(step)) {
        char *const *operands = operand.addresses(step.sources + step.destinations);
        const size_t done = sum_if_hot(call, warps, step, operands, bytes);
        if (done < bytes)
            compute_move(call, warps, step, operands, done, bytes);
        warps.deal((bytes - done + WARP * PACK - 1) / (WARP * PACK));
        return;
    }
    unsigned alignments = 0;
    for (int destination = 1; bytes && destination <= step.destinations; destination++)
        alignments |= 1u << misalignment(operand(destination));
    for (; alignments; alignments &= alignments - 1)
        warps.deal(
            copy_aligned_alike(warps, operand, step.destinations, bytes, __ffs(alignments) - 1));
}

struct plain_operands {
    char *const *operands;

    __device__ char *operator()(int i) const
    {
        return operands[i];
    }

    __device__ char *const *addresses(int) const
    {
        return operands;
    }
};

/* The whole grid runs a phase whose operands are all addresses. */
__device__ __noinline__ void run_phase_on_grid(const program &call, const phase &half)
{
    crew warps = grid_crew();
    const move *moves = array_at<move>(call, call.moves) + half.first_move;
    for (int i = 0; i < half.moves; i++) {
        char *const *operands = array_at<char *>(call, call.operands) + moves[i].first_operand;
        run_move(call, warps, moves[i], plain_operands{operands}, moves[i].bytes);
    }
}
