/* Which records fall due at which steps, and are not yet made. */
#ifndef DRS_RUN_LOOP_DUE_H
#define DRS_RUN_LOOP_DUE_H

#include "run/loop/segment.h"

/* The most steps that a segment may take, for the memory and disk space that its records hold until it ends. */
int64_t drs_due_step_limit(const drs_run *run);

/* What a segment from run->step observes, in order and without sinks or tallies. Release with free(). */
drs_observation *drs_due_observations(const drs_run *run, const drs_segment *segment, int64_t *count);

bool drs_due_row(const drs_run *run, int64_t step);
bool drs_due_stop_test(const drs_run *run, int64_t step);

/* At run->step. Spectra are no observations. */
bool drs_due_output(const drs_run *run, int output);

#endif
