#include "sweep/access/observe.h"

#include "column/moves.h"
#include "model/sections/reduced.h"
#include "sweep/launch.h"

typedef struct {
    const drs_advance *advance;
    drs_observation observation;
    drs_box points;
    void *values; /* in host memory: reals, or tallies */
} handover;

typedef struct {
    drs_kernels *kernels;
    handover what;
    void *device_values;
    drs_field_ring fields[];
} view_task;

static drs_status run_view(const void *payload, drs_queue *queue, drs_error *err)
{
    const view_task *task = payload;
    const drs_observation *observation = &task->what.observation;
    return drs_kernels_view(task->kernels, queue, observation->part ? observation->part : observation->view,
                            observation->step, &task->what.points, task->fields, task->device_values, err);
}

/* A reduced view has no strides. */
static drs_status run_tally(const void *payload, drs_queue *queue, drs_error *err)
{
    const view_task *task = payload;
    const drs_observation *observation = &task->what.observation;
    drs_box cells = task->what.points;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        cells.low[axis] += observation->view->region.first[axis];
        cells.high[axis] += observation->view->region.first[axis];
    }
    return drs_kernels_reduce(task->kernels, queue, observation->view, observation->step, &cells, task->fields,
                              task->device_values, err);
}

static drs_status run_merge(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue, (void)err;
    const handover *what = payload;
    const drs_observation *observation = &what->observation;
    const drs_tally *tallies = what->values;
    if (observation->piece)
        drs_reduced_merge(observation->piece, observation->view, &what->points, tallies);
    else
        for (int result = 0; result < observation->view->program.result_count; result++)
            drs_tally_merge(&observation->tallies[result], &tallies[result]);
    return DRS_OK;
}

static drs_status call_sink(void *argument, drs_error *err)
{
    const handover *what = argument;
    return what->advance->take_piece(what->advance->context, &what->observation, &what->points, what->values, err);
}

static drs_status run_sink(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)err;
    drs_queue_call(queue, call_sink, payload, sizeof(handover));
    return DRS_OK;
}

static void add_view(drs_sweep *sweep, drs_column *column, const drs_level *level, const drs_job *job,
                     const view_task *fixed, drs_slice values)
{
    const drs_view *view = fixed->what.observation.view;
    const drs_box *points = &fixed->what.points;
    const int64_t first = view->region.first[2], stride = view->region.stride[2];
    view_task *task = drs_scheduler_add(sweep->rank.scheduler, column->channels.compute, job,
                                        sizeof *task + (size_t)sweep->problem->field_count * sizeof *task->fields, 0);
    *task = *fixed;
    task->device_values = drs_slice_data(values);
    drs_column_kernel_rings(column, level->places, task->fields);
    drs_touch_level(sweep, column, level,
                    (drs_planes){first + points->low[2] * stride, first + (points->high[2] - 1) * stride + 1},
                    view->program.reach[2]);
    drs_scheduler_touch(sweep->rank.scheduler, values, DRS_WRITE);
}

static void hand_over(drs_sweep *sweep, drs_channel *channel, const drs_job *job, const handover *what,
                      drs_slice values)
{
    *(handover *)drs_scheduler_add(sweep->rank.scheduler, channel, job, sizeof *what, 0) = *what;
    drs_scheduler_touch(sweep->rank.scheduler, values, DRS_READ);
}

static void add_piece(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task,
                      int64_t point_bytes)
{
    static const drs_job view = {"view", run_view, true}, sink = {"write", run_sink, true};
    const int64_t bytes = drs_box_cells(&task->what.points) * point_bytes;
    const drs_slice on_device =
        drs_area_take(drs_column_pool(column, DRS_USE_DEVICE_VIEWS), bytes, DRS_DEVICE_ALIGNMENT);
    const drs_slice deferred =
        drs_deferred_take(&sweep->deferred, column, sweep->advance, &task->what.observation, &task->what.points, bytes);
    const drs_slice on_host =
        deferred.area ? deferred
                      : drs_area_take(drs_column_pool(column, DRS_USE_HOST_VIEWS), bytes, DRS_DEVICE_ALIGNMENT);
    task->what.values = drs_slice_data(on_host);
    add_view(sweep, column, level, &view, task, on_device);
    drs_move_slice(column, column->channels.views, on_host, on_device);
    if (!deferred.area)
        hand_over(sweep, sweep->sink, &sink, &task->what, on_host);
}

