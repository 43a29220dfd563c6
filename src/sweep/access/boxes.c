/* Reads or overwrites a box of a field between calls, wherever the field lives. Only the box's planes move. */
#include "column/cells.h"
#include "column/moves.h"
#include "device/team.h"
#include "model/lower/region_cells.h"
#include "sweep/finite.h"

#include <string.h>

typedef struct {
    int field;
    const drs_box *cells;
    const char *from; /* the values to store, or NULL to fetch into `to` */
    char *to;
    const drs_team *team;
} box_request;

typedef struct {
    box_request request;
    drs_box part; /* of the cells, that lies in `planes` */
    drs_host_planes planes;
    int64_t cleared_bytes; /* of the planes, first */
} box_task;

static void copy_rows(void *context, int part, int parts)
{
    const box_task *task = context;
    const int axis = drs_box_extent(&task->part, 2) > drs_box_extent(&task->part, 1) ? 2 : 1;
    const int64_t first = task->part.low[axis], extent = drs_box_extent(&task->part, axis);
    drs_box rows = task->part;
    rows.low[axis] = first + extent * part / parts;
    rows.high[axis] = first + extent * (part + 1) / parts;
    const box_request *request = &task->request;
    for (drs_region_walk walk = drs_region_walk_begin(task->planes.column, request->field, &rows);
         drs_region_walk_next(&walk);)
        if (request->from)
            drs_planes_scatter(&task->planes, &walk.box, request->cells, request->from);
        else
            drs_planes_gather(&task->planes, &walk.box, request->cells, request->to);
}

static drs_status run_copy(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue, (void)err;
    box_task task = *(const box_task *)payload;
    memset(task.planes.data, 0, (size_t)task.cleared_bytes);
    drs_team_run(task.request.team, copy_rows, &task);
    return DRS_OK;
}

/* What lies outside the field's region is not fetched. */
static void clear(const box_request *request, const drs_box *part, int64_t cell_bytes)
{
    const drs_box *box = request->cells;
    for (int64_t z = part->low[2]; z < part->high[2]; z++)
        for (int64_t y = part->low[1]; y < part->high[1]; y++) {
            const int64_t row = (z - box->low[2]) * drs_box_extent(box, 1) + y - box->low[1];
            memset(request->to + (row * drs_box_extent(box, 0) + part->low[0] - box->low[0]) * cell_bytes, 0,
                   (size_t)(drs_box_extent(part, 0) * cell_bytes));
        }
}

static void serve_column(drs_sweep *sweep, drs_column *column, const box_request *request)
{
    static const drs_job job = {"copy box", run_copy, false};
    const int field = request->field;
    const bool is_at_hand = sweep->plan.tier == DRS_TIER_HOST; /* so it needs no staging */
    const int64_t chunk_planes = is_at_hand ? sweep->plan.sizes.home_planes : sweep->plan.sizes.chunk_planes;
    const drs_box own = drs_box_intersect(request->cells, &column->site.owned);
    if (drs_box_cells(&own) == 0)
        return;
    const bool has_region = !drs_region_is_whole(sweep->problem->fields[field].region);
    /* Halos are exchanged before they are read, so such planes need not come from home first. Around a region they
     * are cleared, since a discarded field may hold anything there. */
    const bool replaces_planes = request->from && drs_box_extent(&own, 0) == drs_box_extent(&column->site.owned, 0) &&
                                 drs_box_extent(&own, 1) == drs_box_extent(&column->site.owned, 1);
    if (request->to && has_region)
        clear(request, &own, (int64_t)drs_element_bytes(sweep->problem->fields[field].element));
    for (int64_t z = own.low[2]; z < own.high[2]; z += chunk_planes) {
        const drs_planes chunk = {z, drs_min(z + chunk_planes, own.high[2])};
        const drs_planes kept = drs_column_kept(column, field, chunk);
        if (drs_planes_is_empty(kept))
            continue;
        const drs_plane_ring staging =
            is_at_hand ? drs_column_home(column, field) : drs_take_staging(column, DRS_USE_INBOUND, field, chunk);
        if (!replaces_planes && !is_at_hand)
            drs_move_from_home(column, field, staging, chunk);
        const drs_slice planes = drs_ring_slice(&staging, kept);
        *(box_task *)drs_scheduler_add(sweep->rank.scheduler, sweep->caller, &job, sizeof(box_task), 0) =
            (box_task){*request,
                       drs_box_with_planes(own, chunk),
                       {column, field, z, drs_slice_data(planes)},
                       replaces_planes && has_region ? planes.bytes : 0};
        drs_column_touch(column, field, staging, chunk, request->from ? DRS_WRITE : DRS_READ);
        if (request->from && !is_at_hand)
            drs_move_to_home(column, field, staging, chunk);
        drs_scheduler_pace(sweep->rank.scheduler);
    }
}

static drs_status serve(drs_sweep *sweep, box_request *request, drs_error *err)
{
    const drs_field *field = &sweep->problem->fields[request->field];
    assert(request->to ? field->stored : field->updated);
    drs_team team = drs_team_open(drs_box_cells(request->cells) * sweep->demands.real_bytes);
    request->team = &team;
    drs_scheduler_begin(sweep->rank.scheduler, NULL, NULL);
    for (int c = 0; c < sweep->column_count; c++)
        serve_column(sweep, &sweep->columns[c], request);
    const drs_status status = drs_sweep_conclude(sweep, err);
    drs_team_close(&team);
    request->team = NULL;
    return status;
}

drs_status drs_sweep_store(drs_sweep *sweep, int field, const drs_box *cells, const void *values, drs_error *err)
{
    drs_sweep_forget_halos(sweep);
    return serve(sweep, &(box_request){field, cells, .from = values}, err);
}

drs_status drs_sweep_fetch(drs_sweep *sweep, int field, const drs_box *cells, void *values, drs_error *err)
{
    return serve(sweep, &(box_request){field, cells, .to = values}, err);
}
