/* The CUDA driver, loaded at run time so that one binary runs with or without it. */
#ifndef DRS_DEVICE_CUDA_DRIVER_H
#define DRS_DEVICE_CUDA_DRIVER_H

#include "device/device.h"

#include <cuda.h>

/* Each function with the suffix of its symbol. These are the versions that every driver since CUDA 12.0 has, and that
 * have the prototypes in the cuda.h of CUDA 12 and 13. Without its suffix, a name may be the old 32-bit interface. */
#define DRS_CUDA_FUNCTIONS(X)                                                                                          \
    X(cuInit, "")                                                                                                      \
    X(cuDriverGetVersion, "")                                                                                          \
    X(cuGetErrorString, "")                                                                                            \
    X(cuDeviceGetCount, "")                                                                                            \
    X(cuDeviceGet, "")                                                                                                 \
    X(cuDeviceGetName, "")                                                                                             \
    X(cuDeviceGetUuid, "_v2")                                                                                          \
    X(cuDeviceGetPCIBusId, "")                                                                                         \
    X(cuDeviceGetAttribute, "")                                                                                        \
    X(cuDeviceCanAccessPeer, "")                                                                                       \
    X(cuDevicePrimaryCtxRetain, "")                                                                                    \
    X(cuDevicePrimaryCtxRelease, "_v2")                                                                                \
    X(cuCtxSetCurrent, "")                                                                                             \
    X(cuCtxEnablePeerAccess, "")                                                                                       \
    X(cuCtxGetStreamPriorityRange, "")                                                                                 \
    X(cuMemGetInfo, "_v2")                                                                                             \
    X(cuMemAlloc, "_v2")                                                                                               \
    X(cuMemFree, "_v2")                                                                                                \
    X(cuMemHostRegister, "_v2")                                                                                        \
    X(cuMemHostUnregister, "")                                                                                         \
    X(cuMemHostGetDevicePointer, "_v2")                                                                                \
    X(cuIpcGetMemHandle, "")                                                                                           \
    X(cuIpcOpenMemHandle, "_v2")                                                                                       \
    X(cuIpcCloseMemHandle, "")                                                                                         \
    X(cuMemcpyAsync, "")                                                                                               \
    X(cuMemsetD8Async, "")                                                                                             \
    X(cuStreamCreateWithPriority, "")                                                                                  \
    X(cuStreamDestroy, "_v2")                                                                                          \
    X(cuStreamQuery, "")                                                                                               \
    X(cuStreamWaitEvent, "")                                                                                           \
    X(cuEventCreate, "")                                                                                               \
    X(cuEventDestroy, "_v2")                                                                                           \
    X(cuEventRecord, "")                                                                                               \
    X(cuEventQuery, "")                                                                                                \
    X(cuEventElapsedTime, "")                                                                                          \
    X(cuModuleLoadData, "")                                                                                            \
    X(cuModuleUnload, "")                                                                                              \
    X(cuModuleGetFunction, "")                                                                                         \
    X(cuFuncSetAttribute, "")                                                                                          \
    X(cuLaunchKernelEx, "")

typedef struct {
#define DRS_DECLARE(name, suffix) __typeof__(name) *(name);
    DRS_CUDA_FUNCTIONS(DRS_DECLARE)
#undef DRS_DECLARE
} drs_cuda_driver;

/* Loads and initialises the driver, which then stays loaded. */
drs_status drs_cuda_load(drs_cuda_driver *out, drs_error *err);

/* Makes the context of a GPU current, for a library that works in it. */
void drs_cuda_enter(const drs_device *device);

const char *drs_cuda_explain(const drs_cuda_driver *driver, CUresult result);

/* The device's context must be current. */
CUresult drs_cuda_describe(const drs_cuda_driver *driver, CUdevice device, drs_device_traits *out);

#endif
