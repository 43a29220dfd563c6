/* Forward Fourier transforms on a device, undivided and of any size: by cuFFT on a GPU, and by KISS FFT on a CPU.
 * A complex number is two reals. Calls only queue work. */
#ifndef DRS_DEVICE_FFT_H
#define DRS_DEVICE_FFT_H

#include "base/element.h"
#include "device/device.h"

typedef struct drs_fft drs_fft;

typedef enum {
    /* From planes of `rows` rows of `length` reals, to packed planes of rows of length / 2 + 1 complex numbers. */
    DRS_FFT_PLANES,
    /* Lines of `length` complex numbers, in place. The lines lie side by side, and each number a pitch after the last.
     */
    DRS_FFT_LINES
} drs_fft_kind;

typedef struct {
    drs_fft_kind kind;
    drs_element real;
    int64_t length, pitch;
    int64_t rows, plane_cells; /* of planes of reals. Each begins at an even real */
    int64_t most;              /* planes or lines in a call */
} drs_fft_shape;

/* A GPU's workspace is outside its budget. It is 128 MiB at most, unless one plane or line needs more. */
drs_status drs_fft_create(drs_device *device, const drs_fft_shape *shape, drs_fft **out, drs_error *err);
/* Once its queue is drained. */
void drs_fft_destroy(drs_fft *fft);

/* Keep the calls for one transform on one queue. For lines, `from` is `to`. Planes are left as they were. */
drs_status drs_fft_run(drs_fft *fft, drs_queue *queue, const void *from, void *to, int64_t count, drs_error *err);

#endif
