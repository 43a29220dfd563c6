/* Outputs with `sum` or `mean`, from their sums to their files. */
#ifndef DRS_RUN_LOOP_REDUCED_H
#define DRS_RUN_LOOP_REDUCED_H

#include "run/state.h"

/* Collective. Gives the observation its piece: these points of the file, or with NULL all. */
drs_status drs_reduced_begin(const drs_run *run, const drs_output *output, const drs_box *kept,
                             drs_observation *observation, drs_error *err);

/* Collective. Joins the ranks' sums, and writes the values to the observation's snapshot, which keeps any failure.
 * Returns whether they are finite. */
bool drs_reduced_finish(const drs_run *run, const drs_output *output, const drs_observation *observation);

/* For any observation. */
void drs_reduced_release(drs_observation *observation);

/* Collective. Fills the snapshot at run->step, with a sweep for each piece. */
drs_status drs_reduced_write(drs_run *run, const drs_output *output, drs_snapshot *snapshot,
                             drs_progress_report *progress, drs_error *err);

#endif
