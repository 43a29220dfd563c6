/* For sweeps that are longer than the rings could trail: only a slab stays in them, and walks down as it is advanced.
 * Each level's carry is parked when it is made and fetched by the next slab. Coefficients come from a window in host
 * memory, as the slab walks.
 *
 * Slabs that overlap have a spare ring and an idle one. The others go one at a time and slide within a single ring, so
 * they are over twice as thick in the same memory. The disk reads ahead and writes behind while such a slab walks.
 *
 * Level 0 is through first, so as a round ends its carries fall free, twice as fast as planes are finished. Those
 * planes are retained in their slots (column/slots.h). The next round goes the other way, and takes them first. */
#include "column/moves.h"
#include "column/slots.h"
#include "sweep/traverse/ramps.h"
#include "sweep/traverse/traversal.h"

/* The first part must not get too far ahead of the last for the rings. One gap allows only one launch at a time. */
static bool phase_goes_on(const drs_sweep *sweep, int first, int next)
{
    const drs_levels *levels = &sweep->levels;
    if (sweep->plan.update == DRS_UPDATE_SLIDING)
        return false;
    return sweep->plan.parts == 1 || next == levels->count ||
           levels->items[next].lag <= levels->items[first > 0 ? first - 1 : 0].lag + sweep->plan.sizes.spread_planes;
}

static bool takes_steps(const drs_sweep *sweep)
{
    return sweep->levels.count > 1;
}

static bool turns_back(const drs_sweep *sweep)
{
    return sweep->plan.sizes.retained_planes > 0 && takes_steps(sweep);
}

static void bring_in(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes planes)
{
    drs_ramps_fit_arrival(sweep, column, slab, drs_column_along(column, planes));
    const drs_planes own = drs_column_own_along(column);
    const drs_planes unseen = {column->windowed_planes > 0 ? own.low + column->windowed_planes : -DRS_ENDLESS,
                               DRS_ENDLESS};
    for (int f = 0; f < sweep->problem->field_count; f++) {
        const drs_plane_ring window = drs_column_buffer(column, DRS_USE_WINDOW, f, 0);
        if (window.area) {
            drs_move_from_home(column, f, window, drs_planes_clip(planes, drs_column_along(column, unseen)));
            drs_move_planes(column, NULL, f, column->rings[f], window, planes);
        } else if (sweep->problem->fields[f].stored) {
            drs_move_from_home(column, f, column->rings[f], planes);
        }
    }
    if (takes_steps(sweep))
        drs_slots_pass(column, drs_column_along(column, planes).high);
}

static void retain(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes planes)
{
    drs_ramps_fit_departure(sweep, column, slab, drs_column_along(column, planes));
    drs_slots_retain(column, drs_column_along(column, planes),
                     turns_back(sweep) ? DRS_ENDLESS : sweep->plan.spare_slots);
}

/* The part of a carry that must be moved, when level 0 has reached `front`. A field that is copied, or not written,
 * lies in a ring of the level before, whose own carry covers the upper part. */
static drs_planes moved_planes(const drs_level *level, int field, int64_t front)
{
    drs_planes planes = {front - level->lag - level->carry, front - level->lag};
    if (drs_level_inherits(level, field))
        planes.high = drs_min(planes.high, front - level[-1].lag - level[-1].carry);
    return planes;
}

/* Gives what has the first of these planes of a field's carry, which are cut to the ones that follow it there. */
static drs_plane_ring parking_place(const drs_sweep *sweep, const drs_column *column, const drs_level *level, int field,
                                    drs_planes *kept)
{
    if (drs_plan_parks_in_slots(&sweep->problem->grid, &sweep->plan, &sweep->problem->fields[field]))
        return drs_slots_of_carry(column, level->parked, field, kept);
    drs_plane_ring half = drs_column_buffer(column, DRS_USE_HOST_CARRIES, field, 0);
    half.planes /= 2;
    half.offset = (level - sweep->levels.items) % 2 * half.planes * half.plane_bytes;
    return half;
}

/* `planes` count along the way. */
static void move_carry(const drs_sweep *sweep, drs_column *column, const drs_level *level, int field, drs_planes planes,
                       bool parks)
{
    const drs_plane_ring ring = drs_column_ring(column, level->places, field);
    const drs_planes kept = drs_column_kept(
        column, field, drs_planes_clip(drs_column_along(column, planes), drs_level_planes(level, column)));
    for (drs_planes part = kept; part.low < kept.high; part = (drs_planes){part.high, kept.high}) {
        const drs_plane_ring place = parking_place(sweep, column, level, field, &part);
        drs_move_kept_planes(column, parks ? column->channels.park : column->channels.fetch, parks ? place : ring,
                             parks ? ring : place, part);
    }
}

static void fetch_coefficients(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    const int64_t trailed = level->steps > 0 ? level[-1].trail : 0;
    const drs_planes planes =
        drs_planes_clip(drs_column_along(column, (drs_planes){slab.low - level->trail, slab.low - trailed}),
                        drs_level_planes(sweep->levels.items, column));
    for (int f = 0; f < sweep->problem->field_count; f++) {
        const drs_plane_ring window = drs_column_buffer(column, DRS_USE_WINDOW, f, 0);
        if (window.area)
            drs_move_planes(column, column->channels.fetch, f, column->rings[f], window, planes);
    }
}

