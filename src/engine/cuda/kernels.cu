/* The kernels' entry points: each protocol, at each size of argument. */
#include "engine/cuda/direct.cuh"
#include "engine/cuda/doorbell.cuh"
#include "engine/cuda/spin.cuh"

template <int bytes> struct argument {
    program call;
    char arrays[bytes - sizeof(program)];
};

/* Two blocks fit on a multiprocessor, so a spinning one never takes the whole of it. */
#define KERNEL(protocol, bytes)                                                   \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2)               \
        rondo_##protocol##_##bytes(const __grid_constant__ argument<bytes> given) \
    {                                                                             \
        run_##protocol(given.call);                                               \
    }

FOR_EACH_ARGUMENT_SIZE(KERNEL, spin)
FOR_EACH_ARGUMENT_SIZE(KERNEL, direct)
FOR_EACH_ARGUMENT_SIZE(KERNEL, doorbell)
