/* The way back sees the forward fields once in each tick, and the history counts those as its steps. A tick is a step,
 * or with [backward NAME] an iteration of any forward stage. */
#ifndef DRS_RUN_BACKWARD_TICKS_H
#define DRS_RUN_BACKWARD_TICKS_H

#include "sweep/sweep.h"

/* The first of the step. */
int64_t drs_tick_of(const drs_problem *problem, int64_t step);
/* The step in which it lies. */
int64_t drs_tick_step(const drs_problem *problem, int64_t tick);

/* What to ask of an engine: to go from one tick to a later one, and to run the backward lines that see a tick. There
 * may be none of those. */
drs_advance drs_ticks_forward(const drs_problem *problem, int64_t from, int64_t to);
drs_advance drs_tick_back(const drs_problem *problem, int64_t tick);

#endif
