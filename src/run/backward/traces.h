/* The samples of receivers whose field is a backward one. They come last step first, so rank 0 holds them until the
 * way back has ended. */
#ifndef DRS_RUN_BACKWARD_TRACES_H
#define DRS_RUN_BACKWARD_TRACES_H

#include "run/state.h"

/* By receivers, the samples of all steps, or NULL for those of a forward field. */
void **drs_backward_traces_create(const drs_run *run);
void drs_backward_traces_destroy(const drs_run *run, void **traces);

/* Collective. The backward fields have their values of that step. */
drs_status drs_backward_traces_sample(drs_run *run, void **traces, int64_t step, drs_error *err);
/* Collective. Hands them to the results. */
drs_status drs_backward_traces_record(drs_run *run, void **traces, drs_error *err);

#endif
