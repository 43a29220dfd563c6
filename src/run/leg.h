/* A leg is one advance of the engine, with all that is observed on the way. Nothing is committed unless the fields
 * stayed finite to its end. */
#ifndef DRS_RUN_LEG_H
#define DRS_RUN_LEG_H

#include "run/state.h"

typedef struct {
    int64_t steps;
    bool with_outputs;    /* else those that fall due are left to a later leg, so none may fall due before its end */
    bool with_checkpoint; /* fills run->checkpoint at its end */
} drs_leg;

/* The most steps that a leg may take, for the memory and disk space that its records hold until it ends. */
int64_t drs_leg_step_limit(const drs_run *run);

/* Collective. Makes the records that are due from run->step to the leg's end and not yet made, and moves run->step
 * there. A leg with nothing to do costs nothing. */
drs_status drs_leg_take(drs_run *run, const drs_leg *leg, drs_error *err);

/* Asks the watcher, and keeps its request. */
void drs_leg_poll(drs_run *run, double steps_ahead);

/* The failure of a run that must quit and has no checkpoints. */
drs_status drs_leg_interrupt(const drs_run *run, drs_error *err);

#endif
