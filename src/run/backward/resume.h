/* The checkpoints of a run with [backward]. They hold the backward fields, and as their step how many ticks those have
 * passed. A run that resumes takes its forward steps again, and then skips that many.
 *
 * They are the ordinary checkpoints of a problem that has no other updated fields and no other results. */
#ifndef DRS_RUN_BACKWARD_RESUME_H
#define DRS_RUN_BACKWARD_RESUME_H

#include "run/state.h"

/* All but the last three are collective, and all do nothing for a run without such checkpoints. */

/* Finds the newest sound one, and changes nothing on disk. */
drs_status drs_resume_open(drs_run *run, drs_error *err);
/* Once the engine has its initial values, gives it the backward fields from there. */
drs_status drs_resume_load(drs_run *run, drs_error *err);
/* No other thread may be writing files. */
drs_status drs_resume_save(drs_run *run, int64_t ticks, drs_error *err);

/* Those of the checkpoint that the run began with, and of its latest. */
int64_t drs_resume_first_ticks(const drs_run *run);
int64_t drs_resume_saved_ticks(const drs_run *run);
void drs_resume_release(drs_run *run);

#endif
