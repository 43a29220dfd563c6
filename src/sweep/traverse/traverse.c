#include "sweep/traverse/traverse.h"

#include "column/moves.h"
#include "sweep/access/observe.h"
#include "sweep/finite.h"
#include "sweep/launch.h"
#include "sweep/traverse/traversal.h"

/* One column's slab. */
typedef struct {
    drs_column *column;
    drs_planes planes; /* that level 0 gains, before they are clipped; empty once the column is through */
    drs_slice flag;    /* without an area if the slab is not checked */
} column_slab;

const drs_traversal *drs_traversal_of(const drs_plan *plan)
{
    if (plan->tier == DRS_TIER_DEVICE)
        return plan->update == DRS_UPDATE_SLIDING ? &drs_sliding_traversal : &drs_resident_traversal;
    return plan->parks_carries ? &drs_parked_traversal : &drs_streamed_traversal;
}

static drs_planes planes_at(const drs_sweep *sweep, const column_slab *slab, int number, int64_t lag)
{
    const drs_part part = sweep->traversal->part(sweep, slab->column, slab->planes, number);
    return drs_column_along(slab->column,
                            (drs_planes){part.low.base + part.low.lean * lag, part.high.base + part.high.lean * lag});
}

static drs_planes part_planes(const drs_sweep *sweep, const column_slab *slab, int number, const drs_level *level)
{
    return drs_planes_clip(planes_at(sweep, slab, number, level->lag), drs_level_planes(level, slab->column));
}

static void put_back(const drs_sweep *sweep, const column_slab *slab, int number)
{
    drs_column *column = slab->column;
    const drs_level *last = drs_levels_last(&sweep->levels);
    const drs_planes planes =
        drs_planes_clip(planes_at(sweep, slab, number, last->lag), drs_planes_of(&column->site.owned));
    if (sweep->traversal->make_room && !drs_planes_is_empty(planes))
        sweep->traversal->make_room(sweep, column, slab->planes, planes);
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (sweep->problem->fields[f].updated && !drs_streamed_skips(sweep, f, true))
            drs_move_to_home(column, f, drs_column_ring(column, last->places, f), planes);
}

static void make_level(drs_sweep *sweep, const column_slab *slab, int number, const drs_level *level)
{
    const drs_traversal *traversal = sweep->traversal;
    const drs_planes planes = part_planes(sweep, slab, number, level);
    if (drs_planes_is_empty(planes))
        return;
    if (level->steps > 0) {
        const bool checked = slab->flag.area && level->is_checked;
        drs_launch_level(sweep, slab->column, level, planes, checked ? &slab->flag : NULL);
        /* Holds back a run that would otherwise be far past a NaN by the time it is noticed. */
        if (slab->flag.area && level == sweep->levels.items + 1 && !traversal->searches_at_once)
            drs_scheduler_touch(sweep->rank.scheduler, slab->flag, DRS_WRITE);
    } else if (traversal->bring_in) {
        traversal->bring_in(sweep, slab->column, slab->planes, planes);
    }
}

/* Makes level j of a part, or after the last puts it back. Whatever needs the halo of the level before is left until
 * then, to give it time to arrive. */
static void advance_part(drs_sweep *sweep, const column_slab *slab, int number, int j)
{
    const drs_levels *levels = &sweep->levels;
    if (j > 0) {
        const drs_level *source = &levels->items[j - 1];
        if (j == 1)
            drs_sample_first_level(sweep, slab->column, part_planes(sweep, slab, number, source));
        for (int64_t i = 0; i < source->observation_count; i++)
            drs_observe(sweep, slab->column, source, &source->observations[i],
                        planes_at(sweep, slab, number, source->lag + source->view_reach[2]));
    }
    if (j < levels->count) {
        make_level(sweep, slab, number, &levels->items[j]);
        if (sweep->traversal->begin_level && number == 0)
            sweep->traversal->begin_level(sweep, slab->column, &levels->items[j], slab->planes);
    } else if (levels->count > 1 && !sweep->traversal->is_resident) {
        put_back(sweep, slab, number);
    }
}

/* Those that are exchanged once that part of a level is made. Leading ones go after the first, if it has all their
 * planes and no later part reads the margins that they replace. */
static drs_margin_set margins_after(const drs_sweep *sweep, int number, const drs_level *level)
{
    const int64_t read_behind = level->trail - level->lag;
    const bool is_last = number == sweep->plan.parts - 1;
    if (sweep->traversal->first_part_planes(sweep, level) < drs_max(level->needed[2], read_behind))
        return is_last * DRS_ALL_MARGINS;
    return (number == 0) * DRS_LEADING_MARGINS | is_last * DRS_OTHER_MARGINS;
}

/* Margins go after the halos, and so take their corners along. */
static void exchange_part(drs_sweep *sweep, const column_slab *slabs, int number, const drs_level *level)
{
    for (const column_slab *slab = slabs; slab < slabs + sweep->column_count; slab++) {
        if (drs_planes_is_empty(slab->planes))
            continue;
        drs_planes planes = part_planes(sweep, slab, number, level);
        if (sweep->traversal->is_resident)
            planes = drs_planes_clip(planes, drs_planes_of(&slab->column->site.owned));
        drs_exchange_halos(&sweep->exchanges[slab - slabs],
                           &(drs_halo_request){level->places, planes, level->exchanged});
    }
    for (int c = 0; c < sweep->column_count && sweep->traversal->is_resident; c++)
        drs_exchange_margins(&sweep->exchanges[c], level->places, level->exchanged,
                             margins_after(sweep, number, level));
}

