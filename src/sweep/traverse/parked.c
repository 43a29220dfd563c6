/* For sweeps that are longer than the rings could trail: only a slab stays in them, and walks down as it is advanced.
 * Each level's carry is parked when it is made and fetched by the next slab. Coefficients come from a window in host
 * memory, as the slab walks.
 *
 * Slabs that overlap have a spare ring and an idle one. The others go one at a time and slide within a single ring, so
 * they are over twice as thick in the same memory. The disk reads ahead into host memory while such a slab walks.
 *
 * Level 0 is through first, so the carries fall free from one end as a round ends, twice as fast as planes are
 * finished. Those planes are retained there instead of going to scratch. The next round goes the other way, takes
 * them first, and lays its carries from the other end:
 *
 *     a round up ends        | retained ->  |      | carries of the late levels |
 *     a round down begins    | retained <-  |      | <- carries of the early levels |      host memory */
#include "column/moves.h"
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

static bool turns_back(const drs_sweep *sweep)
{
    return sweep->plan.sizes.retained_planes > 0 && sweep->levels.count > 1;
}

static drs_planes own_planes(const drs_column *column)
{
    return drs_column_along(column, drs_planes_of(&column->site.owned));
}

/* Gives up the retained planes before that one, along the way. */
static void release_retained(drs_column *column, int64_t front)
{
    column->retained = drs_planes_clip(column->retained, drs_column_along(column, (drs_planes){front, DRS_ENDLESS}));
}

/* Retained planes go to scratch after all if a carry would overwrite them before they are brought in. */
static void clear_the_way(const drs_sweep *sweep, drs_column *column)
{
    const drs_levels *levels = &sweep->levels;
    const drs_planes retained = drs_column_along(column, column->retained);
    int64_t first_safe = retained.low;
    for (const drs_level *level = levels->items; level < levels->items + levels->count; level++) {
        const int64_t beyond = sweep->plan.sizes.host_carry_planes - level->on_host.high;
        if (!drs_planes_is_empty(level->on_host) && retained.high - beyond > own_planes(column).low + level->lag)
            first_safe = drs_max(first_safe, retained.high - beyond);
    }
    const drs_planes unsafe = drs_column_along(column, (drs_planes){retained.low, first_safe});
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (drs_plan_retains(&sweep->plan, &sweep->problem->fields[f]))
            drs_move_planes(column, NULL, f, drs_column_home(column, f), drs_column_retainer(column, f), unsafe);
    release_retained(column, first_safe);
}

/* As many as are finished only when the carries in their places are done with. */
static int64_t planes_to_retain(const drs_sweep *sweep)
{
    const drs_level *last = drs_levels_last(&sweep->levels);
    int64_t planes = drs_min(last->lag, drs_min(sweep->plan.sizes.host_carry_planes, sweep->plan.sizes.home_planes));
    for (const drs_level *level = sweep->levels.items; level <= last; level++)
        if (!drs_planes_is_empty(level->on_host))
            planes = drs_min(planes, level->on_host.low + drs_max(last->lag - level->lag - level->carry, 0));
    return planes;
}

static void bring_in(const drs_sweep *sweep, drs_column *column, drs_planes planes)
{
    const drs_planes own = own_planes(column);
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
    const int64_t front = drs_column_along(column, planes).high;
    if (turns_back(sweep) && front < own.high)
        release_retained(column, front);
    else if (turns_back(sweep))
        drs_column_retain(column, planes_to_retain(sweep), !column->descends);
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

/* A carry goes round its places, first those on the host. Gives those that have the first of these planes of the field,
 * which are cut to the ones that follow it there. */
static drs_plane_ring parking_place(const drs_sweep *sweep, const drs_column *column, const drs_level *level, int field,
                                    drs_planes *kept)
{
    if (drs_plan_parks_by_parity(&sweep->problem->grid, &sweep->plan, &sweep->problem->fields[field])) {
        drs_plane_ring half = drs_column_buffer(column, DRS_USE_HOST_CARRIES, field, 0);
        half.planes /= 2;
        half.offset = (level - sweep->levels.items) % 2 * half.planes * half.plane_bytes;
        return half;
    }
    const int64_t beyond_host = drs_wrap(kept->low, level->carry) - (level->on_host.high - level->on_host.low);
    const bool is_on_host = beyond_host < 0;
    const drs_planes places = is_on_host ? level->on_host : level->on_device;
    drs_plane_ring ring =
        drs_column_buffer(column, is_on_host ? DRS_USE_HOST_CARRIES : DRS_USE_DEVICE_CARRIES, field, 0);
    ring.offset = (column->descends ? ring.planes - places.high : places.low) * ring.plane_bytes;
    ring.planes = places.high - places.low;
    ring.shift = beyond_host - kept->low;
    kept->high = drs_min(kept->high, kept->low + ring.planes - drs_wrap(beyond_host, ring.planes));
    return ring;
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

/* Reads for the next slab wait until this one has arrived. Earlier they would take the disk from the writes that make
 * room for it, and leave the disk nothing to do while it walks. */
static void hold_back_reads(drs_column *column)
{
    static const drs_job job = {"slab has arrived", pass, false};
    drs_area *staging = drs_column_pool(column, DRS_USE_INBOUND);
    (void)drs_scheduler_add(column->rank->scheduler, column->channels.upload, &job, 0, 0);
    drs_scheduler_touch(column->rank->scheduler, (drs_slice){staging, 0, staging->bytes}, DRS_WRITE);
}

static void end_level(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    if (level == sweep->levels.items && !sweep->plan.overlaps_slabs)
        hold_back_reads(column);
    park_carry(sweep, column, level, slab);
}

/* The next slab arrives just where one is leaving, so that it can follow chunk by chunk. With idle rings, the finished
 * slab is left in those, and the next follows the one before it. An idle ring's shift is that place. */
static void switch_rings(const drs_sweep *sweep, drs_column *column, drs_planes slab, bool is_through)
{
    const int count = sweep->problem->field_count;
    const int64_t lag = drs_levels_last(&sweep->levels)->lag;
    const drs_planes leaving = drs_column_along(column, (drs_planes){slab.low - lag, slab.high - lag});
    if (is_through) {
        column->descends ^= turns_back(sweep);
        column->windowed_planes = turns_back(sweep) ? sweep->plan.sizes.window_planes : 0;
    }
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
                                            .begin_sweep = clear_the_way,
                                            .bring_in = bring_in,
                                            .begin_level = fetch_carry,
                                            .end_level = end_level,
                                            .end_slab = switch_rings};
