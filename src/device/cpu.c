/* The CPU as a device: a lane for each queue, and shared objects for modules. An event's handle is its latest mark. */
#include "base/host.h"
#include "base/memory.h"
#include "device/backend.h"
#include "device/lane.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    HUGE_PAGE_BYTES = 2 << 20,
    /* Large buffers start at different multiples of this past a huge page. Otherwise the same cell of every field would
     * compete for one set of each cache. */
    STAGGER_BYTES = 4096 + ALIGNMENT,
    STAGGERS = 16
};

typedef struct {
    bool shuffles;
    unsigned seed;
    unsigned large_allocations;
} cpu_state;

static void cpu_close(drs_device *device)
{
    free(device->handle);
}

static drs_status cpu_allocate(drs_device *device, size_t bytes, void **out, drs_error *err)
{
    cpu_state *state = device->handle;
    const bool large = bytes >= HUGE_PAGE_BYTES;
    const size_t stagger = large ? (size_t)(state->large_allocations++ % STAGGERS) * STAGGER_BYTES : 0;
    void *block = NULL;
    const int reason = posix_memalign(&block, large ? HUGE_PAGE_BYTES : ALIGNMENT, stagger + bytes);
    if (reason)
        return DRS_FAIL(err, DRS_FAILED, "%s", strerror(reason));
    if (large) {
        madvise(block, stagger + bytes, MADV_HUGEPAGE);
        madvise(block, stagger + bytes, MADV_POPULATE_WRITE); /* so that no step waits for its pages */
    }
    *out = (char *)block + stagger;
    if (state->shuffles)
        memset(*out, 0xff, bytes); /* a NaN in either precision */
    return DRS_OK;
}

static void cpu_free(drs_device *device, void *memory, size_t bytes)
{
    (void)device;
    free((char *)memory - (bytes >= HUGE_PAGE_BYTES ? (uintptr_t)memory % HUGE_PAGE_BYTES : 0));
}

static drs_status cpu_create_queue(drs_queue *queue, bool urgent, drs_error *err)
{
    (void)urgent;
    cpu_state *state = queue->device->handle;
    drs_lane *lane = NULL;
    const drs_status status = drs_lane_create(state->shuffles ? (unsigned)rand_r(&state->seed) + 1 : 0, &lane, err);
    queue->handle = lane;
    return status;
}

static void cpu_destroy_queue(drs_queue *queue)
{
    drs_lane_destroy(queue->handle);
}

void drs_queue_call(drs_queue *queue, drs_host_work *work, const void *argument, size_t bytes)
{
    assert(!queue->device->traits.is_gpu);
    void *copy = drs_allocate(1, bytes);
    if (bytes)
        memcpy(copy, argument, bytes);
    drs_lane_push(queue->handle, work, copy);
}

typedef struct {
    void *to;
    const void *from; /* NULL to clear */
    size_t bytes;
} fill;

static drs_status run_fill(void *argument, drs_error *err)
{
    (void)err;
    const fill *job = argument;
    if (job->from)
        memcpy(job->to, job->from, job->bytes);
    else
        memset(job->to, 0, job->bytes);
    return DRS_OK;
}

static drs_status cpu_copy(drs_queue *queue, void *to, const void *from, size_t bytes, drs_error *err)
{
    (void)err;
    drs_queue_call(queue, run_fill, &(fill){to, from, bytes}, sizeof(fill));
    return DRS_OK;
}

static drs_status cpu_clear(drs_queue *queue, void *memory, size_t bytes, drs_error *err)
{
    return cpu_copy(queue, memory, NULL, bytes, err);
}

static drs_status cpu_drain(drs_queue *queue, drs_error *err)
{
    drs_mark *mark = drs_lane_mark(queue->handle);
    const drs_status status = drs_mark_wait(mark, err);
    drs_mark_release(mark);
    return status;
}

static drs_status cpu_record(drs_queue *queue, drs_event *event, drs_error *err)
{
    (void)err;
    drs_mark_release(event->handle);
    event->handle = drs_lane_mark(queue->handle);
    return DRS_OK;
}

static drs_status cpu_wait(drs_queue *queue, drs_event *event, drs_error *err)
{
    (void)err;
    if (event->handle)
        drs_lane_await(queue->handle, event->handle);
    return DRS_OK;
}

typedef void kernel_function(const void *parameters, int threads);

typedef struct {
    kernel_function *kernel;
    int threads;
    max_align_t parameters[];
} kernel_call;

static drs_status run_kernel(void *argument, drs_error *err)
{
    (void)err;
    const kernel_call *call = argument;
    call->kernel(call->parameters, call->threads);
    return DRS_OK;
}

