/* A leg is one advance of the engine, with all that is observed on the way. Its records go to the backlog when it ends.
 * If a field ceased to be finite, only those that are sound do, and never a checkpoint. */
#ifndef DRS_RUN_LEG_H
#define DRS_RUN_LEG_H

#include "run/state.h"

typedef struct {
    int64_t steps;
    bool with_outputs;    /* else those that fall due are left to a later leg, so none may fall due before its end */
    bool with_checkpoint; /* fills run->checkpoint at its end */
    bool is_final;        /* no steps follow, so there is nothing to write beside */
} drs_leg;

/* Collective. Makes the records that are due from run->step to the leg's end and not yet made, and moves run->step
 * there. A leg with nothing to do costs nothing. */
drs_status drs_leg_take(drs_run *run, const drs_leg *leg, drs_error *err);

#endif
