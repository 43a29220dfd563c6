#include "sweep/narrow.h"

#include <stdlib.h>

static void add_views(const drs_level *level, drs_depth *needs)
{
    for (int64_t i = 0; i < level->observation_count; i++) {
        const drs_program *view = &level->observations[i].view->program;
        for (int a = 0; a < view->array_count && view->arrays[a].value == DRS_NO_NODE; a++) {
            const int *margin = view->arrays[a].margin;
            const drs_depth read = drs_depth_of((int64_t[DRS_AXES]){margin[0], margin[1], margin[2]});
            drs_depth_include(&needs[view->arrays[a].field], &read);
        }
    }
}

/* A copy meets a field's need along one axis, and with y in the corners. */
static void meet(const drs_plan *plan, int axis, drs_depth *copied, drs_depth *need)
{
    for (int side = 0; side < 2; side++) {
        if (plan->narrows_copies[axis])
            copied->cells[axis][side] = (int)drs_min(copied->cells[axis][side], need->cells[axis][side]);
        need->cells[axis][side] = 0;
    }
    if (axis == 1) {
        copied->corners &= need->corners || !drs_plan_narrows_corners(plan);
        need->corners = 0;
    }
}

/* A launch that looks for NaN does so in all that it writes, so all of that must come from cells that were sent. */
static void undo_launch(const drs_level *level, const drs_demands *demands, drs_depth *needs)
{
    const drs_depth box = drs_depth_of(level->computed);
    for (int step = 0; step < level->steps; step++) {
        for (int f = 0; f < demands->problem->field_count && level->is_checked; f++)
            if (level->flows[f].is_written)
                drs_depth_include(&needs[f], &box);
        drs_reads_step_back(&demands->reads[level->operation], needs);
    }
}

void drs_levels_narrow_copies(drs_levels *levels, const drs_demands *demands, const drs_plan *plan)
{
    const drs_problem *problem = demands->problem;
    if (!plan->narrows_copies[0] && !plan->narrows_copies[1] && !plan->narrows_copies[2])
        return;
    const int axes = drs_plan_exchanged_axes(plan);
    drs_depth *needs = drs_allocate((size_t)problem->field_count, sizeof *needs);
    for (int j = levels->count - 1; j >= 0; j--) {
        drs_level *level = &levels->items[j];
        add_views(level, needs);
        for (int f = 0; f < problem->field_count && level->exchanges; f++)
            for (int axis = 0; axis < axes && drs_level_gives(level, problem, f) && !drs_level_inherits(level, f);
                 axis++)
                meet(plan, axis, &level->exchanged[f], &needs[f]);
        undo_launch(level, demands, needs);
    }
    for (int f = 0; f < problem->field_count; f++)
        meet(plan, 2, &levels->margins[f], &needs[f]);
    free(needs);
}

static bool is_written(const drs_levels *levels, int field)
{
    for (int j = 1; j < levels->count; j++)
        if (levels->items[j].flows[field].is_written)
            return true;
    return false;
}

void drs_levels_reuse_copies(drs_levels *levels, int field_count, bool sends_ahead, drs_depth *fresh)
{
    drs_level *first = levels->items, *last = &levels->items[levels->count - 1];
    sends_ahead &= first->exchanges && last > first;
    for (int axis = 0; axis < DRS_AXES && sends_ahead; axis++)
        last->needed[axis] = drs_max(last->needed[axis], first->needed[axis]);
    last->exchanges |= sends_ahead;
    for (int f = 0; f < field_count; f++) {
        const drs_depth wanted = first->exchanged[f];
        if (drs_depth_covers(&fresh[f], &wanted))
            first->exchanged[f] = (drs_depth){0};
        else
            fresh[f] = wanted;
        if (is_written(levels, f)) {
            fresh[f] = sends_ahead ? wanted : (drs_depth){0};
            drs_depth_include(&last->exchanged[f], &fresh[f]);
        }
    }
}
