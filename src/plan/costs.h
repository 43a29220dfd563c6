/* The model of time and traffic. */
#ifndef DRS_PLAN_COSTS_H
#define DRS_PLAN_COSTS_H

#include "plan/demands.h"

/* Sets the costs and the predicted time of a sketch that has been sized. */
void drs_sketch_cost(drs_sketch *sketch);

drs_traffic drs_sketch_traffic(const drs_sketch *sketch);

/* Predicted seconds to advance `steps` steps, with a halt after every `halt_steps`. */
double drs_plan_halting_seconds(const drs_plan *plan, int64_t steps, int64_t halt_steps);

#endif
