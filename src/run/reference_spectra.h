/* The interpreter's spectra: the whole transform at once, in double precision, and each wave vector by itself. */
#ifndef DRS_RUN_REFERENCE_SPECTRA_H
#define DRS_RUN_REFERENCE_SPECTRA_H

#include "reference/reference.h"
#include "sweep/sweep.h"

drs_status drs_reference_transform(drs_reference *reference, const drs_grid *grid, const drs_spectrum_request *request,
                                   drs_error *err);

#endif
