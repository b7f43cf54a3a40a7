/* CUDA's device table: its contexts, streams, events and kernels. */
#include "device/cuda_driver.h"

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* What is made once for a device, and kept. Rondo works in the primary context, as the CUDA runtime
 * does. */
static struct {
    _Atomic(CUcontext) context; /* stored under the lock, and read without */
    CUstream errands;
    CUmodule kernels;
} devices[DEVICE_LIMIT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static rondo_status context_of(int device, CUcontext *context)
{
    *context = devices[device].context;
    if (*context)
        return RONDO_OK;
    pthread_mutex_lock(&lock);
    *context = devices[device].context;
    rondo_status status = *context ? RONDO_OK : DRIVER(cuDevicePrimaryCtxRetain, context, device);
    if (!status)
        devices[device].context = *context;
    pthread_mutex_unlock(&lock);
    return status;
}

static _Thread_local struct {
    int depth;
    CUstreamCaptureMode mode; /* the application's */
} entered;

static rondo_status enter(int device)
{
    CUcontext context;
    rondo_status status = context_of(device, &context);
    if (!status)
        status = DRIVER(cuCtxPushCurrent, context);
    if (!status && entered.depth++ == 0) {
        entered.mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        driver.cuThreadExchangeStreamCaptureMode(&entered.mode);
    }
    return status;
}

static void leave(void)
{
    if (--entered.depth == 0)
        driver.cuThreadExchangeStreamCaptureMode(&entered.mode);
    CUcontext context;
    driver.cuCtxPopCurrent(&context);
}

static rondo_status drain(void)
{
    return driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
}

/* A thread that has chosen none has device 0, as in the CUDA runtime. */
static rondo_status current(int *device)
{
    CUresult result = driver.cuCtxGetDevice(device);
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        return driver_check(result, "cuCtxGetDevice");
    *device = 0;
    return RONDO_OK;
}

static rondo_status describe(int device, struct device_info *info)
{
    CUuuid uuid;
    *info = (struct device_info){0};
    rondo_status status = DRIVER(cuDeviceGetUuid_v2, &uuid, device);
    if (status)
        return status;
    memcpy(info->uuid, &uuid, sizeof info->uuid);
    status = DRIVER(cuDeviceGetPCIBusId, info->bus_id, sizeof info->bus_id, device);
    return status ? status
                  : DRIVER(cuDeviceGetAttribute, &info->multiprocessors,
                           CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
}

static bool reach(int peer)
{
    CUcontext context;
    if (context_of(peer, &context))
        return false;
    CUresult result = driver.cuCtxEnablePeerAccess(context, 0);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

/* Lower numbers come first, and the driver clamps them to its range. */
static rondo_status stream_create(bool urgent, void **stream)
{
    return DRIVER(cuStreamCreateWithPriority, (CUstream *)stream, CU_STREAM_NON_BLOCKING,
                  urgent ? -100 : 0);
}

static void stream_destroy(void *stream)
{
    driver.cuStreamDestroy(stream);
}

rondo_status cuda_errand_stream(CUstream *stream)
{
    int device;
    rondo_status status = current(&device);
    if (status)
        return status;
    pthread_mutex_lock(&lock);
    if (!devices[device].errands)
        status = stream_create(false, (void **)&devices[device].errands);
    *stream = devices[device].errands;
    pthread_mutex_unlock(&lock);
    return status;
}

static rondo_status stream_state(void *stream, struct stream_state *state)
{
    CUstreamCaptureStatus capturing;
    cuuint64_t capture = 0;
    rondo_status status =
        driver_check(driver.capture_info(stream, &capturing, &capture, NULL, NULL, NULL),
                     "cuStreamGetCaptureInfo");
    if (status)
        return status;
    if (capturing != CU_STREAM_CAPTURE_STATUS_NONE) {
        *state = (struct stream_state){.capture = capture + 1};
        return RONDO_OK;
    }
    unsigned long long id = 0;
    status = DRIVER(cuStreamGetId, stream, &id);
    *state = (struct stream_state){.id = id};
    return status;
}

static rondo_status stream_wait(void *stream)
{
    return DRIVER(cuStreamSynchronize, stream);
}

static rondo_status stream_query(void *stream, bool *idle)
{
    CUresult result = driver.cuStreamQuery(stream);
    *idle = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? RONDO_OK : driver_check(result, "cuStreamQuery");
}

static enum stream_kind stream_kind(void *stream)
{
    if (!stream || stream == CU_STREAM_LEGACY) /* NOLINT(performance-no-int-to-ptr) */
        return STREAM_DEFAULT;
    return stream == CU_STREAM_PER_THREAD ? STREAM_PER_THREAD
                                          : STREAM_ORDINARY; /* NOLINT(performance-no-int-to-ptr) */
}

static CUstreamBatchMemOpParams memory_operation(const struct device_signal *signal)
{
    CUstreamBatchMemOpParams operation;
    memset(&operation, 0, sizeof operation);
    CUdeviceptr address = (CUdeviceptr)(uintptr_t)signal->address;
    if (signal->waits) {
        operation.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
        operation.waitValue.address = address;
        operation.waitValue.value64 = signal->value;
        operation.waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
    } else {
        operation.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
        operation.writeValue.address = address;
        operation.writeValue.value64 = signal->value;
        operation.writeValue.flags = CU_STREAM_WRITE_VALUE_DEFAULT;
    }
    return operation;
}

static rondo_status signal_all(void *stream, const struct device_signal *signals, int count)
{
    enum { BATCH = 64 }; /* the driver takes fewer than 256 */
    rondo_status status = RONDO_OK;
    for (int first = 0; first < count && !status; first += BATCH) {
        CUstreamBatchMemOpParams batch[BATCH];
        int size = count - first < BATCH ? count - first : BATCH;
        for (int i = 0; i < size; i++)
            batch[i] = memory_operation(&signals[first + i]);
        status = DRIVER(cuStreamBatchMemOp, stream, (unsigned)size, batch, 0);
    }
    return status;
}

static rondo_status event_create(void **event)
{
    return DRIVER(cuEventCreate, (CUevent *)event, CU_EVENT_DISABLE_TIMING);
}

static void event_destroy(void *event)
{
    driver.cuEventDestroy(event);
}

static rondo_status order(void *earlier, void *event, void *later)
{
    rondo_status status = DRIVER(cuEventRecord, event, earlier);
    return status ? status : DRIVER(cuStreamWaitEvent, later, event, 0);
}

/* Looking a kernel up also loads it. Left to its first launch, that would wait for every stream. */
static rondo_status find_kernel(const void *image, const char *name, void **kernel)
{
    int device;
    rondo_status status = current(&device);
    if (status)
        return status;
    pthread_mutex_lock(&lock);
    if (!devices[device].kernels)
        status = DRIVER(cuModuleLoadData, &devices[device].kernels, image);
    if (!status)
        status = DRIVER(cuModuleGetFunction, (CUfunction *)kernel, devices[device].kernels, name);
    pthread_mutex_unlock(&lock);
    return status;
}

static rondo_status launch(void *kernel, int blocks, int threads, void *argument, void *stream)
{
    return DRIVER(cuLaunchKernel, kernel, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0,
                  stream, &argument, NULL);
}

const struct device_table cuda_table = {
    .current = current,
    .describe = describe,
    .memory_of = cuda_memory_of,
    .enter = enter,
    .leave = leave,
    .drain = drain,
    .copy = cuda_copy,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .share = cuda_share,
    .map = cuda_map,
    .unmap = cuda_unmap,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .export_buffer = cuda_export_buffer,
    .read_export = cuda_read_export,
    .reach = reach,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_state = stream_state,
    .stream_wait = stream_wait,
    .stream_query = stream_query,
    .stream_kind = stream_kind,
    .signal = signal_all,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .order = order,
    .find_kernel = find_kernel,
    .launch = launch,
};
