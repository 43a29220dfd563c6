#include "sweep/levels.h"

#include "base/memory.h"
#include "plan/columns.h"

#include <assert.h>
#include <stdlib.h>

/* What the levels so far take of the plan's buffers. */
typedef struct {
    int64_t trail, margin, carries;
} usage;

static drs_level level_at(int64_t step, int steps, const drs_agenda *agenda)
{
    drs_level level = {.step = step, .steps = steps, .observations = agenda->observations};
    for (const drs_observation *seen = agenda->observations; seen != agenda->observations_end && seen->step == step;
         seen++) {
        level.observation_count++;
        for (int axis = 0; axis < DRS_AXES; axis++)
            level.view_reach[axis] = drs_max(level.view_reach[axis], seen->view->program.reach[axis]);
    }
    level.carry = 2 * level.view_reach[2];
    return level;
}

static void append(drs_levels *levels, const drs_level *level, drs_agenda *agenda)
{
    if (levels->count == levels->room)
        levels->items = drs_grow(levels->items, (size_t)levels->room++, sizeof *level);
    levels->items[levels->count++] = *level;
    agenda->step = level->step;
    if (level->observation_count > 0)
        agenda->observations += level->observation_count;
}

static bool fits(const drs_problem *problem, const drs_plan *plan, const usage *used)
{
    const drs_buffers *buffers = &plan->buffers;
    const int64_t carries = buffers->device_carry_planes + buffers->host_carry_planes -
                            (buffers->host_carry_planes > 0 ? buffers->widest_carry_planes : 0);
    return (plan->tier == DRS_TIER_DEVICE || used->trail <= buffers->trail_planes) &&
           (drs_plan_sides(&problem->grid, plan, 2) == 0 || used->margin <= plan->halo[2]) &&
           (!plan->parks_carries || used->carries <= carries);
}

/* A launch reads the level before it, and overwrites the one before that: it must stay behind the readers of both. */
static bool add_launch(drs_levels *levels, const drs_problem *problem, const drs_plan *plan, int steps, usage *used,
                       drs_agenda *agenda)
{
    drs_level *source = &levels->items[levels->count - 1];
    drs_level level = level_at(source->step + steps, steps, agenda);
    const int64_t reach = problem->step.reach[2];
    int64_t gap = drs_max(drs_max(steps, source->steps) * reach, source->view_reach[2]);
    if (levels->count > 1)
        gap = drs_max(gap, source[-1].view_reach[2]);
    level.lag = source->lag + gap;
    const int64_t source_carry = drs_max(source->carry, gap + steps * reach);

    const usage more = {.trail = drs_max(used->trail, drs_max(source->lag + source_carry, level.lag + level.carry)),
                        .margin =
                            drs_max(used->margin, (level.step - levels->items[0].step) * reach + level.view_reach[2]),
                        .carries = used->carries + source_carry - source->carry + level.carry};
    if (!fits(problem, plan, &more))
        return false;
    *used = more;
    source->carry = source_carry;
    append(levels, &level, agenda);
    return true;
}

/* From the last level back: halos are computed along with a level until that would pass the exchange interval. */
static void place_exchanges(drs_levels *levels, const drs_problem *problem, const drs_plan *plan, int64_t interval)
{
    int64_t next_reads[DRS_AXES] = {0};
    for (int j = levels->count - 1; j >= 0; j--) {
        drs_level *level = &levels->items[j];
        for (int axis = 0; axis < DRS_AXES; axis++) {
            const int64_t reach = problem->step.reach[axis],
                          needed = drs_max(next_reads[axis], level->view_reach[axis]);
            level->needed[axis] = plan->halo[axis] > 0 ? needed : 0;
            if (axis < 2 && level->needed[axis] > 0)
                level->exchanges |= j == 0 || needed + level->steps * reach > interval * reach;
        }
        for (int axis = 0; axis < DRS_AXES; axis++) {
            level->computed[axis] = axis < 2 && level->exchanges ? 0 : level->needed[axis];
            next_reads[axis] = level->computed[axis] + (int64_t)level->steps * problem->step.reach[axis];
        }
    }
}

