#include "sweep/levels.h"

#include "base/memory.h"
#include "column/held.h"
#include "plan/memory/lag.h"
#include "sweep/narrow.h"

#include <assert.h>
#include <stdlib.h>

/* What the levels so far take of the plan's buffers. */
typedef struct {
    int64_t trail, margin, carries;
    int64_t reach; /* of all launches together */
} usage;

static drs_level level_at(drs_moment moment, const drs_agenda *agenda)
{
    static const int no_reach[DRS_AXES];
    drs_level level = {.moment = moment, .reach = no_reach, .observations = agenda->observations};
    for (const drs_observation *seen = agenda->observations;
         seen != agenda->observations_end && seen->step == moment.step; seen++)
        level.observation_count++;
    if (agenda->test && drs_moment_is(moment, agenda->end)) {
        level.observations = agenda->test;
        level.observation_count = 1;
    }
    for (int64_t i = 0; i < level.observation_count; i++)
        for (int axis = 0; axis < DRS_AXES; axis++)
            level.view_reach[axis] = drs_max(level.view_reach[axis], level.observations[i].view->program.reach[axis]);
    level.carry = 2 * level.view_reach[2];
    return level;
}

static void append(drs_levels *levels, const drs_level *level, drs_agenda *agenda)
{
    if (levels->count == levels->room)
        levels->items = drs_grow(levels->items, (size_t)levels->room++, sizeof *level);
    levels->items[levels->count++] = *level;
    agenda->moment = level->moment;
    if (level->observation_count > 0 && level->observations != agenda->test)
        agenda->observations += level->observation_count;
}

static bool fits(const drs_problem *problem, const drs_plan *plan, const usage *used)
{
    const drs_sizes *sizes = &plan->sizes;
    return used->trail <= sizes->trail_planes &&
           (drs_plan_sides(&problem->grid, plan, 2) == 0 || used->margin <= plan->halo[2]) &&
           (!plan->parks_carries || used->carries <= sizes->carry_planes);
}

static bool add_launch(drs_levels *levels, const drs_demands *demands, const drs_plan *plan, drs_iterations launch,
                       usage *used, drs_agenda *agenda)
{
    drs_level *source = &levels->items[levels->count - 1];
    drs_level level = level_at(drs_operations_advance(&demands->operations, source->moment, launch.count), agenda);
    level.operation = launch.operation;
    level.steps = (int)launch.count;
    level.first = launch.first;
    level.reach = demands->operations.items[launch.operation].problem->step.reach;
    level.flows = drs_demands_flows(demands, launch.operation);
    const int64_t reach = launch.count * level.reach[2];
    /* In place, one launch must get clear of all that a view reads; otherwise two do. */
    const int64_t view = plan->update == DRS_UPDATE_IN_PLACE
                             ? 2 * source->view_reach[2]
                             : drs_max(source->view_reach[2], levels->count > 1 ? source[-1].view_reach[2] : 0);
    const int64_t behind = drs_lag_of_launch(1, reach, (int64_t)source->steps * source->reach[2], view);
    level.lag = source->lag + behind;
    const int64_t source_carry = drs_max(source->carry, behind + reach);

    const usage more = {.trail = drs_max(used->trail, drs_max(source->lag + source_carry, level.lag + level.carry)),
                        .margin = drs_max(used->margin, used->reach + reach + level.view_reach[2]),
                        .carries = used->carries + source_carry - source->carry + level.carry,
                        .reach = used->reach + reach};
    if (plan->tier != DRS_TIER_DEVICE && !fits(demands->problem, plan, &more))
        return false;
    *used = more;
    source->carry = source_carry;
    append(levels, &level, agenda);
    return true;
}

/* `reads` has, by field, how far the later levels read it along the axes that are exchanged. */
static void find_needed_halo(drs_level *level, const drs_problem *problem, const drs_plan *plan,
                             int64_t (*reads)[DRS_AXES])
{
    for (int f = 0; f < problem->field_count; f++)
        for (int axis = 0; axis < drs_plan_exchanged_axes(plan) && drs_plan_exchanges_levels(plan); axis++) {
            reads[f][axis] = drs_max(reads[f][axis], level->view_reach[axis]);
            if (drs_level_gives(level, problem, f) && plan->halo[axis] > 0)
                level->needed[axis] = drs_max(level->needed[axis], reads[f][axis]);
        }
}

static void note_reads(const drs_level *level, int field_count, int axes, int64_t (*reads)[DRS_AXES])
{
    for (int f = 0; f < field_count && level->flows; f++)
        for (int axis = 0; axis < axes && level->flows[f].is_named; axis++)
            reads[f][axis] = drs_max(level->flows[f].is_written ? 0 : reads[f][axis],
                                     level->computed[axis] + (int64_t)level->steps * level->reach[axis]);
}

/* From the last level back: halos are computed along with a level until that would pass the exchange interval. A field
 * gets its halo where it is written, wide enough for all that read it before it is written again. */
