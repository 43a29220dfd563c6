#include "sweep/carries.h"

#include "sweep/planes.h"

drs_plane_ring drs_carries_window(const drs_column *column, int field)
{
    return (drs_plane_ring){.area = column->windows[field],
                            .plane_bytes = drs_column_plane_bytes(column, field),
                            .planes = column->plan->buffers.window_planes};
}

/* The part of a carry that must be moved, when level 0 has reached `front`. A copied field lies in the ring of its
 * source, whose own carry covers the upper part. */
static drs_planes moved_planes(const drs_problem *problem, const drs_level *level, int field, int64_t front)
{
    drs_planes planes = {front - level->lag - level->carry, front - level->lag};
    if (level->inherits && drs_kernel_copied_field(problem, field) != DRS_NO_FIELD)
        planes.high = drs_min(planes.high, front - level[-1].lag - level[-1].carry);
    return planes;
}

static void move_carries(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab, bool parking)
{
    const drs_problem *problem = sweep->problem;
    const int64_t plane_bytes = sweep->plan.layout.plane_cells * sweep->demands.real_bytes;
    drs_plane_ring parked = {column->carries[level->carry_tier],
                             level->carry_offset * sweep->demands.updated * plane_bytes, plane_bytes, level->carry, 0};
    for (int f = 0; f < problem->field_count; f++) {
        if (!problem->fields[f].updated)
            continue;
        const drs_plane_ring ring = drs_column_ring(column, level, f);
        const drs_planes range = drs_column_planes(column, level), old = moved_planes(problem, level, f, slab.low);
        if (parking) {
            /* What a thin slab still shares with the last carry is there already. */
            const drs_planes fresh =
                drs_planes_clip(moved_planes(problem, level, f, slab.high), (drs_planes){old.high, INT64_MAX});
            drs_move_planes(sweep, column, column->lanes.park, parked, ring, drs_planes_clip(fresh, range));
        } else {
            drs_move_planes(sweep, column, column->lanes.fetch, ring, parked, drs_planes_clip(old, range));
        }
        parked.offset += level->carry * plane_bytes;
    }
}

void drs_carries_fetch(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    move_carries(sweep, column, level, slab, false);
    const int64_t loaded = level->steps > 0 ? column->coefficients_low : slab.low;
    column->coefficients_low = drs_min(loaded, slab.low - level->lag - level->carry);
    const drs_planes planes =
        drs_planes_clip((drs_planes){column->coefficients_low, loaded}, drs_column_planes(column, sweep->levels.items));
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (column->windows[f])
            drs_move_planes(sweep, column, column->lanes.fetch, drs_column_ring(column, level, f),
                            drs_carries_window(column, f), planes);
}

void drs_carries_park(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    move_carries(sweep, column, level, slab, true);
}

void drs_carries_switch_rings(drs_column *column, const drs_levels *levels, drs_planes slab, int64_t next)
{
    drs_column_settle(column, levels);
    for (int f = 0; f < column->problem->field_count; f++) {
        drs_area *finished = column->slots[f];
        column->slots[f] = column->idle[f];
        column->idle[f] = finished;
    }
    /* The next slab arrives just where the one before this is leaving, so that it can follow chunk by chunk. */
    const int64_t position = slab.low - drs_levels_last(levels)->lag + column->shift;
    column->shift = column->idle_position - next;
    column->idle_position = drs_wrap(position, column->plan->buffers.ring_planes);
}
