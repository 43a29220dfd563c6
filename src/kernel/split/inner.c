#include "kernel/split/inner.h"

enum {
    THICKEST_LINING = 4, /* the axis over a region that counts as lining its face */
    FURTHEST_LEAD = 5    /* planes by which a load is announced or prefetched */
};

static bool lines_face(const drs_range *range, int side, int64_t size)
{
    return (side ? range->high >= size : range->low <= 0) && THICKEST_LINING * (range->high - range->low) <= size;
}

static void leave_out_field(const drs_grid *grid, const drs_field *field, int axis, drs_range *clear)
{
    const drs_box free = drs_cells_not_fixed(grid, field);
    clear->low = drs_max(clear->low, free.low[axis]);
    clear->high = drs_min(clear->high, free.high[axis]);
    const drs_ranges *kept = &field->kept[axis];
    for (const drs_range *range = kept->items; range < kept->items + kept->count; range++) {
        clear->low = lines_face(range, 0, grid->size[axis]) ? drs_max(clear->low, range->high) : clear->low;
        clear->high = lines_face(range, 1, grid->size[axis]) ? drs_min(clear->high, range->low) : clear->high;
    }
}

static drs_range inner_range(const drs_station *stations, int count, int axis)
{
    const drs_uncut *uncut = stations->body.cut->uncut;
    const drs_grid *grid = &uncut->problem->grid;
    drs_range clear = {0, grid->size[axis]};
    int64_t below = 0, above = 0;
    for (const drs_station *station = stations; station < stations + count; station++) {
        for (const drs_access *access = station->accesses; access < station->accesses + station->access_count;
             access++) {
            const int field = uncut->program->arrays[access->array].field;
            if (field != DRS_NO_FIELD)
                leave_out_field(grid, &uncut->problem->fields[field], axis, &clear);
        }
        const drs_body *body = &station->body;
        for (const drs_load *load = body->loads; load < body->loads + body->load_count; load++) {
            below = drs_max(below, -(axis == 1 ? load->dy : load->dz_low));
            above = drs_max(above, axis == 1 ? load->dy : load->dz_high);
        }
    }
    return (drs_range){clear.low + below, clear.high - above};
}

/* Not along x: too many warps and tiles would have a cell near those faces. */
drs_inner drs_inner_of(const drs_station *stations, int count)
{
    const drs_grid *grid = &stations->body.cut->uncut->problem->grid;
    drs_inner inner = {.cells = {{-DRS_FAR, -DRS_FAR, -DRS_FAR}, {DRS_FAR, DRS_FAR, DRS_FAR}}};
    for (int axis = 1; axis < DRS_AXES; axis++) {
        const drs_range range = inner_range(stations, count, axis);
        if (grid->periodic[axis] || range.high - range.low == grid->size[axis])
            continue;
        inner.axes |= 1 << axis;
        inner.cells.low[axis] = range.low;
        inner.cells.high[axis] = range.high - (axis == 2 ? FURTHEST_LEAD : 0);
        if (inner.cells.high[axis] <= range.low)
            return (drs_inner){0};
    }
    return inner;
}

int drs_absent_axes(const drs_inner *inner, const drs_problem *problem, const drs_access *access)
{
    int axes = 0;
    for (int axis = 0; axis < DRS_AXES && access->field != DRS_NO_FIELD; axis++) {
        const drs_ranges *kept = &problem->fields[access->field].kept[axis];
        const int64_t size = problem->grid.size[axis];
        bool is_absent = kept->count > 0;
        for (const drs_range *range = kept->items; range < kept->items + kept->count; range++)
            is_absent &= lines_face(range, 0, size) || lines_face(range, 1, size);
        axes |= is_absent << axis;
    }
    return axes & inner->axes;
}