static void place_exchanges(drs_levels *levels, const drs_demands *demands, const drs_plan *plan, int64_t interval)
{
    const drs_problem *problem = demands->problem;
    const int axes = drs_plan_exchanged_axes(plan);
    int64_t(*reads)[DRS_AXES] = drs_allocate((size_t)problem->field_count, sizeof *reads);
    for (int j = levels->count - 1; j >= 0; j--) {
        drs_level *level = &levels->items[j];
        find_needed_halo(level, problem, plan, reads);
        for (int axis = 0; axis < axes; axis++)
            if (level->needed[axis] > 0)
                level->exchanges |= j == 0 || level->needed[axis] + (int64_t)level->steps * level->reach[axis] >
                                                  interval * demands->reach[axis];
        level->inherits = level->steps == 1;
        for (int axis = 0; axis < axes; axis++) {
            level->computed[axis] = level->exchanges ? 0 : level->needed[axis];
            const int64_t view = j > 0 ? level[-1].view_reach[axis] : 0;
            level->inherits &= level->needed[axis] <= drs_max(level->computed[axis] + level->reach[axis], view);
        }
        level->exchanged = levels->exchanged + (size_t)j * (size_t)problem->field_count;
        for (int f = 0; f < problem->field_count; f++) {
            const bool is_read = level->exchanges && reads[f][0] + reads[f][1] + reads[f][2] > 0;
            level->exchanged[f] = drs_level_gives(level, problem, f) && !drs_level_inherits(level, f) && is_read
                                      ? drs_depth_of(level->needed)
                                      : (drs_depth){0};
        }
        note_reads(level, problem->field_count, axes, reads);
    }
    free(reads);
}

/* A streamed column brings in the margins of every field before the sweep, and its range shrinks from level to level.
 */
static void choose_margins(drs_levels *levels, const drs_problem *problem, const drs_plan *plan)
{
    const bool has_margins = plan->tier != DRS_TIER_DEVICE && plan->halo[2] > 0;
    int64_t planes = 0;
    for (int j = levels->count - 1; j >= 0 && has_margins; j--) {
        drs_level *level = &levels->items[j];
        level->computed[2] = level->needed[2] = drs_max(planes, level->view_reach[2]);
        planes = level->computed[2] + (int64_t)level->steps * level->reach[2];
    }
    levels->margins = levels->exchanged + (size_t)levels->count * (size_t)problem->field_count;
    for (int f = 0; f < problem->field_count; f++)
        levels->margins[f] = drs_depth_of((int64_t[DRS_AXES]){0, 0, problem->fields[f].updated ? planes : 0});
}

static void make_room(drs_levels *levels, int field_count)
{
    const size_t needed = ((size_t)levels->count + 1) * (size_t)field_count;
    if (levels->place_room >= needed)
        return;
    free(levels->places);
    free(levels->exchanged);
    levels->places = drs_allocate(levels->place_room = needed, sizeof *levels->places);
    levels->exchanged = drs_allocate(needed, sizeof *levels->exchanged);
}

static void place_checks(drs_levels *levels)
{
    bool comes_later[DRS_MAX_OPERATIONS] = {0};
    for (drs_level *level = levels->items + levels->count - 1; level > levels->items; level--) {
        level->is_checked = !comes_later[level->operation];
        comes_later[level->operation] = true;
    }
}

/* `spare` is the field's spare ring, and gets the ring that the launch frees if it takes that. */
static drs_place place_after(drs_update update, drs_place freed, drs_place *spare)
{
    if (update != DRS_UPDATE_SPARE_RINGS)
        return (drs_place){freed.ring, freed.slides + (update == DRS_UPDATE_SLIDING)};
    const drs_place taken = *spare;
    *spare = freed;
    return taken;
}

static drs_place unshared(drs_place place, const drs_column *column)
{
    if (column && place.ring < column->problem->field_count && drs_held_is_shared(column, place.ring))
        place.ring = drs_stand_in_ring(column->problem->field_count, place.ring);
    return place;
}

static void assign_places(drs_levels *levels, const drs_demands *demands, const drs_plan *plan,
                          const drs_column *column)
{
    const size_t count = (size_t)demands->problem->field_count;
    drs_place *places = levels->places, *spares = places + (size_t)levels->count * count;
    for (size_t f = 0; f < count; f++) {
        places[f] = (drs_place){(int)f, 0};
        spares[f] = (drs_place){(int)(count + f), 0};
    }
    levels->items[0].places = places;
    for (drs_level *level = levels->items + 1; level < levels->items + levels->count; level++) {
        const drs_level *source = level - 1;
        level->places = places += count;
        for (int f = 0; f < (int)count; f++) {
            const drs_field_flow *flow = &level->flows[f];
            if (drs_level_writes(level, f))
                places[f] = place_after(
                    plan->update, unshared(source->places[level->steps == 1 ? flow->dropped : f], column), &spares[f]);
            else
                places[f] = source->places[flow->copied == DRS_NO_FIELD ? f : flow->copied];
        }
    }
}

