/* Spectra, from the engine's transforms to their files. */
#ifndef DRS_RUN_LOOP_SPECTRA_H
#define DRS_RUN_LOOP_SPECTRA_H

#include "run/state.h"

/* Collective. Fills the snapshot at run->step. */
drs_status drs_spectra_write(drs_run *run, const drs_output *output, drs_snapshot *snapshot,
                             drs_progress_report *progress, drs_error *err);

#endif
