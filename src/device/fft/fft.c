#include "device/fft/libraries.h"

#include "base/memory.h"

#include <stdlib.h>

drs_status drs_fft_create(drs_device *device, const drs_fft_shape *shape, drs_fft **out, drs_error *err)
{
    drs_fft *fft = drs_allocate(1, sizeof *fft);
    *fft = (drs_fft){drs_device_describe(device)->is_gpu ? &drs_gpu_fft : &drs_cpu_fft, device, *shape, NULL};
    const drs_status status = fft->library->create(fft, err);
    if (status != DRS_OK) {
        drs_fft_destroy(fft);
        fft = NULL;
    }
    *out = fft;
    return status;
}

void drs_fft_destroy(drs_fft *fft)
{
    if (fft)
        fft->library->destroy(fft);
    free(fft);
}

drs_status drs_fft_run(drs_fft *fft, drs_queue *queue, const void *from, void *to, int64_t count, drs_error *err)
{
    const bool changes_nothing = fft->shape.kind == DRS_FFT_LINES && fft->shape.length == 1;
    return changes_nothing || count == 0 ? DRS_OK : fft->library->run(fft, queue, from, to, count, err);
}
