/* A GPU's transforms, by cuFFT, which is loaded at run time. Its plans are for a fixed number of planes or lines, so a
 * call is cut into powers of two, whose plans are made when first needed. */
#include "device/fft/libraries.h"

#ifdef DRS_HAVE_CUDA

#include "base/box.h"
#include "base/memory.h"
#include "device/backend.h"
#include "device/cuda_driver.h"
#include "device/fft/cufft.h"
#include "device/toolkit.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X)                                                                                                   \
    X(cufftCreate)                                                                                                     \
    X(cufftDestroy)                                                                                                    \
    X(cufftSetAutoAllocation)                                                                                          \
    X(cufftMakePlanMany64)                                                                                             \
    X(cufftSetWorkArea)                                                                                                \
    X(cufftSetStream)                                                                                                  \
    X(cufftXtExec)

enum {
    POWERS = 31,
    MOST_WORK_BYTES = 128 << 20,
    OLDEST_VERSION = 11, /* that of CUDA 12 */
    NEWEST_VERSION = 12
};

typedef struct {
    bool exists;
    int handle;
    size_t work_bytes;
} plan;

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
    plan plans[POWERS];
    int highest_power;
    void *work;
    size_t work_bytes;
} gpu_state;

/* The library stays loaded. */
static bool open_library(const char *name, gpu_state *state)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    bool is_complete = library != NULL;
#define BIND(name) is_complete = is_complete && (state->name = (__typeof__(name) *)dlsym(library, #name));
    FUNCTIONS(BIND)
#undef BIND
    return is_complete;
}

/* The newest that the driver accepts. */
static drs_status load(const drs_fft *fft, drs_error *err)
{
    const int newest = (int)drs_min(drs_device_describe(fft->device)->driver_version / 1000 - 1, NEWEST_VERSION);
    bool is_found = false;
    for (int version = newest; version >= OLDEST_VERSION && !is_found; version--) {
        char *names = drs_toolkit_libraries("cufft", version);
        for (char *rest = names, *name; !is_found && (name = strsep(&rest, ":"));)
            is_found = open_library(name, fft->state);
        free(names);
    }
    if (is_found)
        return DRS_OK;
    return DRS_FAIL(err, DRS_FAILED,
                    "libcufft.so.%d was not found, which a [spectrum] on a GPU needs: install the CUDA %d toolkit, or "
                    "set CUDA_HOME to its folder",
                    newest, newest + 1);
}

static drs_status check(const drs_fft *fft, int result, const char *action, drs_error *err)
{
    return result == 0 ? DRS_OK
                       : DRS_FAIL(err, DRS_FAILED, "cuFFT, %s a transform of %" PRId64 " cells: error %d", action,
                                  fft->shape.length, result);
}

static int describe(const drs_fft *fft, plan *made, long long count)
{
    const gpu_state *state = fft->state;
    const drs_fft_shape *shape = &fft->shape;
    const bool is_single = shape->real == DRS_FLOAT32;
    long long sizes[] = {shape->rows, shape->length}, from[] = {shape->rows, shape->pitch},
              to[] = {shape->rows, shape->length / 2 + 1};
    if (shape->kind == DRS_FFT_LINES)
        return state->cufftMakePlanMany64(made->handle, 1, sizes + 1, sizes + 1, shape->pitch, 1, sizes + 1,
                                          shape->pitch, 1, is_single ? DRS_CUFFT_C2C : DRS_CUFFT_Z2Z, count,
                                          &made->work_bytes);
    const int skip = shape->rows == 1;
    return state->cufftMakePlanMany64(made->handle, 2 - skip, sizes + skip, from + skip, 1, shape->plane_cells,
                                      to + skip, 1, to[0] * to[1], is_single ? DRS_CUFFT_R2C : DRS_CUFFT_D2Z, count,
                                      &made->work_bytes);
}

