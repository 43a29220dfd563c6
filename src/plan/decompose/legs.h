/* A step in legs. Where a line reads the new value of an earlier one at an offset, a column must recompute a rim of
 * that value, or else get it from its neighbours. For the latter the lines are divided there into operations, which
 * compute the same nodes, and are exchanged after each. */
#ifndef DRS_PLAN_DECOMPOSE_LEGS_H
#define DRS_PLAN_DECOMPOSE_LEGS_H

#include "plan/plan.h"

/* As drs_operations_of, which it is for a step that has stages or cannot be divided. */
drs_operations drs_legs_of(const drs_problem *problem);

/* Those that the plan is for. */
static inline drs_operations drs_plan_operations(const drs_problem *problem, const drs_plan *plan)
{
    return plan->legs > 0 ? drs_legs_of(problem) : drs_operations_of(problem);
}

#endif