static drs_status cpu_launch(drs_queue *queue, drs_function *function, const drs_launch_shape *shape,
                             const void *parameters, size_t bytes, drs_error *err)
{
    (void)shape, (void)err;
    kernel_call *call = drs_allocate(1, sizeof *call + bytes);
    call->kernel = (kernel_function *)function->handle;
    call->threads = queue->device->traits.processors;
    memcpy(call->parameters, parameters, bytes);
    drs_lane_push(queue->handle, run_kernel, call);
    return DRS_OK;
}

static void cpu_destroy_event(drs_event *event)
{
    drs_mark_release(event->handle);
}

static drs_status cpu_test_event(drs_event *event, bool *done, drs_error *err)
{
    *done = true;
    return event->handle ? drs_mark_test(event->handle, done, err) : DRS_OK;
}

static drs_status cpu_seconds(drs_event *start, drs_event *end, double *seconds, drs_error *err)
{
    (void)err;
    assert(start->handle && end->handle);
    *seconds = drs_mark_time_s(end->handle) - drs_mark_time_s(start->handle);
    return DRS_OK;
}

/* The loader knows a library by its path, so the descriptor stays open to keep that path from being used again. */
typedef struct {
    int descriptor;
    char path[32];
    void *library;
} shared_object;

static void cpu_unload(drs_module *module)
{
    shared_object *object = module->handle;
    if (object->library)
        dlclose(object->library);
    if (object->descriptor >= 0 && !dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD))
        close(object->descriptor);
    free(object);
}

/* Its idle threads outlive the module, and would crash if it were unloaded with it. */
static void keep_openmp_loaded(void *library)
{
    Dl_info found;
    const void *symbol = dlsym(library, "omp_get_max_threads");
    if (symbol && dladdr(symbol, &found))
        dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static drs_status cpu_load(drs_module *module, const void *image, size_t bytes, drs_error *err)
{
    /* In memory, because the cache and temporary folders may be read-only or mounted noexec. */
    shared_object *object = module->handle = drs_allocate(1, sizeof *object);
    object->descriptor = memfd_create("drsolve-kernel", MFD_CLOEXEC);
    snprintf(object->path, sizeof object->path, "/proc/self/fd/%d", object->descriptor);
    errno = EFBIG; /* what a short write means here */
    const bool written = object->descriptor >= 0 && write(object->descriptor, image, bytes) == (ssize_t)bytes;
    object->library = written ? dlopen(object->path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!object->library) {
        drs_error_set(err, "cannot load a CPU kernel: %s", written ? dlerror() : strerror(errno));
        cpu_unload(module);
        return DRS_FAILED;
    }
    keep_openmp_loaded(object->library);
    return DRS_OK;
}

static drs_status cpu_find_function(drs_module *module, drs_function *function, drs_error *err)
{
    const shared_object *object = module->handle;
    function->handle = dlsym(object->library, function->name);
    return function->handle ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "%s", dlerror());
}

static const drs_device_backend cpu_backend = {
    .close = cpu_close,
    .allocate = cpu_allocate,
    .free = cpu_free,
    .create_queue = cpu_create_queue,
    .destroy_queue = cpu_destroy_queue,
    .copy = cpu_copy,
    .clear = cpu_clear,
    .drain = cpu_drain,
    .record = cpu_record,
    .wait = cpu_wait,
    .launch = cpu_launch,
    .destroy_event = cpu_destroy_event,
    .test_event = cpu_test_event,
    .seconds = cpu_seconds,
    .load = cpu_load,
    .unload = cpu_unload,
    .find_function = cpu_find_function,
};

static drs_device_traits describe_cpu(int threads)
{
    /* Typical of a server, for what the system does not tell. One core cannot draw a socket's whole bandwidth. */
    const double typical_clock_hz = 2.5e9, core_bytes_per_s = 15e9, node_bytes_per_s = 200e9;
    const int64_t typical_cache_bytes = 1 << 20, cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    const double bytes_per_s = threads * core_bytes_per_s;
    drs_device_traits traits = {.processors = threads,
                                .clock_hz = typical_clock_hz,
                                .double_slowdown = 2,
                                .cache_bytes = cache_bytes > 0 ? cache_bytes : typical_cache_bytes,
                                .memory_bytes_per_s = bytes_per_s < node_bytes_per_s ? bytes_per_s : node_bytes_per_s};
    char *model = drs_host_processor_fact("model name");
    snprintf(traits.name, sizeof traits.name, "%s", *model ? model : "CPU");
    free(model);
    return traits;
}

drs_status drs_device_open_cpu(int threads, drs_device **out, drs_error *err)
{
    (void)err;
    assert(threads > 0);
    const char *seed = getenv("DRSOLVE_SHUFFLE");
    cpu_state *state = drs_allocate(1, sizeof *state);
    state->shuffles = seed && *seed;
    state->seed = seed ? (unsigned)strtoul(seed, NULL, 10) : 0;
    *out = drs_device_create(&cpu_backend, state);
    (*out)->traits = describe_cpu(threads);
    return DRS_OK;
}
