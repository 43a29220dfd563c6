#include "plan/decompose/columns.h"

#include "plan/decompose/seats.h"

static bool wraps(const drs_grid *grid, const drs_plan *plan, int axis)
{
    return drs_plan_cuts(plan, axis) == 1 && drs_kernel_can_wrap(grid, &plan->kernel, axis);
}

int drs_plan_sides(const drs_grid *grid, const drs_plan *plan, int axis)
{
    if (wraps(grid, plan, axis))
        return 0;
    return grid->periodic[axis] ? 2 : (int)drs_min(2, drs_min(drs_plan_cuts(plan, axis), grid->size[axis]) - 1);
}

/* The width, a multiple of `unit`, that all columns but the last can have without making the widest wider than it must
 * be. It is 0 if that would leave the last under half as much. */
static int64_t common_width(int64_t size, int64_t cuts, int64_t unit)
{
    const int64_t width = drs_round_up(drs_divide_up(size, cuts), unit);
    if (size - (cuts - 1) * (width - unit) < width)
        return width - unit;
    return 2 * (size - (cuts - 1) * width) >= width ? width : 0;
}

int64_t drs_plan_cut(const drs_grid *grid, const drs_plan *plan, int axis, int64_t index)
{
    const int64_t cuts = drs_plan_cuts(plan, axis), size = grid->size[axis], within = drs_wrap(index, cuts);
    /* Aligned rows are worth an imbalance of a few cells, where columns are wide. */
    const int64_t unit = axis == 0 && size / cuts >= (int64_t)8 * DRS_ROW_ALIGNMENT ? DRS_ROW_ALIGNMENT : 1;
    /* Columns of one width match the chunks of a file. */
    const int64_t width = axis < 2 ? common_width(size, cuts, unit) : 0;
    const int64_t cut = width ? within * width : drs_round_down(within * size / cuts + unit / 2, unit);
    return (index - within) / cuts * size + cut;
}

drs_box drs_grid_widen(const drs_grid *grid, const drs_box *box, const int64_t cells[DRS_AXES])
{
    drs_box wide;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        wide.low[axis] = box->low[axis] - cells[axis];
        wide.high[axis] = box->high[axis] + cells[axis];
        if (!grid->periodic[axis]) {
            wide.low[axis] = drs_max(wide.low[axis], 0);
            wide.high[axis] = drs_min(wide.high[axis], grid->size[axis]);
        }
    }
    return wide;
}

drs_site drs_plan_site(const drs_problem *problem, const drs_plan *plan, const int index[DRS_AXES])
{
    drs_site site = {0};
    int64_t initial_reach[DRS_AXES];
    int place[DRS_AXES];
    for (int axis = DRS_AXES - 1; axis >= 0; axis--) {
        site.index[axis] = index[axis];
        place[axis] = index[axis] / plan->devices[axis];
        site.device = site.device * plan->devices[axis] + index[axis] % plan->devices[axis];
        site.owned.low[axis] = drs_plan_cut(&problem->grid, plan, axis, index[axis]);
        site.owned.high[axis] = drs_plan_cut(&problem->grid, plan, axis, index[axis] + 1);
        initial_reach[axis] = problem->initial.reach[axis];
    }
    site.seat = drs_plan_seat_at(plan, place);
    site.held = drs_grid_widen(&problem->grid, &site.owned, plan->halo);
    site.stored = drs_grid_widen(&problem->grid, &site.held, initial_reach);
    site.stored.low[0] = drs_round_down(site.stored.low[0], DRS_ROW_ALIGNMENT);
    return site;
}

drs_site drs_plan_site_of(const drs_problem *problem, const drs_plan *plan, int seat, int device)
{
    int index[DRS_AXES];
    drs_plan_place_of(plan, seat, index);
    for (int axis = 0; axis < DRS_AXES; axis++) {
        index[axis] = index[axis] * plan->devices[axis] + device % plan->devices[axis];
        device /= plan->devices[axis];
    }
    return drs_plan_site(problem, plan, index);
}

drs_extents drs_plan_extents(const drs_grid *grid, const drs_plan *plan)
{
    drs_extents extents = {0};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        extents.least[axis] = grid->size[axis];
        for (int i = 0; i < drs_plan_cuts(plan, axis); i++) {
            const int64_t cells = drs_plan_cut(grid, plan, axis, i + 1) - drs_plan_cut(grid, plan, axis, i);
            extents.most[axis] = drs_max(extents.most[axis], cells);
            if (cells > 0)
                extents.least[axis] = drs_min(extents.least[axis], cells);
        }
    }
    return extents;
}

static int64_t widest_stored(const drs_problem *problem, const drs_plan *plan, int axis)
{
    int64_t widest = 0;
    for (int index[DRS_AXES] = {0}; index[axis] < drs_plan_cuts(plan, axis); index[axis]++) {
        const drs_site site = drs_plan_site(problem, plan, index);
        widest = drs_max(widest, drs_box_extent(&site.stored, axis));
    }
    return widest;
}

/* Rows or planes a large power of two apart compete for one set of a CPU's caches: a fifth of an order-8 wave's speed.
 * Long rows that begin within a line cost it a tenth. */
static int64_t spread_out(const drs_plan *plan, int64_t cells)
{
    enum {
        CROWDED_CELLS = 256,
        LINE_CELLS = 16
    };
    if (plan->machine.device.is_gpu || plan->tier != DRS_TIER_DEVICE || cells < CROWDED_CELLS)
        return cells;
    cells = drs_round_up(cells, LINE_CELLS);
    return cells % CROWDED_CELLS == 0 ? cells + LINE_CELLS : cells;
}

drs_layout drs_plan_layout(const drs_problem *problem, const drs_plan *plan)
{
    const int64_t pitch = spread_out(plan, drs_round_up(widest_stored(problem, plan, 0), DRS_ROW_ALIGNMENT));
    return (drs_layout){.pitch = pitch,
                        .plane_cells = spread_out(plan, pitch * widest_stored(problem, plan, 1)),
                        .wraps = {wraps(&problem->grid, plan, 0), wraps(&problem->grid, plan, 1)}};
}

int64_t drs_plan_halo_cells(const drs_grid *grid, const drs_plan *plan, const drs_extents *extents,
                            const int64_t width[2])
{
    int64_t span[2];
    for (int axis = 0; axis < 2; axis++) {
        /* A halo wider than a column takes all of its cells to several neighbours. */
        const int64_t least = extents->least[axis], most = extents->most[axis];
        const int64_t each_side = width[axis] <= least ? width[axis] : most * drs_divide_up(width[axis], least);
        span[axis] = most + drs_plan_sides(grid, plan, axis) * each_side;
    }
    return span[0] * span[1] - extents->most[0] * extents->most[1];
}
