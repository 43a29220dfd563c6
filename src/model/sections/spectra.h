/* What makes an output a [spectrum]. */
#ifndef DRS_MODEL_SECTIONS_SPECTRA_H
#define DRS_MODEL_SECTIONS_SPECTRA_H

#include "model/loader.h"

/* For an output that has its view. */
void drs_read_spectrum(drs_loader *loader, const drs_section *section, drs_output *output);

#endif
