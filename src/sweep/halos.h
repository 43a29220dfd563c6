/* Exchanges halos across x and y.
 *
 * What one column gives another is where its periodic images meet the other's widened box. So corners, halos wider than
 * a neighbour and periodic axes shorter than the halo are no special case. */
#ifndef DRS_SWEEP_HALOS_H
#define DRS_SWEEP_HALOS_H

#include "sweep/state.h"

/* Once all the rank's columns exist. */
void drs_halos_find_neighbours(drs_sweep *sweep, drs_column *column);

/* Gives the neighbours their part of these planes of a level, and takes theirs. All columns at the same z must do the
 * same, and the rank's own before the scheduler is next paced. */
void drs_halos_exchange(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes planes);

#endif