static int64_t wanted_steps(const drs_plan *plan, int stretch, int64_t remaining)
{
    if (plan->tier != DRS_TIER_DEVICE)
        return drs_plan_sweep_steps(plan, remaining);
    return drs_min(remaining, drs_plan_longest_sweep(plan, stretch));
}

static void add_lead(drs_levels *levels, const drs_demands *demands, const drs_plan *plan, usage *used,
                     drs_agenda *agenda)
{
    const drs_operations *operations = &demands->operations;
    const drs_moment after = agenda->moment;
    for (; !drs_moment_is(agenda->lead, agenda->lead_end); agenda->lead = agenda->moment) {
        levels->items[levels->count - 1].moment = agenda->lead;
        drs_iterations launch = drs_operations_next(operations, agenda->lead, agenda->lead_end.step + 1);
        launch.count = drs_min(drs_min(launch.count, drs_plan_kernel(plan, launch.operation).depth),
                               drs_operations_count(operations, agenda->lead, agenda->lead_end));
        const bool has_room = add_launch(levels, demands, plan, launch, used, agenda);
        assert(has_room);
        (void)has_room;
    }
    levels->items[levels->count - 1].moment = agenda->moment = after;
}

void drs_levels_take(drs_levels *levels, const drs_demands *demands, const drs_plan *plan, int stretch,
                     drs_agenda *agenda)
{
    const drs_operations *operations = &demands->operations;
    int64_t left = wanted_steps(plan, stretch, drs_operations_count(operations, agenda->moment, agenda->end));
    const drs_level first = level_at(agenda->moment, agenda);
    usage used = {first.carry, first.view_reach[2], first.carry, 0};
    levels->count = 0;
    append(levels, &first, agenda);
    add_lead(levels, demands, plan, &used, agenda);
    while (left > 0) {
        const int64_t stop =
            agenda->observations == agenda->observations_end ? agenda->end.step : agenda->observations->step;
        assert(stop > agenda->moment.step || !drs_moment_is_between_steps(agenda->end));
        drs_iterations launch = drs_operations_next(operations, agenda->moment, stop);
        launch.count = drs_min(launch.count, drs_plan_kernel(plan, launch.operation).depth);
        /* A stage's launch that the sweep would cut short waits for the next, and so needs no other kernel. */
        if (operations->has_stages && launch.count > left && levels->count > 1)
            break;
        launch.count = drs_min(launch.count, left);
        if (!add_launch(levels, demands, plan, launch, &used, agenda))
            break;
        left -= launch.count;
    }
    assert(levels->count > 1 || left == 0);
    for (drs_level *level = levels->items; level < levels->items + levels->count; level++) {
        const int64_t parked = level > levels->items ? level[-1].parked.high : 0;
        level->parked = (drs_planes){parked, parked + level->carry};
        level->trail = drs_max(level > levels->items ? level[-1].trail : 0, level->lag + level->carry);
    }
    make_room(levels, demands->problem->field_count);
    /* Even a leg that reaches less far than the others recomputes nothing. */
    place_exchanges(levels, demands, plan, plan->legs ? 0 : plan->exchange_steps * stretch);
    choose_margins(levels, demands->problem, plan);
    place_checks(levels);
    drs_levels_narrow_copies(levels, demands, plan);
    assign_places(levels, demands, plan, agenda->column);
}

void drs_levels_release(drs_levels *levels)
{
    free(levels->items);
    free(levels->places);
    free(levels->exchanged);
    *levels = (drs_levels){0};
}

drs_planes drs_level_planes(const drs_level *level, const drs_column *column)
{
    const drs_box box = drs_grid_widen(&column->problem->grid, &column->site.owned, level->computed);
    return drs_planes_of(&box);
}

bool drs_level_has_carry(const drs_level *level, const drs_column *column, int64_t front)
{
    const drs_planes carry = {front - level->lag - level->carry, front - level->lag};
    return !drs_planes_is_empty(drs_planes_clip(carry, drs_column_along(column, drs_level_planes(level, column))));
}

void drs_levels_find_stand_ins(const drs_levels *levels, drs_column *column)
{
    const int count = column->problem->field_count, first = drs_stand_in_ring(count, 0);
    const drs_place *last = drs_levels_last(levels)->places;
    for (const drs_place *place = last; place < last + 2 * (ptrdiff_t)count; place++)
        if (place->ring >= first)
            column->rings[place->ring] = drs_held_replace(column, place->ring - first);
}

void drs_levels_settle(const drs_levels *levels, drs_column *column)
{
    const drs_place *last = drs_levels_last(levels)->places;
    drs_column_settle(column, last, last + column->problem->field_count);
}
