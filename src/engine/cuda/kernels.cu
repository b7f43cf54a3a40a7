/* The kernels' entry points. Each holds its own copy of the code for every type and operator, so
 * the protocols share them. */
#include "engine/cuda/direct.cuh"
#include "engine/cuda/doorbell.cuh"
#include "engine/cuda/exchange.cuh"
#include "engine/cuda/spin.cuh"

template <int bytes> struct argument {
    program call;
    char arrays[bytes - sizeof(program)];
};

__device__ __forceinline__ void run_program(const program &call)
{
    __shared__ lane in;
    switch (call.protocol) {
    case PROTOCOL_SPIN:
        return run_spin(call, in);
    case PROTOCOL_EXCHANGE:
        return run_exchange(call, in);
    case PROTOCOL_DIRECT:
        return run_direct(call);
    case PROTOCOL_DOORBELL:
        return run_doorbell(call);
    default:
        return run_phase_on_grid(call, *array_at<phase>(call, call.phases));
    }
}

/* Two blocks fit on a multiprocessor, so a spinning one never takes the whole of it. */
#define KERNEL(bytes)                                                \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 2)  \
        rondo_##bytes(const __grid_constant__ argument<bytes> given) \
    {                                                                \
        run_program(given.call);                                     \
    }

FOR_EACH_ARGUMENT_SIZE(KERNEL)
