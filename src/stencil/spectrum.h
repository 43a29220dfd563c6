/* The largest eigenvalue of a small complex matrix. */
#ifndef DRS_STENCIL_SPECTRUM_H
#define DRS_STENCIL_SPECTRUM_H

#include <complex.h>

/* The greatest magnitude of an eigenvalue of the n by n matrix, which it overwrites. NaN if it cannot be found. */
double drs_spectral_radius(double complex *matrix, int n);

#endif
