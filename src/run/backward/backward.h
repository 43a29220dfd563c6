/* The way back of a run with [backward]: what it saves while it goes forward, and its backward steps. */
#ifndef DRS_RUN_BACKWARD_BACKWARD_H
#define DRS_RUN_BACKWARD_BACKWARD_H

#include "run/state.h"

/* These two do nothing for another run. */

/* Collective. Plans the history in the room that the run's plan leaves, or refuses with the least that would do. */
drs_status drs_backward_plan(drs_run *run, drs_error *err);
void drs_backward_describe(const drs_run *run, drs_message_kind kind);

void drs_backward_begin(drs_run *run);
/* Collective. Saves what is due at run->step or within the next step, which must then be taken. */
drs_status drs_backward_save(drs_run *run, drs_error *err);
/* The step at which to call that again. */
int64_t drs_backward_next_save(const drs_run *run);
/* Collective. Goes all the way back from the last step. The forward fields then have their last values again if an
 * output or a sum reads them. */
drs_status drs_backward_go_back(drs_run *run, drs_error *err);
/* Collective, for any run. Gives them those values if they do not have them, by taking all steps again. */
drs_status drs_backward_return(drs_run *run, drs_error *err);
/* An estimate for the way back, given the time of a forward step. */
double drs_backward_seconds_left(const drs_run *run, double step_s);

bool drs_backward_reads_forward(const drs_problem *problem, const drs_program *program);

#endif
