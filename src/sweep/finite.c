#include "sweep/finite.h"

#include "base/host.h"
#include "column/cells.h"
#include "model/storage.h"
#include "sweep/traverse/traversal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    SEARCH_BYTES = 1 << 20 /* of a field that are looked through at once */
};

typedef struct {
    drs_sweep *sweep;
    int32_t *flag;
    drs_blow_up where;
    drs_plane_ring homes[]; /* or slots, as they were then: both change places */
} check_task;

drs_slice drs_finite_take_flag(drs_column *column)
{
    return drs_area_take(drs_column_pool(column, DRS_USE_FLAGS), DRS_FLAG_BYTES, DRS_FLAG_BYTES);
}

static drs_status download(drs_device *device, void *to, drs_slice from, drs_error *err)
{
    drs_queue *queue = NULL;
    drs_status status = drs_queue_create(device, false, &queue, err);
    if (status == DRS_OK)
        status = drs_queue_copy(queue, to, drs_slice_data(from), from.bytes, err);
    if (status == DRS_OK)
        status = drs_queue_drain(queue, err);
    drs_queue_destroy(queue);
    return status;
}

/* Past the scheduler, which may be in the middle of its program. No task may be writing those bytes. */
static bool fetch(const drs_sweep *sweep, const drs_column *column, void *to, drs_slice from)
{
    drs_error ignored; /* the message then names no cell */
    if (from.area->tier == DRS_TIER_DEVICE)
        return download(column->device, to, from, &ignored) == DRS_OK;
    if (from.area->tier == DRS_TIER_HOST)
        return memcpy(to, drs_slice_data(from), (size_t)from.bytes) != NULL;
    drs_transfer *transfer = drs_scratch_read(sweep->scratch, from.area->disk_offset + from.offset, to, from.bytes);
    return drs_transfer_wait(&transfer, NULL, &ignored) == DRS_OK;
}

/* Where a byte of a plane that may be trimmed lies in the whole one. Padding gives a row beyond those that are kept. */
static int64_t untrimmed(const drs_trim *trim, int64_t byte)
{
    return trim->rows == 0 ? byte
                           : trim->first_byte + byte / trim->row_bytes * trim->pitch_bytes + byte % trim->row_bytes;
}

/* In plane found->cell[2]. Halos and padding may hold anything. */
static bool find_in_plane(const drs_sweep *sweep, drs_blow_up *found, void *values)
{
    const drs_field *field = &sweep->problem->fields[found->field];
    const int64_t cell_bytes = (int64_t)drs_element_bytes(field->element);
    const drs_planes kept =
        drs_column_kept(found->column, found->field, (drs_planes){found->cell[2], found->cell[2] + 1});
    const drs_slice whole = drs_ring_slice(&found->ring, kept);
    const drs_slice plane = whole.area->tier == DRS_TIER_DISK ? drs_slice_trimmed(whole) : whole;
    for (int64_t done = 0; done < plane.bytes; done += SEARCH_BYTES) {
        const drs_slice part = {plane.area, plane.offset + done, drs_min(SEARCH_BYTES, plane.bytes - done)};
        if (!fetch(sweep, found->column, values, part))
            return false;
        for (int64_t i = 0; i < part.bytes / cell_bytes; i++) {
            if (isfinite(drs_field_value(field, values, i)))
                continue;
            const int64_t cell = untrimmed(&plane.area->trim, done + i * cell_bytes) / cell_bytes;
            if (drs_column_find_cell(found->column, found->field, cell, found->cell))
                return true;
        }
    }
    return false;
}

static void find_cell(const drs_sweep *sweep, drs_blow_up *found)
{
    drs_buffer buffer;
    drs_error ignored;
    if (drs_buffer_create(SEARCH_BYTES, DRS_ANY_NODE, NULL, &buffer, &ignored) != DRS_OK)
        return;
    for (int64_t z = found->planes.low; z < found->planes.high && !found->has_cell; z++) {
        found->cell[2] = z;
        found->has_cell = find_in_plane(sweep, found, buffer.data);
    }
    drs_buffer_destroy(&buffer);
}

