/* A GPU, or a group of CPU threads that stands in for one: memory, queues, events and launches.
 *
 * Work on one queue runs in order; queues run concurrently and are ordered only by events. Kernels and copies take
 * plain pointers, to the device's memory or to pinned host memory. A failure of queued work surfaces when an event is
 * next tested, or the queue drained. All calls come from one thread. */
#ifndef DRS_DEVICE_DEVICE_H
#define DRS_DEVICE_DEVICE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct drs_device drs_device;
typedef struct drs_queue drs_queue;
typedef struct drs_event drs_event;
typedef struct drs_module drs_module;
typedef struct drs_function drs_function;

enum {
    DRS_IDENTITY_BYTES = 16
};

/* Plain data, so that ranks can compare it and a plan can be made for a device that is not here. */
typedef struct {
    bool is_gpu;
    char name[96];
    int architecture;   /* 90 for sm_90; 0 on a CPU */
    int driver_version; /* 13000 for CUDA 13.0; 0 on a CPU */
    int processors;     /* multiprocessors, or threads */
    double clock_hz;
    int double_slowdown;              /* single over double FMA rate */
    int shared_bytes;                 /* the most that one block may ask for */
    int64_t cache_bytes;              /* a GPU's L2, or the private cache of one core */
    double memory_bytes_per_s;        /* nominal, read plus written */
    int64_t memory_bytes, free_bytes; /* when it was opened; 0 on a CPU */
    bool uses_host_memory;            /* an integrated GPU, which has none of its own */
    bool mixes_processes;             /* their kernels run side by side, as under CUDA's Multi-Process Service */
    unsigned char identity[DRS_IDENTITY_BYTES]; /* the same for all who share one GPU */
    char pci_address[16];                       /* for drs_host_node_near; empty on a CPU */
} drs_device_traits;

/* A busy GPU does not hold its boost clock. */
static inline double drs_busy_clock_hz(const drs_device_traits *device)
{
    return device->is_gpu ? 0.9 * device->clock_hz : device->clock_hz;
}

/* The number of usable GPUs. When it is 0, `why` says what is missing. */
int drs_gpu_count(drs_error *why);
/* The identity that its traits will have, without opening it. If the driver cannot tell, the number stands in. */
void drs_gpu_identify(int number, unsigned char identity[DRS_IDENTITY_BYTES]);

drs_status drs_device_open_gpu(int number, drs_device **out, drs_error *err);
/* DRSOLVE_SHUFFLE=SEED in the environment makes its queues pause at random and fills new memory with NaNs, for tests.
 */
drs_status drs_device_open_cpu(int threads, drs_device **out, drs_error *err);
/* Destroy its queues, events and modules first. Memory that is still allocated or pinned is released. */
void drs_device_close(drs_device *device);
const drs_device_traits *drs_device_describe(const drs_device *device);
/* Its traits then count only this share of the free memory, as the rest is promised to others. */
void drs_device_keep_share(drs_device *device, double share);

/* Field and staging buffers, aligned to 256 bytes and not cleared. Allocations past the budget fail. A new budget
 * starts a new peak. */
void drs_device_set_budget(drs_device *device, int64_t bytes);
drs_status drs_device_allocate(drs_device *device, int64_t bytes, void **out, drs_error *err);
/* A kernel's own tables and workspace, which the budget does not count. */
drs_status drs_device_allocate_private(drs_device *device, int64_t bytes, void **out, drs_error *err);
/* Waits for the device's queues first. */
void drs_device_free(drs_device *device, void *memory);
int64_t drs_device_peak_bytes(const drs_device *device);

/* Makes page-aligned host memory reachable by the copies and kernels of every device of this kind. Pinning the
 * same range again is harmless, and the first unpinning ends it for all devices. */
drs_status drs_device_pin(drs_device *device, void *memory, int64_t bytes, drs_error *err);
void drs_device_unpin(drs_device *device, void *memory);
/* Lets kernels on `device` use the memory of `peer`. Returns whether they now can. */
bool drs_device_reach_peer(drs_device *device, drs_device *peer);

/* Names a block of GPU memory to the other processes of its node. */
typedef struct {
    unsigned char bytes[64];
} drs_memory_handle;

/* `memory` is a whole allocation, which must outlive its imports. Returns false on a CPU, or if the driver refuses. */
bool drs_device_export(drs_device *device, void *memory, drs_memory_handle *out);
/* Another process's memory, for this device's copies, or NULL, which does no harm. Each import needs its own unimport,
 * which waits for the device's queues first. */
void *drs_device_import(drs_device *device, const drs_memory_handle *handle);
void drs_device_unimport(drs_device *device, void *memory);

/* An urgent queue's kernels go ahead of the waiting blocks of other queues. Destroying a queue drains it. */
drs_status drs_queue_create(drs_device *device, bool urgent, drs_queue **out, drs_error *err);
void drs_queue_destroy(drs_queue *queue);
drs_status drs_queue_copy(drs_queue *queue, void *to, const void *from, int64_t bytes, drs_error *err);
drs_status drs_queue_clear(drs_queue *queue, void *memory, int64_t bytes, drs_error *err);
drs_status drs_queue_drain(drs_queue *queue, drs_error *err);
/* The event belongs to the queue's device. It may be recorded again; a wait sees the latest record before it. */
drs_status drs_queue_record(drs_queue *queue, drs_event *event, drs_error *err);
/* The event may belong to another device of the same kind. */
drs_status drs_queue_wait(drs_queue *queue, drs_event *event, drs_error *err);
/* CPU queues only. Runs `work` on the queue's thread, with a copy of the `bytes` at `argument` that it may change.
 * After a failure the queue skips all later work, and so do the queues that wait for it; their events report the
 * failure. */
typedef drs_status drs_host_work(void *argument, drs_error *err);
void drs_queue_call(drs_queue *queue, drs_host_work *work, const void *argument, size_t bytes);

drs_status drs_event_create(drs_device *device, drs_event **out, drs_error *err);
void drs_event_destroy(drs_event *event);
/* An event that was never recorded is done. */
drs_status drs_event_test(drs_event *event, bool *done, drs_error *err);
/* Between two events of one device, both done. */
drs_status drs_event_seconds(drs_event *start, drs_event *end, double *seconds, drs_error *err);

/* `image` is a cubin for a GPU and a shared object for a CPU. Functions live as long as their module.
 * Unloading waits for the device's queues first. */
drs_status drs_module_load(drs_device *device, const void *image, size_t bytes, drs_module **out, drs_error *err);
void drs_module_unload(drs_module *module);
drs_status drs_module_function(drs_module *module, const char *name, drs_function **out, drs_error *err);

typedef struct {
    int64_t blocks;
    int threads, shared_bytes;
    bool starts_early; /* the function itself waits for the launch before it, so its blocks may start while that ends */
} drs_launch_shape;

static inline bool drs_starts_launches_early(const drs_device_traits *device)
{
    return device->is_gpu && device->architecture >= 90;
}

/* A GPU function takes one struct by value, on a grid and blocks of one dimension. A CPU function is called once, as
 * void f(const void *parameters, int threads), and ignores the shape. The parameters are copied before this returns. */
drs_status drs_queue_launch(drs_queue *queue, drs_function *function, const drs_launch_shape *shape,
                            const void *parameters, size_t bytes, drs_error *err);

#endif
