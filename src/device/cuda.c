/* An NVIDIA GPU as a device, in its primary context. One thread may drive several, so each call selects its context. */
#include "device/backend.h"

#ifdef DRS_HAVE_CUDA

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "device/cuda_driver.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* The driver refuses to pin 512 GiB at once. Ranges of this size and more are pinned in pieces that end at its
 * multiples in the address space, and no copy crosses such a place. */
#define PIN_PIECE_BYTES ((size_t)1 << 38)

typedef struct {
    drs_cuda_driver driver;
    CUdevice device;
    CUcontext context;
} gpu_state;

static const drs_cuda_driver *enter(const drs_device *device)
{
    const gpu_state *gpu = device->handle;
    gpu->driver.cuCtxSetCurrent(gpu->context);
    return &gpu->driver;
}

void drs_cuda_enter(const drs_device *device)
{
    (void)enter(device);
}

static drs_status check(const drs_device *device, CUresult result, const char *action, drs_error *err)
{
    const gpu_state *gpu = device->handle;
    if (result == CUDA_SUCCESS)
        return DRS_OK;
    return DRS_FAIL(err, DRS_FAILED, "GPU %d, %s: %s (error %d)", (int)gpu->device, action,
                    drs_cuda_explain(&gpu->driver, result), (int)result);
}

static void gpu_close(drs_device *device)
{
    gpu_state *gpu = device->handle;
    if (gpu->context)
        gpu->driver.cuDevicePrimaryCtxRelease(gpu->device);
    free(gpu);
}

static drs_status gpu_allocate(drs_device *device, size_t bytes, void **out, drs_error *err)
{
    CUdeviceptr address = 0;
    const CUresult result = enter(device)->cuMemAlloc(&address, bytes);
    *out = (void *)(uintptr_t)address;
    return check(device, result, "allocating", err);
}

static void gpu_free(drs_device *device, void *memory, size_t bytes)
{
    (void)bytes;
    enter(device)->cuMemFree((uintptr_t)memory);
}

static size_t within_piece(const void *memory, size_t bytes)
{
    const size_t room = PIN_PIECE_BYTES - (uintptr_t)memory % PIN_PIECE_BYTES;
    return bytes < room ? bytes : room;
}

static size_t next_pin_bytes(const char *memory, size_t bytes, size_t done)
{
    return bytes < PIN_PIECE_BYTES ? bytes : within_piece(memory + done, bytes - done);
}

static void gpu_unpin(drs_device *device, void *memory, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += next_pin_bytes(memory, bytes, done))
        enter(device)->cuMemHostUnregister((char *)memory + done);
}

static drs_status pin_piece(drs_device *device, void *memory, size_t bytes, drs_error *err)
{
    const drs_cuda_driver *cuda = enter(device);
    CUdeviceptr seen = 0;
    CUresult result =
        cuda->cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        result = cuda->cuMemHostGetDevicePointer(&seen, memory, 0);
    if (result == CUDA_SUCCESS && seen != (uintptr_t)memory)
        return DRS_FAIL(err, DRS_FAILED, "%s cannot use host addresses for pinned memory", device->traits.name);
    return check(device, result, "pinning", err);
}

static drs_status gpu_pin(drs_device *device, void *memory, size_t bytes, drs_error *err)
{
    drs_status status = DRS_OK;
    for (size_t done = 0; done < bytes && status == DRS_OK; done += next_pin_bytes(memory, bytes, done))
        status = pin_piece(device, (char *)memory + done, next_pin_bytes(memory, bytes, done), err);
    if (status != DRS_OK)
        gpu_unpin(device, memory, bytes);
    return status;
}

