/* How far each level of a sweep trails the one before it along z, and the rings that this takes. */
#ifndef DRS_PLAN_MEMORY_LAG_H
#define DRS_PLAN_MEMORY_LAG_H

#include "plan/demands.h"

/* The planes by which the result of a launch of `steps` trails its source, which a launch of `source_steps` made. It
 * reads that level and overwrites the one before, so it stays behind the readers of both: `view` is the farthest reach
 * of the views of either. */
static inline int64_t drs_lag_of_launch(int64_t reach, int64_t steps, int64_t source_steps, int64_t view)
{
    return drs_max(drs_max(steps, source_steps) * reach, view);
}

/* A bound on the sum of those over a sweep of that many steps, in launches of up to `depth`. */
int64_t drs_lag_of_sweep(const drs_demands *demands, int64_t depth, int64_t steps);

typedef struct {
    int64_t planes, gap;
} drs_ring_shape;

/* The new planes of a launch must end below all that is still to be read of the old ones. The gap is odd, so that the
 * planes that are read and written seldom fall into the same sets of a cache. */
static inline int64_t drs_sliding_gap(int64_t launch_planes, int64_t reach)
{
    return (launch_planes + reach) | 1;
}

/* What a ring needs for a slab of that thickness, while at most `within` of its planes are in the column. That is the
 * plan's usual ring, unless the slab is thicker than usual. */
drs_ring_shape drs_plan_ring_shape(const drs_plan *plan, int64_t slab_planes, int64_t within);

/* By how many planes it is longer than the usual one. */
static inline int64_t drs_ring_growth(const drs_plan *plan, drs_ring_shape shape)
{
    return shape.planes + shape.gap - plan->sizes.ring_planes - plan->sizes.gap_planes;
}

#endif
