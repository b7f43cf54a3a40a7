/* The hot case of a reduction: a sum of aligned floats from a few sources, with all their loads in
 * flight at once. It gives the bits of the general code in reduce.cuh. */
#pragma once

#include "engine/cuda/crew.cuh"
#include "engine/cuda/reduce.cuh"

enum { SUMMED_AT_ONCE = 8 };

template <typename T, int first, int width>
__device__ __forceinline__ partial<T> sum_tree(const pack *sources, int count)
{
    if constexpr (width == 1) {
        return partial<T>(sources[first]);
    } else {
        const partial<T> left = sum_tree<T, first, width / 2>(sources, count);
        if (first + width / 2 >= count)
            return left;
        partial<T> sum = sum_tree<T, first + width / 2, width / 2>(sources, count);
        sum.template put_after<RONDO_SUM>(left);
        return sum;
    }
}

/* Takes up to `width` sources, and gives the number of tiles. */
template <typename T, int width>
__device__ __noinline__ size_t sum_packs(crew warps, const move &step, char *const *operands,
                                         size_t packs)
{
    constexpr int DEPTH = SUMMED_AT_ONCE / width;
    const size_t tiles = (packs + WARP * DEPTH - 1) / (WARP * DEPTH);
    for (size_t tile = warps.next; tile < tiles; tile += warps.size) {
        const size_t first = tile * WARP * DEPTH + threadIdx.x % WARP;
        const int left = int(min(packs - min(packs, first), size_t(WARP * DEPTH)));
        const int sources = step.sources;
        pack loaded[DEPTH][width] = {};
#pragma unroll
        for (int i = 0; i < width; i++) {
            const pack *from = reinterpret_cast<const pack *>(operands[min(i, sources)]) + first;
#pragma unroll
            for (int row = 0; row < DEPTH; row++)
                if (i < sources && row * WARP < left)
                    loaded[row][i] = __ldcg(from + row * WARP);
        }
#pragma unroll
        for (int row = 0; row < DEPTH; row++) {
            partial<T> sum = sum_tree<T, 0, width>(loaded[row], sources);
            if (const int divisor = step.divisor) {
#pragma unroll
                for (wide<T> &value : sum.values)
                    value = divide(value, divisor);
            }
            loaded[row][0] = sum.narrowed();
        }
        for (int i = sources; i < sources + step.destinations; i++) {
            pack *to = reinterpret_cast<pack *>(operands[i]) + first;
#pragma unroll
            for (int row = 0; row < DEPTH; row++)
                if (row * WARP < left)
                    __stcg(to + row * WARP, loaded[row][0]);
        }
    }
    return tiles;
}

template <typename T>
__device__ size_t sum_packs_of(crew warps, const move &step, char *const *operands, size_t packs)
{
    return step.sources <= 2   ? sum_packs<T, 2>(warps, step, operands, packs)
           : step.sources <= 4 ? sum_packs<T, 4>(warps, step, operands, packs)
                               : sum_packs<T, 8>(warps, step, operands, packs);
}

/* Does the whole packs of a move that is such a sum, and gives their bytes, or 0. */
__device__ inline size_t sum_if_hot(const program &call, crew &warps, const move &step,
                                    char *const *operands, size_t bytes)
{
    if (step.scales || step.sources > SUMMED_AT_ONCE ||
        (call.op != RONDO_SUM && call.op != RONDO_AVERAGE))
        return 0;
    for (int i = 0; i < step.sources + step.destinations; i++)
        if (misalignment(operands[i]))
            return 0;
    const size_t packs = bytes / PACK;
    if (call.type == RONDO_FLOAT32)
        warps.deal(sum_packs_of<float>(warps, step, operands, packs));
    else if (call.type == RONDO_BFLOAT16)
        warps.deal(sum_packs_of<__nv_bfloat16>(warps, step, operands, packs));
    else if (call.type == RONDO_FLOAT16)
        warps.deal(sum_packs_of<__half>(warps, step, operands, packs));
    else if (call.type == RONDO_FLOAT64)
        warps.deal(sum_packs_of<double>(warps, step, operands, packs));
    else
        return 0;
    return packs * PACK;
}
