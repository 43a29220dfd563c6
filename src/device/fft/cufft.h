/* The part of cuFFT's interface that is used, which is the same in CUDA 12 and 13. So building needs none of cuFFT. */
#ifndef DRS_DEVICE_FFT_CUFFT_H
#define DRS_DEVICE_FFT_CUFFT_H

#include <stddef.h>

enum {
    DRS_CUFFT_R2C = 0x2a,
    DRS_CUFFT_C2C = 0x29,
    DRS_CUFFT_D2Z = 0x6a,
    DRS_CUFFT_Z2Z = 0x69,
    DRS_CUFFT_FORWARD = -1
};

/* Each returns 0 for success. */
int cufftCreate(int *plan);
int cufftDestroy(int plan);
int cufftSetAutoAllocation(int plan, int allocates);
int cufftMakePlanMany64(int plan, int rank, long long *sizes, long long *from_extents, long long from_stride,
                        long long from_distance, long long *to_extents, long long to_stride, long long to_distance,
                        int type, long long batch, size_t *work_bytes);
int cufftSetWorkArea(int plan, void *work);
int cufftSetStream(int plan, void *stream);
int cufftXtExec(int plan, void *from, void *to, int direction);

#endif
