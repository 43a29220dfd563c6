/* Advances planes from one level to the next, and samples the probes on the way. */
#ifndef DRS_SWEEP_LAUNCH_H
#define DRS_SWEEP_LAUNCH_H

#include "sweep/state.h"

/* Makes these planes of a level from the one before. `flag` is NULL, or gets news of values that are not finite. */
void drs_launch_level(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes planes,
                      const drs_slice *flag);

/* Records the probes in these planes of level 0, if the caller wants that step. */
void drs_sample_first_level(drs_sweep *sweep, drs_column *column, drs_planes planes);

/* Hands the caller all that the sweep has sampled. */
void drs_deliver_samples(drs_sweep *sweep, drs_column *column);

/* Declares that the last task reads every stored field of a level, around those planes. */
void drs_touch_level(drs_sweep *sweep, const drs_column *column, const drs_level *level, drs_planes planes,
                     int64_t reach);

#endif
