/* Evaluates views in bounded pieces, and hands them to the caller's sink or adds them to its tallies. */
#ifndef DRS_SWEEP_ACCESS_OBSERVE_H
#define DRS_SWEEP_ACCESS_OBSERVE_H

#include "sweep/state.h"

/* The column's own points in these planes. The level must be there as far around them as the view reaches. */
void drs_observe(drs_sweep *sweep, drs_column *column, const drs_level *level, const drs_observation *observation,
                 drs_planes planes);

/* Compiles what that needs. */
drs_status drs_observe_prepare(drs_sweep *sweep, const drs_column *column, const drs_observation *observation,
                               drs_error *err);

#endif