static drs_status make_plan(const drs_fft *fft, int power, drs_error *err)
{
    gpu_state *state = fft->state;
    plan *made = &state->plans[power];
    int result = state->cufftCreate(&made->handle);
    made->exists = result == 0;
    if (result == 0)
        result = state->cufftSetAutoAllocation(made->handle, 0);
    return check(fft, result == 0 ? describe(fft, made, 1LL << power) : result, "planning", err);
}

static void drop_plan(gpu_state *state, int power)
{
    if (state->plans[power].exists)
        state->cufftDestroy(state->plans[power].handle);
    state->plans[power] = (plan){0};
}

static drs_status prepare(const drs_fft *fft, int power, drs_error *err)
{
    gpu_state *state = fft->state;
    drs_status status = state->plans[power].exists ? DRS_OK : make_plan(fft, power, err);
    const size_t bytes = state->plans[power].work_bytes;
    if (status != DRS_OK || (state->work && bytes <= state->work_bytes))
        return status;
    drs_device_free(fft->device, state->work);
    state->work = NULL;
    state->work_bytes = bytes;
    return drs_device_allocate_private(fft->device, drs_max((int64_t)bytes, 1), &state->work, err);
}

static int power_within(int64_t count)
{
    return (int)drs_min(63 - __builtin_clzll((unsigned long long)count), POWERS - 1);
}

static drs_status create(drs_fft *fft, drs_error *err)
{
    gpu_state *state = fft->state = drs_allocate(1, sizeof *state);
    drs_status status = load(fft, err);
    drs_cuda_enter(fft->device);
    int *power = &state->highest_power;
    *power = power_within(fft->shape.most);
    while (status == DRS_OK && (status = make_plan(fft, *power, err)) == DRS_OK && *power > 0 &&
           state->plans[*power].work_bytes > MOST_WORK_BYTES) {
        const int excess = power_within((int64_t)(state->plans[*power].work_bytes / MOST_WORK_BYTES));
        drop_plan(state, *power);
        *power = (int)drs_max(*power - drs_max(excess, 1), 0);
    }
    return status == DRS_OK ? prepare(fft, *power, err) : status;
}

static void destroy(drs_fft *fft)
{
    gpu_state *state = fft->state;
    drs_device_free(fft->device, state->work);
    drs_cuda_enter(fft->device);
    for (int power = 0; power < POWERS; power++)
        drop_plan(state, power);
    free(state);
}

static drs_status run(drs_fft *fft, drs_queue *queue, const void *from, void *to, int64_t count, drs_error *err)
{
    const gpu_state *state = fft->state;
    const drs_fft_shape *shape = &fft->shape;
    const int64_t real_bytes = (int64_t)drs_element_bytes(shape->real);
    const bool is_lines = shape->kind == DRS_FFT_LINES;
    const int64_t from_bytes = real_bytes * (is_lines ? 2 : shape->plane_cells);
    const int64_t to_bytes = 2 * real_bytes * (is_lines ? 1 : shape->rows * (shape->length / 2 + 1));
    drs_cuda_enter(fft->device);
    drs_status status = DRS_OK;
    for (int64_t done = 0; done < count && status == DRS_OK;) {
        const int power = (int)drs_min(power_within(count - done), state->highest_power);
        status = prepare(fft, power, err);
        if (status != DRS_OK)
            break;
        const int handle = state->plans[power].handle;
        int result = state->cufftSetStream(handle, queue->handle);
        if (result == 0)
            result = state->cufftSetWorkArea(handle, state->work);
        if (result == 0)
            result = state->cufftXtExec(handle, (char *)from + done * from_bytes, (char *)to + done * to_bytes,
                                        DRS_CUFFT_FORWARD);
        status = check(fft, result, "running", err);
        done += (int64_t)1 << power;
    }
    return status;
}

const drs_fft_library drs_gpu_fft = {.create = create, .destroy = destroy, .run = run};

#else

const drs_fft_library drs_gpu_fft = {0};

#endif
