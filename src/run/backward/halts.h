/* Between the actions of the way back: its progress, its checkpoints, and whether it stops. */
#ifndef DRS_RUN_BACKWARD_HALTS_H
#define DRS_RUN_BACKWARD_HALTS_H

#include "run/state.h"

/* Collective. Gives DRS_STOPPED with a checkpoint, or DRS_FAILED without one, if the run must stop here. */
drs_status drs_way_back_halt(drs_run *run, drs_error *err);

#endif
