/* What stands behind device/fft.h. */
#ifndef DRS_DEVICE_FFT_LIBRARIES_H
#define DRS_DEVICE_FFT_LIBRARIES_H

#include "device/fft.h"

typedef struct {
    /* Sets the state even if it fails. */
    drs_status (*create)(drs_fft *fft, drs_error *err);
    void (*destroy)(drs_fft *fft);
    drs_status (*run)(drs_fft *fft, drs_queue *queue, const void *from, void *to, int64_t count, drs_error *err);
} drs_fft_library;

struct drs_fft {
    const drs_fft_library *library;
    drs_device *device;
    drs_fft_shape shape;
    void *state;
};

/* The second is empty in a build without CUDA. */
extern const drs_fft_library drs_cpu_fft, drs_gpu_fft;

#endif
