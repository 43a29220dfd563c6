/* The kernels of sums along axes, whose blocks must each keep to few of the points that are left. */
#ifndef DRS_KERNEL_SPLIT_AXES_H
#define DRS_KERNEL_SPLIT_AXES_H

#include "kernel/compiled.h"
#include "kernel/tiling.h"

/* Adapts the choice for a reduction to the axes that its view keeps. */
void drs_axes_choose(const bool keeps[DRS_AXES], drs_kernel_choice *choice);

/* For threads of `width` cells. `tile` gets a block's cells along x and y. */
drs_tiling drs_axes_tiling(const drs_compiled *compiled, int width, const drs_box *box, int tile[2]);

#endif
