/* Stands in for cuFFT with plain sums. It asks for a workspace, and is as strict about alignment. */
#include "device/fft/cufft.h"
#include "base/element.h"
#include "shim.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_PLANS = 1024,
    INVALID_VALUE = 4
};

typedef struct {
    long long pitch, stride, distance;
} layout;

typedef struct {
    CUcontext context; /* NULL if it is not in use */
    long long rows, length, kept, batch;
    layout from, to;
    drs_element real;
    bool is_complex;
    void *work;
    size_t work_bytes;
} plan_state;

static plan_state plans[MOST_PLANS];

int cufftCreate(int *plan)
{
    for (*plan = 0; plans[*plan].context;)
        if (++*plan == MOST_PLANS)
            shim_fail("too many plans of cuFFT");
    plans[*plan] = (plan_state){.context = shim_current_context()};
    return 0;
}

int cufftDestroy(int plan)
{
    plans[plan].context = NULL;
    return 0;
}

int cufftSetAutoAllocation(int plan, int allocates)
{
    (void)plan;
    return allocates ? INVALID_VALUE : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as cuFFT has them */
int cufftMakePlanMany64(int plan, int rank, long long *sizes, long long *from_extents, long long from_stride,
                        long long from_distance, long long *to_extents, long long to_stride,
                        long long to_distance, /* NOLINT */
                        int type, long long batch, size_t *work_bytes)
{
    plan_state *own = &plans[plan];
    own->rows = rank == 2 ? sizes[0] : 1;
    own->length = sizes[rank - 1];
    own->batch = batch;
    own->from = (layout){from_extents[rank - 1] * from_stride, from_stride, from_distance};
    own->to = (layout){to_extents[rank - 1] * to_stride, to_stride, to_distance};
    own->real = type == DRS_CUFFT_R2C || type == DRS_CUFFT_C2C ? DRS_FLOAT32 : DRS_FLOAT64;
    own->is_complex = type == DRS_CUFFT_C2C || type == DRS_CUFFT_Z2Z;
    own->kept = own->is_complex ? own->length : own->length / 2 + 1;
    *work_bytes = own->work_bytes = (size_t)(batch * own->rows * own->kept * shim_setting("DRSOLVE_SHIM_FFT_WORK", 8));
    return rank <= 2 && batch > 0 && from_extents[rank - 1] >= own->length ? 0 : INVALID_VALUE;
}

int cufftSetWorkArea(int plan, void *work)
{
    plans[plan].work = work;
    return 0;
}

int cufftSetStream(int plan, void *stream)
{
    shim_require_current(plans[plan].context, "a plan of cuFFT");
    shim_require_current(((CUstream)stream)->context, "cuFFT's stream");
    return 0;
}

static void transform_line(double complex *line, long long length, long long stride)
{
    double complex *turns = calloc(2 * (size_t)length, sizeof *turns), *copy = turns + length;
    for (long long j = 0; j < length; j++) {
        turns[j] = cexp(-2 * M_PI * I * (double)j / (double)length);
        copy[j] = line[j * stride];
    }
    for (long long k = 0; k < length; k++) {
        line[k * stride] = 0;
        for (long long j = 0; j < length; j++)
            line[k * stride] += copy[j] * turns[j * k % length];
    }
    free(turns);
}

static void transform(const plan_state *own, long long number, const void *from, void *to, double complex *plane)
{
    for (long long y = 0; y < own->rows; y++) {
        for (long long x = 0; x < own->length; x++) {
            const long long at = number * own->from.distance + y * own->from.pitch + x * own->from.stride;
            plane[y * own->length + x] = own->is_complex ? drs_element_at(own->real, from, 2 * at) +
                                                               I * drs_element_at(own->real, from, 2 * at + 1)
                                                         : drs_element_at(own->real, from, at);
        }
        transform_line(plane + y * own->length, own->length, 1);
    }
    for (long long x = 0; x < own->kept; x++) {
        transform_line(plane + x, own->rows, own->length);
        for (long long y = 0; y < own->rows; y++) {
            const long long at = number * own->to.distance + y * own->to.pitch + x * own->to.stride;
            drs_real_set(own->real, to, 2 * at, creal(plane[y * own->length + x]));
            drs_real_set(own->real, to, 2 * at + 1, cimag(plane[y * own->length + x]));
        }
    }
}

int cufftXtExec(int plan, void *from, void *to, int direction)
{
    const plan_state *own = &plans[plan];
    if (direction != DRS_CUFFT_FORWARD || ((uintptr_t)from | (uintptr_t)to) % (2 * drs_element_bytes(own->real)))
        return INVALID_VALUE;
    double complex *plane = calloc((size_t)(own->rows * own->length), sizeof *plane);
    shim_expose_memory(true);
    ((volatile char *)own->work)[0] = ((volatile char *)own->work)[own->work_bytes - 1] = (char)SHIM_POISON;
    for (long long number = 0; number < own->batch; number++)
        transform(own, number, from, to, plane);
    shim_expose_memory(false);
    free(plane);
    return 0;
}
