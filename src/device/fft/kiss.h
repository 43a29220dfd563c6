/* KISS FFT in double precision, which its packages offer only as a C++ template. */
#ifndef DRS_DEVICE_FFT_KISS_H
#define DRS_DEVICE_FFT_KISS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct drs_kiss drs_kiss;

/* NULL without memory. One thread may use it at a time. */
drs_kiss *drs_kiss_create(size_t length);
void drs_kiss_destroy(drs_kiss *kiss);
/* Between two separate arrays of double complex. */
void drs_kiss_run(const drs_kiss *kiss, const void *from, void *to);

#ifdef __cplusplus
}
#endif

#endif
