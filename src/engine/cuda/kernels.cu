/* The kernels' entry points. Each holds its own copy of the code for every type and operator, so
 * the protocols share them. */
#include "engine/cuda/direct.cuh"
#include "engine/cuda/doorbell.cuh"
#include "engine/cuda/exchange.cuh"
#include "engine/cuda/spin.cuh"

template <int bytes> struct alignas(PACK) argument {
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

/* Read through a pointer, an argument is as far away as global memory, and a program is a chain of
 * pointers. So it comes to shared memory first, all at once. */
template <int bytes> __device__ __forceinline__ void run_argument(const argument<bytes> &given)
{
    __shared__ argument<bytes> near;
    for (unsigned i = threadIdx.x; i < given.call.bytes / PACK; i += KERNEL_THREADS)
        reinterpret_cast<pack *>(&near)[i] = reinterpret_cast<const pack *>(&given)[i];
    __syncthreads();
    run_program(near.call);
}

/* A block takes a whole multiprocessor. With half of its registers the copy loops spill, and run at
 * half their speed. */
#define KERNEL(bytes)                                                \
    extern "C" __global__ void __launch_bounds__(KERNEL_THREADS, 1)  \
        rondo_##bytes(const __grid_constant__ argument<bytes> given) \
    {                                                                \
        run_argument(given);                                         \
    }

FOR_EACH_ARGUMENT_SIZE(KERNEL)
