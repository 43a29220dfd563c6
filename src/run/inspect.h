/* Looks at the fields as they are at the current step. All calls are collective. */
#ifndef DRS_RUN_INSPECT_H
#define DRS_RUN_INSPECT_H

#include "run/state.h"

/* Gives every rank the tallies of all ranks together. */
void drs_inspect_join_tallies(const drs_comm *comm, drs_tally *tallies, int64_t count);

/* Fills run->monitors. */
drs_status drs_inspect_monitors(drs_run *run, drs_error *err);

/* Gives every rank a box of one result of problem->state, packed. */
drs_status drs_inspect_box(const drs_run *run, const drs_engine *engine, int result, const drs_box *cells,
                           double *values, drs_error *err);

#endif