/* An abandoned program leaves every record incomplete, and its neighbours compute from stale halos. */
static bool plays_on(const drs_sweep *sweep)
{
    return sweep->advance && sweep->advance->soundness;
}

static drs_status run_check(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue;
    const check_task *task = payload;
    drs_blow_up *found = &task->sweep->blow_up;
    if (*task->flag == 0 || (found->column && !found->is_sought))
        return DRS_OK;
    *found = task->where;
    found->field = *task->flag - 1;
    found->ring = task->homes[found->field];
    if (task->sweep->traversal->searches_at_once)
        find_cell(task->sweep, found);
    found->is_sought &= !found->has_cell;
    return found->is_sought || plays_on(task->sweep) ? DRS_OK : DRS_FAIL(err, DRS_NOT_FINITE, "a field is not finite");
}

/* For the first of the planes that lie together in every field. Returns where those end. */
static int64_t add_check(drs_sweep *sweep, drs_column *column, drs_slice flag, drs_planes planes, int64_t step)
{
    static const drs_job job = {"check", run_check, false};
    const drs_problem *problem = sweep->problem;
    check_task *task = drs_scheduler_add(sweep->rank.scheduler, sweep->checks, &job,
                                         sizeof *task + (size_t)problem->field_count * sizeof *task->homes, 0);
    const int64_t high = planes.high;
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored)
            task->homes[f] =
                drs_planes_is_empty(planes) ? drs_column_home(column, f) : drs_column_keeper(column, f, &planes);
    *task = (check_task){sweep,
                         (int32_t *)drs_slice_data(flag),
                         {.column = column,
                          .planes = planes,
                          .is_sought = planes.high < high,
                          .after_step = sweep->checked_step,
                          .by_step = step}};
    drs_scheduler_touch(sweep->rank.scheduler, flag, DRS_READ);
    /* The cell is looked for in the home: a slab must have got there, and the next sweep must wait. */
    for (int f = 0; f < problem->field_count && sweep->traversal->searches_at_once; f++)
        if (problem->fields[f].stored)
            drs_column_touch(column, f, task->homes[f], planes, DRS_READ_OWNED);
    return planes.high;
}

void drs_finite_check(drs_sweep *sweep, drs_column *column, drs_slice flag, drs_planes planes, int64_t step)
{
    planes = drs_planes_clip(planes, drs_planes_of(&column->site.owned));
    do
        planes.low = add_check(sweep, column, flag, planes, step);
    while (planes.low < planes.high);
}

static drs_status describe(drs_sweep *sweep, drs_blow_up *found, drs_error *err)
{
    if (!sweep->traversal->searches_at_once) {
        /* Only the last level is left to look in. */
        if (plays_on(sweep)) {
            found->ring = drs_column_home(found->column, found->field);
            found->by_step = drs_levels_last(&sweep->levels)->moment.step;
        }
        find_cell(sweep, found);
    }
    return drs_fail_not_finite(sweep->problem, found->field, found->has_cell ? found->cell : NULL, found->after_step,
                               found->by_step, err);
}

drs_status drs_sweep_conclude(drs_sweep *sweep, drs_error *err)
{
    drs_status status;
    const bool is_abandoned = drs_scheduler_end(sweep->rank.scheduler, &status, err);
    if (!is_abandoned && !plays_on(sweep))
        return DRS_OK;
    /* A NaN spreads, and so do stale halos once a rank gives up: only the earliest trouble is to be believed. */
    drs_blow_up *found = &sweep->blow_up;
    const bool has_failed = status != DRS_OK && status != DRS_NOT_FINITE;
    const int64_t mine = has_failed ? -1 : found->column ? found->by_step : INT64_MAX;
    int64_t earliest[] = {found->column ? found->after_step : INT64_MAX, mine};
    drs_comm_reduce_int64(sweep->comm, DRS_COMM_MIN, earliest, 2);
    if (earliest[1] == INT64_MAX)
        return DRS_OK;
    if (plays_on(sweep))
        *sweep->advance->soundness = (drs_soundness){earliest[0], earliest[1]};
    if (mine == earliest[1] && !has_failed)
        status = describe(sweep, found, err);
    return drs_comm_agree(sweep->comm, mine == earliest[1] ? status : DRS_OK, err);
}
