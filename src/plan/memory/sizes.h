/* Decides how large a sketch's buffers are, and whether they fit. */
#ifndef DRS_PLAN_MEMORY_SIZES_H
#define DRS_PLAN_MEMORY_SIZES_H

#include "plan/demands.h"

/* Sets the halo across x and y, and the layout, from the decomposition, the tier and the exchange interval. */
void drs_sketch_lay_out(drs_sketch *sketch);

/* Sets the margins, the buffers and their totals, from those and the shape of a sweep. Returns whether they fit. */
bool drs_sketch_size(drs_sketch *sketch);

/* Spends some of the host memory that is left on outputs, so that they are written while the sweep goes on. */
void drs_sketch_buffer_outputs(drs_sketch *sketch);

/* The most steps that a resident sweep should take, if its samples are to need little memory. */
int64_t drs_sketch_sampled_steps(const drs_sketch *sketch);

/* Whether the usual share of the budget may leave the disk too few requests. */
bool drs_sketch_may_deepen_staging(const drs_sketch *sketch);

#endif
