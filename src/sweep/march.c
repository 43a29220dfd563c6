#include "sweep/march.h"

#include "sweep/carries.h"
#include "sweep/finite.h"
#include "sweep/halos.h"
#include "sweep/launch.h"
#include "sweep/margins.h"
#include "sweep/observe.h"
#include "sweep/planes.h"

/* A slab is cut along z into parts, whose bounds lean with the lag of the levels:
 *
 *     level 2    |    /     \     \     \    |
 *     level 1    | 3 /   0   \  1  \  2  \ 4 |      3, 4: wedges of a resident column, which need its margins
 *     level 0    |  /         \     \     \  |      z ->
 *
 * Parts take turns for one phase each: the levels up to the next exchange. So one part's halos travel while the others
 * are advanced. */
typedef struct {
    int64_t base;
    int lean; /* -1, or 1 for the bound of the low wedge */
} bound;

typedef struct {
    bound low, high;
} slab_part;

static const int64_t far = (int64_t)1 << 40;

/* One column's slab. */
typedef struct {
    drs_column *column;
    drs_planes planes; /* that level 0 gains, before they are clipped; empty once the column is through */
    drs_slice flag;    /* without an area if the slab is not checked */
} column_slab;

static bool is_resident(const drs_sweep *sweep)
{
    return sweep->plan.tier == DRS_TIER_DEVICE;
}

static int part_count(const drs_sweep *sweep)
{
    return sweep->plan.parts + (drs_plan_leaves_wedges(&sweep->plan) ? 2 : 0);
}

static slab_part resident_part(const drs_sweep *sweep, const drs_column *column, int number)
{
    const drs_levels *levels = &sweep->levels;
    const drs_planes own = drs_planes_of(&column->site.owned), all = drs_column_planes(column, levels->items);
    const int parts = sweep->plan.parts;
    const bool wedged = part_count(sweep) > parts && own.high - own.low > 2 * levels->trail;
    const bound low = wedged && all.low < own.low ? (bound){own.low, 1} : (bound){-far, -1};
    const bound high = wedged && all.high > own.high ? (bound){own.high, -1} : (bound){far, -1};
    if (number >= parts)
        return number == parts ? (slab_part){{-far, -1}, low} : (slab_part){high, {far, -1}};

    bound between[2];
    for (int i = 0; i < 2; i++) {
        const int64_t base = own.low + (own.high - own.low) * (number + i) / parts + drs_levels_last(levels)->lag / 2;
        between[i] = (bound){drs_min(drs_max(base, low.base + 2 * levels->trail), high.base), -1};
    }
    return (slab_part){number == 0 ? low : between[0], number == parts - 1 ? high : between[1]};
}

static slab_part part_of(const drs_sweep *sweep, const column_slab *slab, int number)
{
    if (is_resident(sweep))
        return resident_part(sweep, slab->column, number);
    const int64_t low = slab->planes.low, planes = slab->planes.high - low, parts = sweep->plan.parts;
    return (slab_part){{low + planes * number / parts, -1}, {low + planes * (number + 1) / parts, -1}};
}

static drs_planes planes_at(slab_part part, int64_t lag)
{
    return (drs_planes){part.low.base + part.low.lean * lag, part.high.base + part.high.lean * lag};
}

static drs_planes level_planes(const column_slab *slab, slab_part part, const drs_level *level)
{
    return drs_planes_clip(planes_at(part, level->lag), drs_column_planes(slab->column, level));
}

static void bring_in(drs_sweep *sweep, drs_column *column, drs_planes planes)
{
    for (int f = 0; f < sweep->problem->field_count; f++) {
        if (!sweep->problem->fields[f].stored)
            continue;
        const drs_plane_ring ring = drs_column_ring(column, NULL, f);
        if (sweep->plan.parks_carries && column->windows[f]) {
            drs_move_from_home(sweep, column, f, drs_carries_window(column, f), planes);
            drs_move_planes(sweep, column, NULL, ring, drs_carries_window(column, f), planes);
        } else {
            drs_move_from_home(sweep, column, f, ring, planes);
        }
    }
}