static void assign_slots(drs_levels *levels, const drs_problem *problem, const drs_plan *plan)
{
    int copied[DRS_MAX_FIELDS];
    uint8_t *spares = levels->last_spares;
    for (int f = 0; f < problem->field_count; f++) {
        copied[f] = problem->fields[f].updated ? drs_kernel_copied_field(problem, f) : DRS_NO_FIELD;
        levels->items[0].slots[f] = (uint8_t)f;
    }
    for (int i = 0; i < plan->buffers.spare_rings; i++)
        spares[i] = (uint8_t)(DRS_MAX_FIELDS + i);

    for (drs_level *level = levels->items + 1; level < levels->items + levels->count; level++) {
        const drs_level *source = level - 1;
        bool kept[DRS_MAX_FIELDS] = {0};
        int taken = 0;
        for (int f = 0; f < problem->field_count; f++) {
            const int from = !problem->fields[f].updated ? f : level->steps == 1 ? copied[f] : DRS_NO_FIELD;
            level->slots[f] = from == DRS_NO_FIELD ? spares[taken++] : source->slots[from];
            if (from != DRS_NO_FIELD)
                kept[from] = true;
        }
        for (int f = 0, freed = 0; f < problem->field_count; f++)
            if (!kept[f])
                spares[freed++] = source->slots[f];
        level->inherits =
            level->steps == 1 && level->needed[0] <= source->needed[0] && level->needed[1] <= source->needed[1];
    }
}

/* Device and host take turns, so that copies over PCIe are spread evenly among the launches. */
static void place_carries(drs_levels *levels, const drs_buffers *buffers)
{
    int64_t on_device = 0, on_host = 0;
    for (drs_level *level = levels->items; level < levels->items + levels->count; level++) {
        const bool device_has_room = on_device + level->carry <= buffers->device_carry_planes;
        const bool host_has_room = on_host + level->carry <= buffers->host_carry_planes;
        const bool device_turn = on_device * buffers->host_carry_planes <= on_host * buffers->device_carry_planes;
        assert(device_has_room || host_has_room);
        level->carry_tier = device_has_room && (device_turn || !host_has_room) ? DRS_TIER_DEVICE : DRS_TIER_HOST;
        int64_t *used = level->carry_tier == DRS_TIER_DEVICE ? &on_device : &on_host;
        level->carry_offset = *used;
        *used += level->carry;
    }
}

static int64_t wanted_steps(const drs_plan *plan, int stretch, int64_t remaining)
{
    if (plan->tier != DRS_TIER_DEVICE)
        return drs_plan_sweep_steps(plan, remaining);
    return drs_min(remaining, drs_plan_longest_sweep(plan, stretch));
}

void drs_levels_take(drs_levels *levels, const drs_problem *problem, const drs_plan *plan, int stretch,
                     drs_agenda *agenda)
{
    const int64_t end = agenda->step + wanted_steps(plan, stretch, agenda->last_step - agenda->step);
    const drs_level first = level_at(agenda->step, 0, agenda);
    usage used = {first.carry, first.view_reach[2], first.carry};
    levels->count = 0;
    append(levels, &first, agenda);
    while (agenda->step < end) {
        const int64_t stop =
            agenda->observations == agenda->observations_end ? end : drs_min(end, agenda->observations->step);
        assert(stop > agenda->step);
        if (!add_launch(levels, problem, plan, (int)drs_min(stop - agenda->step, plan->kernel.depth), &used, agenda))
            break;
    }
    assert(levels->count > 1 || agenda->step == end);
    levels->trail = used.trail;
    place_exchanges(levels, problem, plan, plan->exchange_steps * stretch);
    assign_slots(levels, problem, plan);
    if (plan->parks_carries)
        place_carries(levels, &plan->buffers);
}

void drs_levels_release(drs_levels *levels)
{
    free(levels->items);
    *levels = (drs_levels){0};
}
