#include "plan/cost/launches.h"

#include <math.h>

/* On an H100, columns that are cut across x ran as if each row were this much longer. */
static const double cut_row_bytes = 160;

/* A CPU adds to an exact sum one value at a time, which on an AMD EPYC takes this many clocks for each of its bytes. */
static const double tally_clocks_per_byte = 1.4;

/* Columns that share a device add up their times, so there the mean one counts and not the largest. */
static double widened_sides(const drs_sketch *sketch, int axis)
{
    const double cuts = drs_plan_cuts(&sketch->plan, axis);
    const bool adds_up = cuts > 2 && cuts <= sketch->plan.machine.device_sharers;
    return drs_sketch_sides(sketch, axis) *
           (adds_up && !sketch->demands->problem->grid.periodic[axis] ? 1 - 1 / cuts : 1);
}

void drs_sketch_computed_extents(const drs_sketch *sketch, double share, int64_t extent[DRS_AXES])
{
    const drs_plan *plan = &sketch->plan;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t ahead =
            drs_max(drs_plan_exchange_steps(plan, axis) - plan->kernel.depth, 0) * sketch->demands->reach[axis];
        extent[axis] = sketch->extents.most[axis] + llround((axis < drs_plan_exchanged_axes(plan) ? share : 0.5) *
                                                            widened_sides(sketch, axis) * (double)ahead);
    }
}

/* With stages, that many mean iterations. */
static double kernels_s(const drs_sketch *sketch, const int64_t tile[DRS_AXES], int steps)
{
    const drs_plan *plan = &sketch->plan;
    const drs_operations *operations = &sketch->demands->operations;
    if (!operations->has_stages)
        return drs_kernel_launch_s(sketch->demands->problem, &plan->machine.device, &plan->kernel, tile, steps);
    double step_s = 0;
    for (int o = 0; o < operations->count; o++) {
        const drs_operation *operation = &operations->items[o];
        const drs_kernel_choice kernel = drs_plan_kernel(plan, o);
        const double each_s =
            drs_kernel_launch_s(operation->problem, &plan->machine.device, &kernel, tile, kernel.depth);
        step_s += drs_operation_frequency(operation) * fmax(each_s, drs_task_s(plan)) / kernel.depth;
    }
    return steps * step_s / plan->iterations_per_step;
}

static double launch_s(const drs_sketch *sketch, const int64_t extent[DRS_AXES], int64_t planes, int steps)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t tile[DRS_AXES] = {extent[0], extent[1], drs_max(planes, 1)};
    const bool has_cut_rows = plan->machine.device.is_gpu && drs_plan_cuts(plan, 0) > 1;
    const double slowdown = 1 + has_cut_rows * cut_row_bytes / (double)(extent[0] * sketch->demands->real_bytes);
    return kernels_s(sketch, tile, steps) * slowdown / plan->machine.kernel_speed;
}

/* One level of a sweep, over the whole column. */
static double widened_level_s(const drs_sketch *sketch, int steps, double share)
{
    const drs_plan *plan = &sketch->plan;
    int64_t extent[DRS_AXES];
    drs_sketch_computed_extents(sketch, share, extent);
    const bool resident = plan->tier == DRS_TIER_DEVICE;
    const int64_t tile = drs_min(drs_divide_up(resident ? extent[2] : plan->slab_planes, plan->parts), extent[2]);
    const double tiles = (double)extent[2] / (double)tile;
    /* Skewing cuts one more tile. */
    return tiles * fmax(launch_s(sketch, extent, tile, steps), drs_task_s(plan)) +
           (resident ? 0 : launch_s(sketch, extent, 1, steps));
}

/* Time jumps where a box needs another row of tiles, so the mean box would not do. */
static double level_s(const drs_sketch *sketch, int steps)
{
    const int64_t samples = drs_min(sketch->plan.exchange_steps / sketch->plan.kernel.depth, 4);
    double seconds = 0;
    for (int64_t i = 0; i < samples; i++)
        seconds += widened_level_s(sketch, steps, (double)i / (double)drs_max(samples - 1, 1));
    return seconds / (double)samples;
}

static double tallies_cell_s(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_device_traits *device = &sketch->plan.machine.device;
    const double reading_s = 1.5 * demands->updated_bytes / device->memory_bytes_per_s;
    const double added_bytes = (double)(demands->problem->monitors.view.program.result_count * demands->real_bytes);
    const double adding_s = tally_clocks_per_byte * added_bytes / (device->processors * device->clock_hz);
    return device->is_gpu ? reading_s : fmax(reading_s, adding_s);
}

double drs_sketch_monitors_s(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_monitors *monitors = &demands->problem->monitors;
    if (monitors->count == 0)
        return 0;
    const int64_t *most = sketch->extents.most;
    const int64_t every = monitors->every > 0 ? drs_min(monitors->every, demands->halt_steps) : demands->halt_steps;
    return (tallies_cell_s(sketch) * (double)(most[0] * most[1] * most[2]) + 3 * drs_task_s(&sketch->plan)) /
           ((double)every * demands->iterations_per_step);
}

/* Launches end at observed steps and with the sweep, so some are shallow. */
double drs_sketch_launches_s(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t run = drs_min(sketch->demands->observe_steps, plan->sweep_steps), full = run / plan->kernel.depth;
    const int rest = (int)(run % plan->kernel.depth);
    const double run_s =
        (full > 0 ? (double)full * level_s(sketch, plan->kernel.depth) : 0) + (rest > 0 ? level_s(sketch, rest) : 0);
    const double sweep_s = (sketch->demands->problem->probe_count > 0 ? 8 : 1) * drs_task_s(plan);
    return (run_s / (double)run + drs_sketch_monitors_s(sketch) + sweep_s / (double)plan->sweep_steps) *
           plan->machine.device_sharers;
}

double drs_sketch_parts_s(const drs_sketch *sketch)
{
    drs_sketch whole = *sketch;
    whole.plan.parts = 1;
    whole.plan.exchange_steps = whole.plan.kernel.depth;
    return fmax(drs_sketch_launches_s(sketch) - drs_sketch_launches_s(&whole), 0);
}
