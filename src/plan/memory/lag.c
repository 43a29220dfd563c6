#include "plan/memory/lag.h"

#include <math.h>

/* An observation cuts one launch short, and its view holds back the next two. */
int64_t drs_lag_of_sweep(const drs_demands *demands, int64_t depth, int64_t steps)
{
    const int64_t reach = demands->reach[2], view = demands->view_reach[2];
    const int64_t observed = drs_min(steps, (int64_t)ceil((double)steps * demands->observed_share) + 1);
    const int64_t launches = drs_min(steps, drs_divide_up(steps, depth) + observed - 1);
    const int64_t per_step = drs_lag_of_launch(reach, 1, 1, 0);
    const int64_t per_observation =
        drs_lag_of_launch(reach, 1, depth, 0) - per_step + 2 * (drs_lag_of_launch(reach, 1, 1, view) - per_step);
    return drs_min(steps * per_step + observed * per_observation,
                   launches * drs_lag_of_launch(reach, depth, depth, view));
}

drs_ring_shape drs_plan_ring_shape(const drs_plan *plan, int64_t slab_planes, int64_t within)
{
    const drs_sizes *sizes = &plan->sizes;
    if (slab_planes <= plan->slab_planes)
        return (drs_ring_shape){sizes->ring_planes, sizes->gap_planes};
    const int64_t launch_planes = drs_min(drs_divide_up(slab_planes, plan->parts), within);
    return (drs_ring_shape){sizes->ring_planes + drs_max(drs_min(slab_planes, within) - plan->slab_planes, 0),
                            drs_max(drs_sliding_gap(launch_planes, sizes->widest_carry_planes / 2), sizes->gap_planes)};
}