static void put_back(drs_sweep *sweep, const column_slab *slab, slab_part part)
{
    drs_column *column = slab->column;
    const drs_level *last = drs_levels_last(&sweep->levels);
    const drs_planes planes = drs_planes_clip(planes_at(part, last->lag), drs_planes_of(&column->site.owned));
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (sweep->problem->fields[f].updated)
            drs_move_to_home(sweep, column, f, drs_column_ring(column, last, f), planes);
}

static void make_level(drs_sweep *sweep, const column_slab *slab, slab_part part, const drs_level *level)
{
    const drs_planes planes = level_planes(slab, part, level);
    if (drs_planes_is_empty(planes))
        return;
    if (level->steps > 0) {
        const bool checked = slab->flag.area && level == drs_levels_last(&sweep->levels);
        drs_launch_level(sweep, slab->column, level, planes, checked ? &slab->flag : NULL);
        /* Holds back a resident run that would otherwise be far past a NaN by the time it is noticed. */
        if (slab->flag.area && level == sweep->levels.items + 1 && is_resident(sweep))
            drs_scheduler_touch(sweep->scheduler, slab->flag, DRS_WRITE);
    } else if (!is_resident(sweep)) {
        bring_in(sweep, slab->column, planes);
    }
}

/* Turn j makes level j. Whatever needs the halo of the level before is left until then, to give it time to arrive. */
static void take_turn(drs_sweep *sweep, const column_slab *slab, int number, int turn)
{
    const drs_levels *levels = &sweep->levels;
    const slab_part part = part_of(sweep, slab, number);
    if (turn > 0) {
        const drs_level *source = &levels->items[turn - 1];
        if (turn == 1)
            drs_sample_first_level(sweep, slab->column, level_planes(slab, part, source));
        for (int64_t i = 0; i < source->observation_count; i++)
            drs_observe(sweep, slab->column, source, &source->observations[i],
                        planes_at(part, source->lag + source->view_reach[2]));
    }
    if (turn < levels->count) {
        make_level(sweep, slab, part, &levels->items[turn]);
        if (sweep->plan.parks_carries && number == 0)
            drs_carries_fetch(sweep, slab->column, &levels->items[turn], slab->planes);
    } else if (levels->count > 1 && !is_resident(sweep)) {
        put_back(sweep, slab, part);
    }
}

static void play_turn(drs_sweep *sweep, const column_slab *slabs, int number, int turn)
{
    const column_slab *end = slabs + sweep->column_count;
    const drs_level *level = turn < sweep->levels.count ? &sweep->levels.items[turn] : NULL;
    for (const column_slab *slab = slabs; slab < end; slab++)
        if (!drs_planes_is_empty(slab->planes) && !drs_scheduler_is_abandoned(sweep->scheduler))
            take_turn(sweep, slab, number, turn);
    for (const column_slab *slab = slabs; slab < end && level && level->exchanges; slab++)
        if (!drs_planes_is_empty(slab->planes))
            drs_halos_exchange(sweep, slab->column, level, level_planes(slab, part_of(sweep, slab, number), level));
    for (const column_slab *slab = slabs; slab < end && level && sweep->plan.parks_carries; slab++)
        if (!drs_planes_is_empty(slab->planes) && number == sweep->plan.parts - 1)
            drs_carries_park(sweep, slab->column, level, slab->planes);
    drs_scheduler_pace(sweep->scheduler);
}

/* The turn after a phase. It ends early where the first part would get too far ahead of the last for the rings. */
static int phase_end(const drs_sweep *sweep, int first)
{
    const drs_levels *levels = &sweep->levels;
    const int64_t most_lag = levels->items[first > 0 ? first - 1 : 0].lag + sweep->plan.buffers.spread_planes;
    const bool limited = sweep->plan.parks_carries && sweep->plan.parts > 1;
    int turn = first + 1;
    while (turn <= levels->count && !levels->items[turn - 1].exchanges &&
           !(limited && turn < levels->count && levels->items[turn].lag > most_lag))
        turn++;
    return turn;
}

