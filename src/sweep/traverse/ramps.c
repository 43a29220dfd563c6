#include "sweep/traverse/ramps.h"

#include "column/moves.h"
#include "column/slots.h"
#include "plan/memory/lag.h"

#include <stdlib.h>

enum {
    /* A ring that is resized moves planes, so it has only this many sizes. */
    RING_SIZES = 32
};

static drs_planes planes_at(const drs_column *column, const drs_level *level, drs_planes slab)
{
    return drs_planes_clip((drs_planes){slab.low - level->lag, slab.high - level->lag}, drs_column_own_along(column));
}

/* For these planes of the slab. */
static drs_ring_shape shape_holding(const drs_sweep *sweep, drs_planes slab, drs_planes planes)
{
    const int64_t all = slab.high - slab.low, within = drs_max(planes.high - planes.low, 0);
    return drs_plan_ring_shape(&sweep->plan, all, drs_round_up(within, drs_divide_up(all, RING_SIZES)));
}

/* For making that level. */
static drs_ring_shape shape_for(const drs_sweep *sweep, const drs_column *column, const drs_level *level,
                                drs_planes slab)
{
    const drs_planes made = planes_at(column, level, slab);
    const drs_planes read = level > sweep->levels.items ? planes_at(column, level - 1, slab) : made;
    return shape_holding(sweep, slab, made.high - made.low > read.high - read.low ? made : read);
}

/* Whether the carries always leave the slab's rings enough slots, once nothing is retained. */
static bool has_room(const drs_sweep *sweep, const drs_column *column, drs_planes slab)
{
    const drs_plan *plan = &sweep->plan;
    const drs_level *first = sweep->levels.items, *end = first + sweep->levels.count;
    int64_t left = plan->sizes.device_carry_planes + drs_plan_host_slots(plan);
    for (const drs_level *level = first; level < end; level++)
        left -= level->carry * drs_level_has_carry(level, column, slab.low);
    for (const drs_level *level = first; level < end; level++) {
        const int64_t before = left;
        left -= level->carry *
                (drs_level_has_carry(level, column, slab.high) - drs_level_has_carry(level, column, slab.low));
        if (drs_ring_growth(plan, shape_for(sweep, column, level, slab)) > drs_min(before, left))
            return false;
    }
    return true;
}

/* Where the ramp ends that has this plane, or the plane itself. Each takes in one slab from the middle. */
static int64_t ramp_end(const drs_sweep *sweep, const drs_column *column, int64_t low)
{
    if (sweep->plan.sizes.ramp_slab_planes == 0)
        return low;
    const drs_planes own = drs_column_own_along(column);
    const drs_level *last = drs_levels_last(&sweep->levels);
    if (low + sweep->plan.slab_planes >= own.high)
        return own.high + last->lag + last->view_reach[2];
    return drs_max(drs_min(own.low + last->lag + sweep->plan.slab_planes, own.high), low);
}

bool drs_ramps_begin_at(const drs_sweep *sweep, const drs_column *column, int64_t low)
{
    return ramp_end(sweep, column, low) > low + sweep->plan.slab_planes;
}

drs_planes drs_ramps_slab(const drs_sweep *sweep, const drs_column *column, int64_t low)
{
    const int64_t left = ramp_end(sweep, column, low) - low, usual = sweep->plan.slab_planes;
    if (left > usual)
        for (int64_t planes = drs_divide_up(left, drs_divide_up(left, sweep->plan.sizes.ramp_slab_planes));
             planes > usual; planes /= 2)
            if (has_room(sweep, column, (drs_planes){low, low + planes}))
                return (drs_planes){low, low + planes};
    return (drs_planes){low, low + usual};
}

/* Returns the ring with that many planes, in which these are kept. None moves onto one that has yet to. */
static drs_plane_ring resized(drs_column *column, drs_plane_ring old, int64_t planes, drs_planes kept)
{
    const int64_t growth = planes - old.planes, start = drs_wrap(kept.low + old.shift, old.planes);
    const bool wraps = start + kept.high - kept.low > old.planes;
    drs_plane_ring ring = old;
    ring.planes = planes;
    ring.shift = drs_wrap(start + (wraps ? drs_min(growth, 0) : 0) - kept.low, planes);
    while (growth != 0 && !drs_planes_is_empty(kept)) {
        const drs_slice to = drs_ring_slice(&ring, kept), from = drs_ring_slice(&old, kept);
        const int64_t distance = llabs(to.offset - from.offset);
        const int64_t bytes = drs_min(drs_min(to.bytes, from.bytes), distance > 0 ? distance : INT64_MAX);
        if (distance > 0)
            drs_move_slice(column, column->channels.compute, (drs_slice){to.area, to.offset, bytes},
                           (drs_slice){from.area, from.offset, bytes});
        kept.low += bytes / ring.plane_bytes;
    }
    return ring;
}

/* The rings of that level keep its `live` planes. */
static void resize_rings(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_ring_shape shape,
                         drs_planes live)
{
    if (shape.planes == column->ring_planes && shape.gap == column->gap_planes)
        return;
    const int count = sweep->problem->field_count;
    drs_plane_ring *old = drs_allocate((size_t)count, sizeof *old);
    for (int f = 0; f < count; f++)
        old[f] = drs_column_ring(column, level->places, f);
    drs_slots_lend(column, drs_ring_growth(&sweep->plan, shape));
    column->ring_planes = shape.planes;
    column->gap_planes = shape.gap;
    live = drs_column_along(column, drs_planes_clip(live, drs_column_own_along(column)));
    for (int f = 0; f < count; f++)
        if (sweep->problem->fields[f].updated)
            drs_column_set_ring(
                column, level->places[f], f,
                resized(column, old[f], drs_column_ring_planes(column, f), drs_column_kept(column, f, live)));
    free(old);
}

void drs_ramps_fit_arrival(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes part)
{
    resize_rings(sweep, column, sweep->levels.items, shape_holding(sweep, slab, (drs_planes){slab.low, part.high}),
                 (drs_planes){slab.low - sweep->levels.items->carry, part.low});
}

void drs_ramps_fit_launch(const drs_sweep *sweep, drs_column *column, drs_planes slab, const drs_level *source)
{
    resize_rings(sweep, column, source, shape_for(sweep, column, source + 1, slab),
                 (drs_planes){slab.low - source->lag - source->carry, slab.high - source->lag});
}

void drs_ramps_fit_departure(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes part)
{
    const drs_level *last = drs_levels_last(&sweep->levels);
    const drs_planes rest = {part.low, planes_at(column, last, slab).high};
    resize_rings(sweep, column, last, shape_holding(sweep, slab, rest),
                 (drs_planes){rest.low - last->carry, rest.high});
}
