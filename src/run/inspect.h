/* Looks at the fields as they are at the current step. */
#ifndef DRS_RUN_INSPECT_H
#define DRS_RUN_INSPECT_H

#include "run/state.h"

/* The number of a name, or -1. */
int drs_inspect_find(const char *const *names, int count, const char *name);
/* The field behind a result of problem->state. */
int drs_inspect_field(const drs_problem *problem, int result);

/* The failure of a call that needs the fields of a run that holds none. */
drs_status drs_inspect_refuse(drs_error *err);
/* Returns the status of a call to the engine. After a failure the engine cannot go on, so the run is over. */
drs_status drs_inspect_conclude(drs_run *run, drs_status status, const drs_error *err);

bool drs_inspect_are_finite(drs_element real, const void *values, int64_t count);

/* Collective. Gives every rank the values of all, unchanged. Each is on one rank, and its bits are zero on the others.
 */
void drs_inspect_join_words(const drs_comm *comm, uint64_t *words, int64_t count);

/* Collective. Gives every rank a box of a field that is stored or has a profile, packed. */
drs_status drs_inspect_box(const drs_run *run, const drs_engine *engine, int number, const drs_box *cells,
                           double *values, drs_error *err);

#endif