/* Also once the program is abandoned, and its tasks do nothing: rings and slots change with the moves. */
static void advance_columns(drs_sweep *sweep, const column_slab *slabs, int number, int j)
{
    const drs_traversal *traversal = sweep->traversal;
    const column_slab *end = slabs + sweep->column_count;
    const drs_level *level = j < sweep->levels.count ? &sweep->levels.items[j] : NULL;
    for (const column_slab *slab = slabs; slab < end; slab++)
        if (!drs_planes_is_empty(slab->planes))
            advance_part(sweep, slab, number, j);
    if (level && level->exchanges)
        exchange_part(sweep, slabs, number, level);
    for (const column_slab *slab = slabs; slab < end && level && traversal->end_level; slab++)
        if (!drs_planes_is_empty(slab->planes) && number == sweep->plan.parts - 1)
            traversal->end_level(sweep, slab->column, level, slab->planes);
    drs_scheduler_pace(sweep->rank.scheduler);
}

/* The level after a phase. */
static int phase_end(const drs_sweep *sweep, int first)
{
    const drs_traversal *traversal = sweep->traversal;
    int next = first + 1;
    while (next <= sweep->levels.count && !sweep->levels.items[next - 1].exchanges &&
           (!traversal->phase_goes_on || traversal->phase_goes_on(sweep, first, next)))
        next++;
    return next;
}

static void play_slab(drs_sweep *sweep, const column_slab *slabs)
{
    drs_scheduler *scheduler = sweep->rank.scheduler;
    const int64_t tasks_before = drs_scheduler_task_count(scheduler);
    for (int first = 0, end; first <= sweep->levels.count; first = end) {
        end = phase_end(sweep, first);
        for (int number = 0; number < sweep->plan.parts; number++)
            for (int j = first; j < end; j++)
                advance_columns(sweep, slabs, number, j);
    }
    /* One slab leaves and another arrives while a third is advanced. */
    drs_scheduler_look_ahead(scheduler, 3 * (drs_scheduler_task_count(scheduler) - tasks_before));
}

static drs_planes slab_from(const drs_sweep *sweep, const drs_column *column, int64_t low)
{
    const drs_traversal *traversal = sweep->traversal;
    if (traversal->is_resident)
        return (drs_planes){-DRS_ENDLESS, DRS_ENDLESS};
    return traversal->slab ? traversal->slab(sweep, column, low) : (drs_planes){low, low + sweep->plan.slab_planes};
}

/* Moves on to the column's next slab. */
static void finish_slab(drs_sweep *sweep, column_slab *slab)
{
    drs_column *column = slab->column;
    const drs_level *last = drs_levels_last(&sweep->levels);
    const drs_planes planes = slab->planes;
    const bool is_through = planes.high - last->lag - last->view_reach[2] >= drs_column_own_along(column).high;
    const drs_planes finished = drs_column_along(column, (drs_planes){planes.low - last->lag, planes.high - last->lag});
    sweep->traversal->end_slab(sweep, column, planes, is_through);
    if (slab->flag.area)
        drs_finite_check(sweep, column, slab->flag, finished,
                         last->moment.step + !drs_moment_is_between_steps(last->moment));
    slab->planes = is_through ? (drs_planes){0} : slab_from(sweep, column, planes.high);
}

/* With stages always, since the next sweep may not write the same fields. */
static bool is_checked(const drs_sweep *sweep)
{
    const int64_t step = drs_levels_last(&sweep->levels)->moment.step;
    const int64_t next_step =
        step + drs_plan_longest_sweep(&sweep->plan, sweep->stretch.factor) / drs_max(sweep->plan.legs, 1);
    return sweep->levels.count > 1 && (!sweep->traversal->is_resident || sweep->problem->stage_count > 0 ||
                                       next_step > sweep->checked_step + DRS_STEPS_PER_CHECK ||
                                       step == sweep->advance->first_step + sweep->advance->steps);
}

void drs_traverse(drs_sweep *sweep)
{
    const drs_level *first = sweep->levels.items;
    const bool checked = is_checked(sweep);
    column_slab slabs[DRS_MOST_DEVICES] = {0};
    drs_scheduler_take_turns(sweep->rank.scheduler);
    for (int c = 0; c < sweep->column_count; c++) {
        slabs[c].column = &sweep->columns[c];
        const int64_t low = drs_column_along(slabs[c].column, drs_level_planes(first, slabs[c].column)).low;
        slabs[c].planes = slab_from(sweep, slabs[c].column, low);
        drs_levels_find_stand_ins(&sweep->levels, slabs[c].column);
        drs_exchange_margins(&sweep->exchanges[c], NULL, sweep->levels.margins, DRS_ALL_MARGINS);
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
        sweep->checked_step = drs_levels_last(&sweep->levels)->moment.step;
}
