/* Fills the margins of a column's home along z, across cuts and the periodic seam, before a sweep. */
#ifndef DRS_SWEEP_MARGINS_H
#define DRS_SWEEP_MARGINS_H

#include "sweep/state.h"

/* Copies `width` planes of each updated field to each side. All columns must do the same, and the rank's own before the
 * scheduler is next paced. */
void drs_margins_exchange(drs_sweep *sweep, drs_column *column, int64_t width);

#endif
