/* Finds an instability in the fields that a run has reached. No analysis foresees them all, and many never overflow:
 * the run ends too soon, or a limiter bounds them. */
#ifndef DRS_RUN_CHECK_BLOW_UP_H
#define DRS_RUN_CHECK_BLOW_UP_H

#include "run/state.h"

/* Collective. DRS_NOT_FINITE if one has spoilt the fields. `steps` were taken since the last call. */
drs_status drs_blow_up_check(drs_run *run, int64_t steps, drs_error *err);

#endif
