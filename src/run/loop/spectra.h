/* Spectra need all of a field at once, so they are made between segments, in every tier. */
#ifndef DRS_RUN_LOOP_SPECTRA_H
#define DRS_RUN_LOOP_SPECTRA_H

#include "run/loop/loop_state.h"

/* Collective. Gives the backlog those that are due at run->step. `progress` is as in drs_advance, with the run. */
drs_status drs_spectra_write(drs_run *run, drs_status (*progress)(void *run, double steps_done, drs_error *err),
                             drs_error *err);

#endif
