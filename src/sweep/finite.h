/* Notices values that are not finite, and ends a call with one verdict on all ranks. */
#ifndef DRS_SWEEP_FINITE_H
#define DRS_SWEEP_FINITE_H

#include "sweep/state.h"

/* A cleared flag for kernels to set. Only so many are in use at once, which bounds how far a run goes past a NaN. */
drs_slice drs_finite_take_flag(drs_column *column);

/* Fails the call if the flag was set while these planes of the home were brought to `step`. */
void drs_finite_check(drs_sweep *sweep, drs_column *column, drs_slice flag, drs_planes planes, int64_t step);

/* Collective. Ends the scheduler's program, and gives every rank the failure that came first, if any did. */
drs_status drs_sweep_conclude(drs_sweep *sweep, drs_error *err);

#endif
