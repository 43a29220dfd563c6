/* The buffers of a column for spectra; spectrum/transform.h says how they are used. */
#ifndef DRS_PLAN_MEMORY_SPECTRA_H
#define DRS_PLAN_MEMORY_SPECTRA_H

#include "plan/demands.h"

/* Fills plan.spectra for its tier, or for that of the fields if that is slower. With `is_wide`, it takes what stepping
 * leaves of the memory. Does nothing without spectra. */
void drs_sketch_size_spectra(drs_sketch *sketch, bool is_wide);

bool drs_problem_has_spectra(const drs_problem *problem);

/* The complex numbers in the transform of a plane. */
static inline int64_t drs_spectrum_lines(const drs_grid *grid)
{
    return (grid->size[0] / 2 + 1) * grid->size[1];
}

#endif
