#include "sweep/launch.h"

#include "column/moves.h"

typedef struct {
    const drs_column *column;
    drs_kernels *kernels;
    drs_step_launch launch; /* without its rings; of no steps to sample only */
    drs_moment after;
    bool is_sampled;
    drs_field_ring fields[]; /* those of `to`, then those of `from` */
} launch_task;

typedef struct {
    const drs_advance *advance;
    const drs_column *column;
    int64_t first_row, row_count;
    const void *rows;
} delivery_task;

static bool samples_first_level(const drs_sweep *sweep)
{
    const drs_moment first = sweep->levels.items[0].moment;
    return first.step == sweep->unsampled_step && drs_moment_is_between_steps(first);
}

static int64_t first_row(const drs_sweep *sweep)
{
    const int64_t step = sweep->levels.items[0].moment.step + !samples_first_level(sweep);
    return sweep->problem->probe_count > 0 ? drs_divide_up(step, sweep->problem->probe_every) : 0;
}

static drs_status run_launch(const void *payload, drs_queue *queue, drs_error *err)
{
    const launch_task *task = payload;
    const drs_column *column = task->column;
    drs_step_launch launch = task->launch;
    launch.to = task->fields;
    launch.from = task->fields + column->problem->field_count;
    const drs_status status = launch.steps > 0 ? drs_kernels_step(task->kernels, queue, &launch, err) : DRS_OK;
    if (status != DRS_OK || !task->is_sampled)
        return status;
    return drs_kernels_sample(column->kernels, queue, task->after.step, launch.box.low[2], launch.box.high[2],
                              launch.to, &launch.samples, err);
}

/* Samples and the workspace need no tracking: all that touches them is on one channel. */
static launch_task *add_task(drs_sweep *sweep, const drs_column *column, const drs_job *job, const drs_level *level,
                             drs_planes planes)
{
    const drs_site *site = &column->site;
    const drs_planes own = drs_planes_clip(planes, drs_planes_of(&site->owned));
    const double share = (double)drs_max(own.high - own.low, 0) / (double)drs_box_extent(&site->owned, 2);
    const int field_count = sweep->problem->field_count;
    launch_task *task =
        drs_scheduler_add(sweep->rank.scheduler, column->channels.compute, job,
                          sizeof *task + 2 * (size_t)field_count * sizeof *task->fields,
                          level->steps * share / sweep->column_count / sweep->demands.iterations_per_step);
    task->column = column;
    task->kernels = column->operation_kernels[level->operation];
    task->after = level->moment;
    task->is_sampled =
        sweep->problem->probe_count > 0 && sweep->advance->take_samples && drs_moment_is_between_steps(level->moment);
    task->launch = (drs_step_launch){
        .box = drs_box_with_planes(drs_grid_widen(&sweep->problem->grid, &site->owned, level->computed), planes),
        .step = level->first,
        .steps = level->steps,
        .workspace = drs_column_pool(column, DRS_USE_WORKSPACE)->data,
        .samples = {drs_column_pool(column, DRS_USE_DEVICE_SAMPLES)->data, first_row(sweep)}};
    drs_column_kernel_rings(column, level->places, task->fields);
    return task;
}

/* The fields that an operation names, or all if `flows` is NULL. */
static void touch_fields(drs_sweep *sweep, const drs_column *column, const drs_level *level, drs_planes planes,
                         int64_t reach, const drs_field_flow *flows)
{
    const drs_planes there =
        sweep->plan.tier == DRS_TIER_DEVICE ? drs_planes_of(&column->site.held) : drs_level_planes(level, column);
    const drs_planes read = drs_planes_clip((drs_planes){planes.low - reach, planes.high + reach}, there);
    /* Without an exchange the halo came with the planes. A copied field's next exchange then need not wait for this
     * reader: where it overlaps that halo, it brings the same values. With stages, a field may still have the halo
     * of an earlier level's exchange. */
    const drs_access access = level->exchanges || sweep->demands.operations.has_stages ? DRS_READ : DRS_READ_OWNED;
    for (int f = 0; f < sweep->problem->field_count; f++) {
        const drs_field *field = &sweep->problem->fields[f];
        if (flows && !flows[f].is_named)
            continue;
        if (field->updated || (field->stored && sweep->plan.tier != DRS_TIER_DEVICE))
            drs_column_touch(column, f, drs_column_ring(column, level->places, f), read, access);
    }
}