static void play_slab(drs_sweep *sweep, const column_slab *slabs)
{
    const int64_t tasks_before = drs_scheduler_task_count(sweep->scheduler);
    for (int first = 0, end; first <= sweep->levels.count; first = end) {
        end = phase_end(sweep, first);
        for (int number = 0; number < part_count(sweep); number++)
            for (int turn = first; turn < end; turn++)
                play_turn(sweep, slabs, number, turn);
    }
    /* One slab leaves and another arrives while a third is advanced. */
    drs_scheduler_look_ahead(sweep->scheduler, 3 * (drs_scheduler_task_count(sweep->scheduler) - tasks_before));
}

/* Moves on to the column's next slab, and leaves its rings ready for that or for the next sweep. */
static void finish_slab(drs_sweep *sweep, column_slab *slab)
{
    drs_column *column = slab->column;
    const drs_levels *levels = &sweep->levels;
    const drs_level *last = drs_levels_last(levels);
    const drs_planes planes = slab->planes;
    const bool through = planes.high - last->lag - last->view_reach[2] >= column->site.owned.high[2];
    if (sweep->plan.parks_carries) {
        drs_carries_switch_rings(column, levels, planes, through ? column->site.held.low[2] : planes.high);
    } else if (through) {
        drs_column_settle(column, levels);
        /* The next sweep follows this one round the rings. */
        if (!is_resident(sweep))
            column->shift =
                drs_wrap(column->shift + drs_box_extent(&column->site.held, 2), sweep->plan.buffers.ring_planes);
    }
    if (slab->flag.area)
        drs_finite_check(sweep, column, slab->flag, (drs_planes){planes.low - last->lag, planes.high - last->lag},
                         last->step);
    slab->planes = (drs_planes){planes.high, planes.high + (through ? 0 : sweep->plan.slab_planes)};
}

static bool is_checked(const drs_sweep *sweep)
{
    const int64_t step = drs_levels_last(&sweep->levels)->step;
    const int64_t next_step = step + drs_plan_longest_sweep(&sweep->plan, sweep->stretch.factor);
    return sweep->levels.count > 1 && (!is_resident(sweep) || next_step > sweep->checked_step + DRS_STEPS_PER_CHECK ||
                                       step == sweep->advance->first_step + sweep->advance->steps);
}

void drs_march(drs_sweep *sweep)
{
    const drs_level *first = sweep->levels.items;
    const bool checked = is_checked(sweep);
    column_slab slabs[DRS_MOST_DEVICES] = {0};
    drs_scheduler_take_turns(sweep->scheduler);
    for (int c = 0; c < sweep->column_count; c++) {
        drs_column *column = slabs[c].column = &sweep->columns[c];
        const int64_t low = drs_column_planes(column, first).low;
        slabs[c].planes =
            is_resident(sweep) ? (drs_planes){-far, far} : (drs_planes){low, low + sweep->plan.slab_planes};
        drs_margins_exchange(sweep, column, first->needed[2]);
    }
    for (int left = sweep->column_count; left > 0;) {
        for (int c = 0; c < sweep->column_count && checked; c++)
            slabs[c].flag = drs_finite_take_flag(slabs[c].column);
        play_slab(sweep, slabs);
        for (int c = 0; c < sweep->column_count; c++)
            if (!drs_planes_is_empty(slabs[c].planes)) {
                finish_slab(sweep, &slabs[c]);
                left -= drs_planes_is_empty(slabs[c].planes);
            }
    }
    for (int c = 0; c < sweep->column_count; c++)
        drs_deliver_samples(sweep, &sweep->columns[c]);
    if (checked)
        sweep->checked_step = drs_levels_last(&sweep->levels)->step;
}
