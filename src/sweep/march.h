/* Plays one sweep: the order in which planes are brought in, advanced, exchanged, observed and put back. */
#ifndef DRS_SWEEP_MARCH_H
#define DRS_SWEEP_MARCH_H

#include "sweep/state.h"

/* Adds the tasks for the sweep's current levels. All ranks must do the same. */
void drs_march(drs_sweep *sweep);

#endif
