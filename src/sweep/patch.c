/* Overwrites a box of a field between calls, wherever the field lives. */
#include "sweep/finite.h"
#include "sweep/planes.h"

typedef struct {
    const drs_column *column;
    const drs_box *cells;
    const char *values;
    drs_box part; /* of the cells, that lies in `planes` */
    char *planes;
} patch_task;

static drs_status run_patch(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue, (void)err;
    const patch_task *task = payload;
    drs_column_scatter(task->column, task->column->problem->grid.real, &task->part, task->planes, task->cells,
                       task->values);
    return DRS_OK;
}

static void patch_column(drs_sweep *sweep, drs_column *column, int field, const drs_box *cells, const void *values)
{
    static const drs_job job = {"patch", run_patch, false};
    const drs_buffers *buffers = &sweep->plan.buffers;
    const drs_box own = drs_box_intersect(cells, &column->site.owned);
    const drs_plane_ring home = drs_column_home(column, field);
    for (int64_t z = own.low[2]; z < own.high[2] && drs_box_cells(&own) > 0; z += buffers->chunk_planes) {
        const drs_planes chunk = {z, drs_min(z + buffers->chunk_planes, own.high[2])};
        const drs_slice staging =
            drs_area_take(column->inbound, (chunk.high - chunk.low) * home.plane_bytes, buffers->alignment);
        drs_move_planes(sweep, column, NULL, drs_slice_as_ring(staging, chunk), home, chunk);
        *(patch_task *)drs_scheduler_add(sweep->scheduler, sweep->caller, &job, sizeof(patch_task), 0) =
            (patch_task){column, cells, values, drs_box_with_planes(own, chunk), drs_slice_data(staging)};
        drs_scheduler_touch(sweep->scheduler, staging, DRS_WRITE);
        drs_move_planes(sweep, column, NULL, home, drs_slice_as_ring(staging, chunk), chunk);
        drs_scheduler_pace(sweep->scheduler);
    }
}

drs_status drs_sweep_store(drs_sweep *sweep, int field, const drs_box *cells, const void *values, drs_error *err)
{
    assert(sweep->problem->fields[field].updated);
    drs_scheduler_begin(sweep->scheduler, NULL, NULL);
    for (int c = 0; c < sweep->column_count; c++)
        patch_column(sweep, &sweep->columns[c], field, cells, values);
    return drs_sweep_conclude(sweep, err);
}
