/* The hot case of a reduction: a sum of aligned floats from a few sources, with all their loads in
 * flight at once. It gives the bits of the general code in reduce.cuh. */
#pragma once

#include "engine/cuda/crew.cuh"
#include "engine/cuda/reduce.cuh"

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

template <typename T, int width>
__device__ __forceinline__ pack sum_of(const pack *sources, int count, int divisor)
{
    partial<T> sum = sum_tree<T, 0, width>(sources, count);
    if (divisor) {
#pragma unroll
        for (wide<T> &value : sum.values)
            value = divide(value, divisor);
    }
    return sum.narrowed();
}

/* Takes up to `width` sources, and gives what is left of the crew. */
template <typename T, int width>
__device__ __noinline__ crew sum_packs(crew warps, const move &step, char *const *operands,
                                       size_t packs)
{
    constexpr int DEPTH = SUMMED_AT_ONCE / width;
    __builtin_assume(__isShared(&step) && __isShared(operands));
    const int sources = step.sources;
    warps.share((packs + WARP * DEPTH - 1) / (WARP * DEPTH), [&](size_t tile) {
        const size_t first = tile * WARP * DEPTH + threadIdx.x % WARP;
        const int left = int(min(packs - min(packs, first), size_t(WARP * DEPTH)));
        pack loaded[DEPTH][width] = {};
#pragma unroll
        for (int i = 0; i < width; i++) {
            const pack *from = reinterpret_cast<const pack *>(operands[min(i, sources)]) + first;
            const caching cache(step.passing, i);
#pragma unroll
            for (int row = 0; row < DEPTH; row++)
                if (i < sources && row * WARP < left)
                    loaded[row][i] = cache.load(from + row * WARP);
        }
#pragma unroll
        for (int row = 0; row < DEPTH; row++)
            loaded[row][0] = sum_of<T, width>(loaded[row], sources, step.divisor);
        for (int i = sources; i < sources + step.destinations; i++) {
            pack *to = reinterpret_cast<pack *>(operands[i]) + first;
            const caching cache(step.passing, i);
#pragma unroll
            for (int row = 0; row < DEPTH; row++)
                if (row * WARP < left)
                    cache.store(to + row * WARP, loaded[row][0]);
        }
    });
    return warps;
}

/* Calls `use` with an element of the type, which must be a float of 16 to 64 bits. */
template <typename Use> __device__ __forceinline__ void with_hot_type(rondo_type type, Use use)
{
    if (type == RONDO_FLOAT32)
        use(float());
    else if (type == RONDO_BFLOAT16)
        use(__nv_bfloat16());
    else if (type == RONDO_FLOAT16)
        use(__half());
    else
        use(double());
}

__device__ inline void run_hot_sum(rondo_type type, crew &warps, const move &step,
                                   char *const *operands, size_t packs)
{
    with_hot_type(type, [&](auto element) {
        using T = decltype(element);
        warps = step.sources <= 2   ? sum_packs<T, 2>(warps, step, operands, packs)
                : step.sources <= 4 ? sum_packs<T, 4>(warps, step, operands, packs)
                                    : sum_packs<T, 8>(warps, step, operands, packs);
    });
}