void drs_touch_level(drs_sweep *sweep, const drs_column *column, const drs_level *level, drs_planes planes,
                     int64_t reach)
{
    touch_fields(sweep, column, level, planes, reach, NULL);
}

void drs_launch_level(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes planes,
                      const drs_slice *flag)
{
    static const drs_job job = {"steps", run_launch, false};
    const drs_problem *problem = sweep->problem;
    launch_task *task = add_task(sweep, column, &job, level, planes);
    drs_column_kernel_rings(column, level[-1].places, task->fields + problem->field_count);
    touch_fields(sweep, column, level - 1, planes, (int64_t)level->steps * level->reach[2], level->flows);
    const bool spoils_all =
        sweep->plan.update == DRS_UPDATE_IN_PLACE && drs_kernel_overwrites_at_once(&sweep->plan.kernel);
    const drs_planes written = spoils_all ? drs_planes_of(&column->site.held) : planes;
    for (int f = 0; f < problem->field_count; f++)
        if (drs_level_writes(level, f))
            drs_column_touch(column, f, drs_column_ring(column, level->places, f), written, DRS_WRITE);
    /* Probes may lie in fields that the step, or its last stage, does not name. */
    if ((sweep->demands.operations.has_stages || problem->probes_coefficients) && problem->probe_count > 0 &&
        drs_moment_is_between_steps(level->moment))
        drs_touch_level(sweep, column, level, planes, 0);
    if (flag) {
        task->launch.not_finite = (int32_t *)drs_slice_data(*flag);
        drs_scheduler_touch(sweep->rank.scheduler, *flag, DRS_WRITE);
    }
}

void drs_sample_first_level(drs_sweep *sweep, drs_column *column, drs_planes planes)
{
    static const drs_job job = {"sample", run_launch, false};
    if (sweep->problem->probe_count == 0 || !samples_first_level(sweep) || drs_planes_is_empty(planes))
        return;
    (void)add_task(sweep, column, &job, sweep->levels.items, planes);
    drs_touch_level(sweep, column, sweep->levels.items, planes, 0);
}

static drs_status run_delivery(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue;
    const delivery_task *task = payload;
    int64_t count;
    const int64_t *probes = drs_kernels_probes(task->column->kernels, &count);
    return task->advance->take_samples(task->advance->context, probes, count, task->first_row, task->row_count,
                                       task->rows, err);
}

void drs_deliver_samples(drs_sweep *sweep, drs_column *column)
{
    static const drs_job job = {"take samples", run_delivery, false};
    int64_t count;
    (void)drs_kernels_probes(column->kernels, &count);
    if (count == 0 || !sweep->advance->take_samples)
        return;
    const int64_t first = first_row(sweep),
                  rows = drs_levels_last(&sweep->levels)->moment.step / sweep->problem->probe_every + 1 - first;
    if (rows <= 0)
        return;
    const drs_slice samples = drs_area_take(drs_column_pool(column, DRS_USE_HOST_SAMPLES),
                                            rows * count * sweep->demands.real_bytes, DRS_DEVICE_ALIGNMENT);
    drs_move_slice(column, column->channels.compute, samples,
                   (drs_slice){drs_column_pool(column, DRS_USE_DEVICE_SAMPLES), 0, samples.bytes});
    delivery_task *task = drs_scheduler_add(sweep->rank.scheduler, sweep->caller, &job, sizeof *task, 0);
    *task = (delivery_task){sweep->advance, column, first, rows, drs_slice_data(samples)};
    drs_scheduler_touch(sweep->rank.scheduler, samples, DRS_READ);
}
