/* One batch: each group runs one of the next cases that are neither finished nor waiting. */
#ifndef DRS_RUN_CASES_BATCH_H
#define DRS_RUN_CASES_BATCH_H

#include "run/cases/state.h"

/* Collective. Adds the cases up to the first that has not finished to the sums and the table, lets later ones wait, and
 * gives the failure of any. `is_sound` is cleared if the progress is no longer that of whole cases. */
drs_status drs_take_batch(drs_run *run, bool *is_sound, drs_error *err);

#endif