static void fetch_carry(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (sweep->problem->fields[f].updated)
            move_carry(sweep, column, level, f, moved_planes(level, f, slab.low), false);
    fetch_coefficients(sweep, column, level, slab);
}

static void park_carry(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    for (int f = 0; f < sweep->problem->field_count; f++) {
        /* What a thin slab still shares with the last carry is there already. */
        const drs_planes fresh = drs_planes_clip(moved_planes(level, f, slab.high),
                                                 (drs_planes){moved_planes(level, f, slab.low).high, DRS_ENDLESS});
        if (sweep->problem->fields[f].updated)
            move_carry(sweep, column, level, f, fresh, true);
    }
}

static drs_status pass(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)payload, (void)queue, (void)err;
    return DRS_OK;
}

/* Reading ahead and writing behind wait until the slab has arrived. The disk serves requests in turn, so earlier they
 * would keep the slab waiting for its own, and then leave the disk nothing to do while it walks. */
static void hold_back_disk(drs_column *column)
{
    static const drs_job job = {"slab has arrived", pass, false};
    (void)drs_scheduler_add(column->rank->scheduler, column->channels.upload, &job, 0, 0);
    for (int f = 0; f < column->problem->field_count; f++) {
        drs_area *slots = drs_column_buffer(column, DRS_USE_HOST_CARRIES, f, 0).area;
        if (slots)
            drs_scheduler_touch(column->rank->scheduler, (drs_slice){slots, 0, slots->bytes}, DRS_WRITE);
    }
}

/* Half of the spare slots are for that. */
static void read_ahead(const drs_sweep *sweep, drs_column *column, drs_planes slab)
{
    const drs_planes next = {slab.high, slab.high + drs_divide_up(sweep->plan.spare_slots, 2)};
    drs_slots_read_ahead(column, drs_planes_clip(next, drs_column_own_along(column)));
}

static void end_level(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    if (level == sweep->levels.items && sweep->plan.spare_slots > 0)
        hold_back_disk(column);
    const bool had_carry = drs_level_has_carry(level, column, slab.low),
               has_carry = drs_level_has_carry(level, column, slab.high);
    const bool precedes_ramp = drs_ramps_begin_at(sweep, column, slab.high);
    /* A carry that is all new may as well go elsewhere. */
    const bool moves = !precedes_ramp && slab.high - slab.low >= level->carry && drs_slots_are_lopsided(column);
    if (had_carry && (moves || !has_carry))
        drs_slots_free_carry(column, level->parked);
    if (has_carry && (moves || !had_carry))
        drs_slots_take_carry(column, level->parked, precedes_ramp);
    if (has_carry)
        park_carry(sweep, column, level, slab);
    if (level != drs_levels_last(&sweep->levels))
        drs_ramps_fit_launch(sweep, column, slab, level);
    else if (takes_steps(sweep))
        read_ahead(sweep, column, slab);
}

static void end_sweep(const drs_sweep *sweep, drs_column *column, drs_planes slab)
{
    for (const drs_level *level = sweep->levels.items; level <= drs_levels_last(&sweep->levels); level++)
        if (drs_level_has_carry(level, column, slab.high))
            drs_slots_free_carry(column, level->parked);
    if (takes_steps(sweep))
        drs_slots_end_sweep(column, turns_back(sweep));
    column->descends ^= turns_back(sweep);
    column->windowed_planes = turns_back(sweep) ? sweep->plan.sizes.window_planes : 0;
}

/* The next slab arrives just where one is leaving, so that it can follow chunk by chunk. With idle rings, the finished
 * slab is left in those, and the next follows the one before it. An idle ring's shift is that place. */
static void switch_rings(const drs_sweep *sweep, drs_column *column, drs_planes slab, bool is_through)
{
    const int count = sweep->problem->field_count;
    const int64_t lag = drs_levels_last(&sweep->levels)->lag;
    const drs_planes leaving = drs_column_along(column, (drs_planes){slab.low - lag, slab.high - lag});
    if (is_through)
        end_sweep(sweep, column, slab);
    const int64_t next = is_through ? drs_column_along(column, drs_planes_of(&column->site.held)).low : slab.high;
    const drs_planes starts = {leaving.low,
                               drs_column_along(column, (drs_planes){next, next + sweep->plan.slab_planes}).low};
    drs_levels_settle(&sweep->levels, column);
    for (int f = 0; f < count; f++) {
        drs_plane_ring *ring = &column->rings[f], *idle = &column->rings[2 * count + f];
        if (!ring->area)
            continue;
        const drs_planes kept = drs_column_kept(column, f, starts);
        ring->shift = drs_wrap(kept.low + ring->shift, ring->planes);
        if (idle->area) {
            const drs_plane_ring finished = *ring;
            *ring = *idle;
            *idle = finished;
        }
        ring->shift -= kept.high;
    }
}

const drs_traversal drs_parked_traversal = {.searches_at_once = true,
                                            .part = drs_streamed_part,
                                            .phase_goes_on = phase_goes_on,
                                            .slab = drs_ramps_slab,
                                            .bring_in = bring_in,
                                            .begin_level = fetch_carry,
                                            .end_level = end_level,
                                            .make_room = retain,
                                            .end_slab = switch_rings};
