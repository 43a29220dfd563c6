#include "sweep/finite.h"

#include "model/axes.h"
#include "sweep/planes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct {
    drs_sweep *sweep;
    int32_t *flag;
    drs_blow_up where;
    drs_area *homes[]; /* as they were then: resident rings change places */
} check_task;

drs_slice drs_finite_take_flag(drs_column *column)
{
    return drs_area_take(column->flags, DRS_FLAG_BYTES, DRS_FLAG_BYTES);
}

static drs_status run_check(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue;
    const check_task *task = payload;
    if (*task->flag == 0)
        return DRS_OK;
    drs_blow_up *found = &task->sweep->blow_up;
    *found = task->where;
    found->field = *task->flag - 1;
    found->ring = drs_column_home(found->column, found->field);
    found->ring.area = task->homes[found->field];
    return DRS_FAIL(err, DRS_NOT_FINITE, "a field is not finite");
}

void drs_finite_check(drs_sweep *sweep, drs_column *column, drs_slice flag, drs_planes planes, int64_t step)
{
    static const drs_job job = {"check", run_check, false};
    const drs_problem *problem = sweep->problem;
    check_task *task = drs_scheduler_add(sweep->scheduler, sweep->checks, &job,
                                         sizeof *task + (size_t)problem->field_count * sizeof(drs_area *), 0);
    planes = drs_planes_clip(planes, drs_planes_of(&column->site.owned));
    *task = (check_task){sweep,
                         (int32_t *)drs_slice_data(flag),
                         {.column = column, .planes = planes, .after_step = sweep->checked_step, .by_step = step}};
    drs_scheduler_touch(sweep->scheduler, flag, DRS_READ);
    for (int f = 0; f < problem->field_count; f++) {
        if (!problem->fields[f].stored)
            continue;
        const drs_plane_ring home = drs_column_home(column, f);
        task->homes[f] = home.area;
        /* The cell is looked for in the home, so a slab must have got there. */
        if (sweep->plan.tier != DRS_TIER_DEVICE)
            drs_scheduler_touch_planes(sweep->scheduler, &home, planes, DRS_READ);
    }
}

static bool find_in_plane(const drs_column *column, const char *plane, int64_t cell[DRS_AXES])
{
    const drs_site *site = &column->site;
    const bool single = column->problem->grid.real == DRS_FLOAT32;
    for (cell[1] = site->owned.low[1]; cell[1] < site->owned.high[1]; cell[1]++)
        for (cell[0] = site->owned.low[0]; cell[0] < site->owned.high[0]; cell[0]++) {
            const int64_t at =
                (cell[1] - site->stored.low[1]) * column->plan->layout.pitch + cell[0] - site->stored.low[0];
            if (!isfinite(single ? ((const float *)plane)[at] : ((const double *)plane)[at]))
                return true;
        }
    return false;
}

static bool find_cell(drs_sweep *sweep, const drs_blow_up *found, int64_t cell[DRS_AXES])
{
    drs_column *column = found->column;
    for (drs_planes chunk = {0, found->planes.low}; chunk.high < found->planes.high;) {
        chunk = (drs_planes){chunk.high, drs_min(chunk.high + sweep->plan.buffers.chunk_planes, found->planes.high)};
        const drs_slice staging = {column->inbound, 0, (chunk.high - chunk.low) * found->ring.plane_bytes};
        drs_move_planes(sweep, column, NULL, drs_slice_as_ring(staging, chunk), found->ring, chunk);
        drs_scheduler_drain(sweep->scheduler);
        for (cell[2] = chunk.low; cell[2] < chunk.high && !drs_scheduler_is_abandoned(sweep->scheduler); cell[2]++)
            if (find_in_plane(column, drs_slice_data(staging) + (cell[2] - chunk.low) * found->ring.plane_bytes, cell))
                return true;
    }
    return false;
}

static void describe(drs_sweep *sweep, const drs_blow_up *found, drs_error *err)
{
    char where[96] = "";
    int64_t cell[DRS_AXES];
    if (find_cell(sweep, found, cell))
        (void)snprintf(where, sizeof where, " at cell %s", drs_grid_cell_phrase(&sweep->problem->grid, cell).text);
    const char *name = sweep->problem->fields[found->field].name;
    if (found->by_step == 0)
        drs_error_set(err, "the initial value of field %s is NaN or infinite%s", name, where);
    else
        drs_error_set(err, "field %s became NaN or infinite%s, between steps %" PRId64 " and %" PRId64, name, where,
                      found->after_step, found->by_step);
}

drs_status drs_sweep_conclude(drs_sweep *sweep, drs_error *err)
{
    drs_status status;
    if (!drs_scheduler_end(sweep->scheduler, &status, err))
        return DRS_OK;
    /* Once a rank gives up, its neighbours compute from stale halos: only the earliest trouble is to be believed. */
    const bool blew_up = sweep->blow_up.column != NULL;
    const int64_t mine = status == DRS_OK ? INT64_MAX : blew_up ? sweep->blow_up.by_step : -1;
    int64_t earliest = mine;
    drs_comm_reduce_int64(sweep->comm, DRS_COMM_MIN, &earliest, 1);
    if (mine == earliest && blew_up)
        describe(sweep, &sweep->blow_up, err);
    return drs_comm_agree(sweep->comm, mine == earliest ? status : DRS_OK, err);
}