static void add_pieces(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task,
                       const drs_view *view)
{
    const int64_t point_bytes = view->program.result_count * sweep->demands.real_bytes;
    drs_pieces pieces = drs_pieces_begin(&task->what.points, sweep->plan.sizes.piece_bytes / point_bytes, NULL);
    while (drs_pieces_next(&pieces) && !drs_scheduler_is_abandoned(sweep->rank.scheduler)) {
        task->what.points = pieces.piece;
        add_piece(sweep, column, level, task, point_bytes);
        drs_scheduler_pace(sweep->rank.scheduler);
    }
}

static void add_parts(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task)
{
    const drs_box points = task->what.points;
    const drs_view_parts parts = drs_parts_of(&sweep->parts, sweep->problem, task->what.observation.view);
    for (const drs_view_part *part = parts.items; part < parts.items + parts.count; part++) {
        task->what.observation.part = &part->view;
        task->what.observation.part_results = part->results;
        for (int n = 0; n < part->box_count; n++) {
            task->what.points = drs_box_intersect(&points, &part->boxes[n]);
            if (drs_box_cells(&task->what.points) > 0)
                add_pieces(sweep, column, level, task, &part->view);
        }
    }
}

static void add_tally(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task)
{
    static const drs_job tally = {"tally", run_tally, false}, merge = {"merge tallies", run_merge, false};

    const drs_slice on_host =
        drs_area_take(drs_column_pool(column, DRS_USE_TALLIES), sweep->plan.sizes.tally_bytes, DRS_DEVICE_ALIGNMENT);
    task->what.values = drs_slice_data(on_host);
    add_view(sweep, column, level, &tally, task, on_host);
    hand_over(sweep, sweep->caller, &merge, &task->what, on_host);
}

/* A launch for as many points, along the axes that the view keeps, as there are tallies for. */
static void add_tallies(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task)
{
    const drs_view *view = task->what.observation.view;
    const drs_box kept = drs_view_kept_points(view, &task->what.points);
    const int64_t point_bytes = view->program.result_count * (int64_t)sizeof(drs_tally);
    drs_pieces pieces = drs_pieces_begin(&kept, sweep->plan.sizes.tally_bytes / point_bytes, NULL);
    while (drs_pieces_next(&pieces) && !drs_scheduler_is_abandoned(sweep->rank.scheduler)) {
        task->what.points = drs_view_points_at(view, task->what.points, &pieces.piece);
        add_tally(sweep, column, level, task);
        if (drs_box_cells(&kept) > 1)
            drs_scheduler_pace(sweep->rank.scheduler);
    }
}

static void add_values(drs_sweep *sweep, drs_column *column, const drs_level *level, view_task *task)
{
    static const drs_job view = {"view", run_view, true};
    const drs_box all = task->what.points;
    for (drs_planes planes = drs_planes_of(&all); !drs_planes_is_empty(planes);
         planes = (drs_planes){planes.high, all.high[2]}) {
        const drs_slice values = drs_transform_begin_values(sweep->transform, column, &planes);
        task->what.points = drs_box_with_planes(all, planes);
        add_view(sweep, column, level, &view, task, values);
        drs_transform_end_values(sweep->transform, column, planes, values);
        drs_scheduler_pace(sweep->rank.scheduler);
    }
}

void drs_observe(drs_sweep *sweep, drs_column *column, const drs_level *level, const drs_observation *observation,
                 drs_planes planes)
{
    const drs_box cells =
        drs_box_with_planes(column->site.owned, drs_planes_clip(planes, drs_planes_of(&column->site.owned)));
    if (drs_box_cells(&cells) == 0 || observation->view->program.result_count == 0)
        return;
    drs_box points = drs_lattice_within(&observation->view->region, &cells);
    if (observation->piece)
        points = drs_box_intersect(&points, &observation->piece->points);
    if (drs_box_cells(&points) == 0)
        return;
    const bool is_test = !drs_moment_is_between_steps(level->moment);
    view_task task = {is_test ? column->operation_kernels[level->operation] : column->kernels,
                      {sweep->advance, *observation, points, NULL},
                      NULL};
    if (observation->view->is_reduced || observation->is_for_transform) {
        (observation->is_for_transform ? add_values : add_tallies)(sweep, column, level, &task);
        return;
    }
    if (observation->is_confined)
        add_parts(sweep, column, level, &task);
    else
        add_pieces(sweep, column, level, &task, observation->view);
}

drs_status drs_observe_prepare(drs_sweep *sweep, const drs_column *column, const drs_observation *observation,
                               drs_error *err)
{
    if (!observation->is_confined)
        return drs_kernels_prepare_view(column->kernels, observation->view, err);
    const drs_view_parts parts = drs_parts_of(&sweep->parts, sweep->problem, observation->view);
    drs_status status = DRS_OK;
    for (int n = 0; n < parts.count && status == DRS_OK; n++)
        status = drs_kernels_prepare_view(column->kernels, &parts.items[n].view, err);
    return status;
}