static bool gpu_reach_peer(drs_device *device, drs_device *peer)
{
    const gpu_state *own = device->handle, *other = peer->handle;
    if (own->context == other->context)
        return true;
    int possible = 0;
    if (own->driver.cuDeviceCanAccessPeer(&possible, own->device, other->device) != CUDA_SUCCESS || !possible)
        return false;
    const CUresult result = enter(device)->cuCtxEnablePeerAccess(other->context, 0);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

_Static_assert(sizeof(CUipcMemHandle) == sizeof(drs_memory_handle), "a handle holds the driver's");

static bool gpu_export_memory(drs_device *device, void *memory, drs_memory_handle *out)
{
    return enter(device)->cuIpcGetMemHandle((CUipcMemHandle *)out, (uintptr_t)memory) == CUDA_SUCCESS;
}

/* The driver counts how often a context has opened a handle. */
static void *gpu_import_memory(drs_device *device, const drs_memory_handle *handle)
{
    CUdeviceptr address = 0;
    const CUresult result = enter(device)->cuIpcOpenMemHandle(&address, *(const CUipcMemHandle *)handle,
                                                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return result == CUDA_SUCCESS ? (void *)(uintptr_t)address : NULL;
}

static void gpu_unimport_memory(drs_device *device, void *memory)
{
    enter(device)->cuIpcCloseMemHandle((uintptr_t)memory);
}

static drs_status gpu_create_queue(drs_queue *queue, bool urgent, drs_error *err)
{
    const drs_cuda_driver *cuda = enter(queue->device);
    int least = 0, greatest = 0;
    CUstream stream = NULL;
    CUresult result = cuda->cuCtxGetStreamPriorityRange(&least, &greatest);
    if (result == CUDA_SUCCESS)
        result = cuda->cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, urgent ? greatest : least);
    queue->handle = stream;
    return check(queue->device, result, "creating a stream", err);
}

static void gpu_destroy_queue(drs_queue *queue)
{
    enter(queue->device)->cuStreamDestroy(queue->handle);
}

static drs_status gpu_copy(drs_queue *queue, void *to, const void *from, size_t bytes, drs_error *err)
{
    const drs_cuda_driver *cuda = enter(queue->device);
    CUresult result = CUDA_SUCCESS;
    for (size_t done = 0, part = 0; done < bytes && result == CUDA_SUCCESS; done += part) {
        part = within_piece((char *)to + done, within_piece((const char *)from + done, bytes - done));
        result = cuda->cuMemcpyAsync((uintptr_t)to + done, (uintptr_t)from + done, part, queue->handle);
    }
    return check(queue->device, result, "copying", err);
}

static drs_status gpu_clear(drs_queue *queue, void *memory, size_t bytes, drs_error *err)
{
    const CUresult result = enter(queue->device)->cuMemsetD8Async((uintptr_t)memory, 0, bytes, queue->handle);
    return check(queue->device, result, "clearing memory", err);
}

/* cuStreamSynchronize would spin. */
static drs_status gpu_drain(drs_queue *queue, drs_error *err)
{
    const drs_cuda_driver *cuda = enter(queue->device);
    for (const double start_s = drs_clock_s();; drs_host_pause(drs_clock_s() - start_s)) {
        const CUresult result = cuda->cuStreamQuery(queue->handle);
        if (result != CUDA_ERROR_NOT_READY)
            return check(queue->device, result, "in a kernel or copy", err);
    }
}

static drs_status gpu_record(drs_queue *queue, drs_event *event, drs_error *err)
{
    const CUresult result = enter(queue->device)->cuEventRecord(event->handle, queue->handle);
    return check(queue->device, result, "recording an event", err);
}

static drs_status gpu_wait(drs_queue *queue, drs_event *event, drs_error *err)
{
    const CUresult result = enter(queue->device)->cuStreamWaitEvent(queue->handle, event->handle, 0);
    return check(queue->device, result, "waiting for an event", err);
}

static drs_status gpu_launch(drs_queue *queue, drs_function *function, const drs_launch_shape *shape,
                             const void *parameters, size_t bytes, drs_error *err)
{
    if (shape->blocks == 0)
        return DRS_OK;
    if (shape->blocks < 0 || shape->blocks > INT_MAX)
        return DRS_FAIL(err, DRS_FAILED, "%s cannot be launched with %" PRId64 " blocks", function->name,
                        shape->blocks);
    const drs_cuda_driver *cuda = enter(queue->device);
    if (function->shared_bytes < shape->shared_bytes) {
        const CUresult result = cuda->cuFuncSetAttribute(
            function->handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape->shared_bytes);
        if (result != CUDA_SUCCESS)
            return check(queue->device, result, "granting shared memory", err);
        function->shared_bytes = shape->shared_bytes;
    }
    void *block[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {(unsigned)shape->blocks,
                                   1,
                                   1,
                                   (unsigned)shape->threads,
                                   1,
                                   1,
                                   (unsigned)shape->shared_bytes,
                                   queue->handle,
                                   &early,
                                   shape->starts_early && drs_starts_launches_early(&queue->device->traits)};
    return check(queue->device, cuda->cuLaunchKernelEx(&config, function->handle, NULL, block), function->name, err);
}

static drs_status gpu_create_event(drs_event *event, drs_error *err)
{
    CUevent created = NULL;
    const CUresult result = enter(event->device)->cuEventCreate(&created, CU_EVENT_DEFAULT);
    event->handle = created;
    return check(event->device, result, "creating an event", err);
}

static void gpu_destroy_event(drs_event *event)
{
    enter(event->device)->cuEventDestroy(event->handle);
}

static drs_status gpu_test_event(drs_event *event, bool *done, drs_error *err)
{
    const CUresult result = enter(event->device)->cuEventQuery(event->handle);
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? check(event->device, result, "in a kernel or copy", err) : DRS_OK;
}

static drs_status gpu_seconds(drs_event *start, drs_event *end, double *seconds, drs_error *err)
{
    float milliseconds = 0;
    const CUresult result = enter(start->device)->cuEventElapsedTime(&milliseconds, start->handle, end->handle);
    *seconds = 1e-3 * milliseconds;
    return check(start->device, result, "timing", err);
}

static drs_status gpu_load(drs_module *module, const void *image, size_t bytes, drs_error *err)
{
    (void)bytes;
    CUmodule loaded = NULL;
    const CUresult result = enter(module->device)->cuModuleLoadData(&loaded, image);
    module->handle = loaded;
    return check(module->device, result, "loading a kernel", err);
}

static void gpu_unload(drs_module *module)
{
    enter(module->device)->cuModuleUnload(module->handle);
}

static drs_status gpu_find_function(drs_module *module, drs_function *function, drs_error *err)
{
    CUfunction found = NULL;
    const CUresult result = enter(module->device)->cuModuleGetFunction(&found, module->handle, function->name);
    function->handle = found;
    return check(module->device, result, "loading a kernel", err);
}

static const drs_device_backend gpu_backend = {
    .close = gpu_close,
    .allocate = gpu_allocate,
    .free = gpu_free,
    .pin = gpu_pin,
    .unpin = gpu_unpin,
    .reach_peer = gpu_reach_peer,
    .export_memory = gpu_export_memory,
    .import_memory = gpu_import_memory,
    .unimport_memory = gpu_unimport_memory,
    .create_queue = gpu_create_queue,
    .destroy_queue = gpu_destroy_queue,
    .copy = gpu_copy,
    .clear = gpu_clear,
    .drain = gpu_drain,
    .record = gpu_record,
    .wait = gpu_wait,
    .launch = gpu_launch,
    .create_event = gpu_create_event,
    .destroy_event = gpu_destroy_event,
    .test_event = gpu_test_event,
    .seconds = gpu_seconds,
    .load = gpu_load,
    .unload = gpu_unload,
    .find_function = gpu_find_function,
};

static drs_status attach(drs_device *device, int number, drs_error *err)
{
    gpu_state *gpu = device->handle;
    const drs_status status = drs_cuda_load(&gpu->driver, err);
    if (status != DRS_OK)
        return status;
    if (gpu->driver.cuDeviceGet(&gpu->device, number) != CUDA_SUCCESS) {
        const int count = drs_gpu_count(err);
        return DRS_FAIL(err, DRS_BAD_INPUT, "there is no GPU %d: this process sees %d, numbered from 0", number, count);
    }
    CUresult result = gpu->driver.cuDevicePrimaryCtxRetain(&gpu->context, gpu->device);
    if (result == CUDA_SUCCESS)
        result = drs_cuda_describe(enter(device), gpu->device, &device->traits);
    return check(device, result, "starting", err);
}

drs_status drs_device_open_gpu(int number, drs_device **out, drs_error *err)
{
    *out = drs_device_create(&gpu_backend, drs_allocate(1, sizeof(gpu_state)));
    const drs_status status = attach(*out, number, err);
    if (status != DRS_OK) {
        drs_device_close(*out);
        *out = NULL;
    }
    return status;
}

#else

drs_status drs_device_open_gpu(int number, drs_device **out, drs_error *err)
{
    *out = NULL;
    drs_gpu_count(err);
    return DRS_FAIL(err, DRS_BAD_INPUT, "there is no GPU %d: %s", number, err->message);
}

#endif
