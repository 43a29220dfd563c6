/* Reads or overwrites a box of a field between calls, wherever the field lives. Only the box's planes move. */
#include "sweep/finite.h"
#include "sweep/planes.h"

typedef struct {
    int field;
    const drs_box *cells;
    const char *from; /* the values to store, or NULL to fetch into `to` */
    char *to;
} patch;

typedef struct {
    const drs_column *column;
    patch what;
    drs_box part; /* of the cells, that lies in `planes` */
    char *planes;
} patch_task;

static drs_status run_patch(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue, (void)err;
    const patch_task *task = payload;
    const drs_element real = task->column->problem->grid.real;
    if (task->what.from)
        drs_column_scatter(task->column, real, &task->part, task->planes, task->what.cells, task->what.from);
    else
        drs_column_gather(task->column, real, &task->part, task->planes, task->what.cells, task->what.to);
    return DRS_OK;
}

static void patch_column(drs_sweep *sweep, drs_column *column, const patch *what)
{
    static const drs_job job = {"patch", run_patch, false};
    const drs_buffers *buffers = &sweep->plan.buffers;
    const drs_box own = drs_box_intersect(what->cells, &column->site.owned);
    const drs_plane_ring home = drs_column_home(column, what->field);
    for (int64_t z = own.low[2]; z < own.high[2] && drs_box_cells(&own) > 0; z += buffers->chunk_planes) {
        const drs_planes chunk = {z, drs_min(z + buffers->chunk_planes, own.high[2])};
        const drs_slice staging =
            drs_area_take(column->inbound, (chunk.high - chunk.low) * home.plane_bytes, buffers->alignment);
        drs_move_planes(sweep, column, NULL, drs_slice_as_ring(staging, chunk), home, chunk);
        *(patch_task *)drs_scheduler_add(sweep->scheduler, sweep->caller, &job, sizeof(patch_task), 0) =
            (patch_task){column, *what, drs_box_with_planes(own, chunk), drs_slice_data(staging)};
        drs_scheduler_touch(sweep->scheduler, staging, what->from ? DRS_WRITE : DRS_READ);
        if (what->from)
            drs_move_planes(sweep, column, NULL, home, drs_slice_as_ring(staging, chunk), chunk);
        drs_scheduler_pace(sweep->scheduler);
    }
}

static drs_status patch_columns(drs_sweep *sweep, const patch *what, drs_error *err)
{
    assert(sweep->problem->fields[what->field].updated);
    drs_scheduler_begin(sweep->scheduler, NULL, NULL);
    for (int c = 0; c < sweep->column_count; c++)
        patch_column(sweep, &sweep->columns[c], what);
    return drs_sweep_conclude(sweep, err);
}

drs_status drs_sweep_store(drs_sweep *sweep, int field, const drs_box *cells, const void *values, drs_error *err)
{
    return patch_columns(sweep, &(patch){field, cells, .from = values}, err);
}

drs_status drs_sweep_fetch(drs_sweep *sweep, int field, const drs_box *cells, void *values, drs_error *err)
{
    return patch_columns(sweep, &(patch){field, cells, .to = values}, err);
}
