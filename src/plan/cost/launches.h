/* The time of a column's launches. */
#ifndef DRS_PLAN_COST_LAUNCHES_H
#define DRS_PLAN_COST_LAUNCHES_H

#include "plan/demands.h"

/* What the scheduler and the queues add to one task. */
static inline double drs_task_s(const drs_plan *plan)
{
    return plan->machine.device.is_gpu ? 6e-6 : 25e-6;
}

/* The box that a launch writes, with the cells that are computed again to put off an exchange: that share of the
 * most, but the mean of a streamed column's margins. */
void drs_sketch_computed_extents(const drs_sketch *sketch, double share, int64_t extent[DRS_AXES]);

/* Per step. The second is part of the first. */
double drs_sketch_launches_s(const drs_sketch *sketch);
double drs_sketch_monitors_s(const drs_sketch *sketch);

/* What the first would be less, if each launch took a resident column's own cells and no others. */
double drs_sketch_parts_s(const drs_sketch *sketch);

#endif
