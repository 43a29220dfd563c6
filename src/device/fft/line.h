/* The transform of one line on the host, in double precision, in time n log n whatever its length. For one thread. */
#ifndef DRS_DEVICE_FFT_LINE_H
#define DRS_DEVICE_FFT_LINE_H

#include "base/error.h"
#include "device/fft/kiss.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct is empty. */
typedef struct {
    int64_t length, padded;
    drs_kiss *kiss;                 /* of the padded length */
    double complex *work;           /* two lines of that */
    double complex *chirp, *filter; /* NULL unless it is padded */
} drs_line_fft;

drs_status drs_line_fft_create(int64_t length, drs_line_fft *out, drs_error *err);
void drs_line_fft_release(drs_line_fft *fft);

/* In place. */
void drs_line_fft_run(const drs_line_fft *fft, double complex *line);

#endif
