#include "kernel/layout.h"

#include <string.h>

static int64_t kept_below(const drs_ranges *kept, int64_t index)
{
    int64_t count = 0;
    for (const drs_range *range = kept->items; range < kept->items + kept->count; range++)
        count += drs_max(drs_min(index, range->high) - range->low, 0);
    return count;
}

bool drs_keeps_the_same(const drs_field *one, const drs_field *other)
{
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_ranges *a = &one->kept[axis], *b = &other->kept[axis];
        if (a->count != b->count || (a->count && memcmp(a->items, b->items, (size_t)a->count * sizeof *a->items) != 0))
            return false;
    }
    return true;
}

bool drs_is_aligned(const drs_grid *grid, const drs_field *field)
{
    const drs_ranges *kept = &field->kept[0];
    for (const drs_range *range = kept->items; range < kept->items + kept->count; range++)
        if (range->low % DRS_ROW_ALIGNMENT != 0 ||
            (range->high % DRS_ROW_ALIGNMENT != 0 && range->high < grid->size[0]))
            return false;
    return true;
}

int64_t drs_kept_index(const drs_grid *grid, const drs_field *field, int axis, int64_t index)
{
    const drs_ranges *kept = &field->kept[axis];
    if (kept->count == 0)
        return index;
    if (!grid->periodic[axis])
        return kept_below(kept, index);
    const int64_t size = grid->size[axis];
    return drs_round_down(index, size) / size * kept_below(kept, size) + kept_below(kept, drs_wrap(index, size));
}

drs_box drs_kept_box(const drs_grid *grid, const drs_field *field, const drs_box *cells)
{
    drs_box box;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        box.low[axis] = drs_kept_index(grid, field, axis, cells->low[axis]);
        box.high[axis] = drs_kept_index(grid, field, axis, cells->high[axis]);
    }
    return box;
}

int64_t drs_kept_most(const drs_grid *grid, const drs_field *field, int axis, int64_t extent)
{
    if (field->kept[axis].count == 0)
        return extent;
    const int64_t size = grid->size[axis], all = kept_below(&field->kept[axis], size);
    return grid->periodic[axis] ? extent / size * all + drs_min(extent % size, all) : drs_min(extent, all);
}

double drs_kept_share(const drs_grid *grid, const drs_field *field)
{
    double share = 1;
    for (int axis = 0; axis < DRS_AXES; axis++)
        share *= (double)drs_kept_index(grid, field, axis, grid->size[axis]) / (double)grid->size[axis];
    return share;
}

drs_layout drs_field_layout(const drs_grid *grid, const drs_field *field, const drs_layout *whole)
{
    if (whole->pitch == 0 || (field->kept[0].count == 0 && field->kept[1].count == 0))
        return *whole;
    drs_layout layout = *whole;
    layout.pitch =
        drs_round_up(drs_kept_most(grid, field, 0, whole->pitch), drs_is_aligned(grid, field) ? DRS_ROW_ALIGNMENT : 1);
    const int64_t rows = drs_kept_most(grid, field, 1, whole->plane_cells / whole->pitch);
    layout.plane_cells =
        drs_round_up(drs_round_up(layout.pitch * rows, DRS_ROW_ALIGNMENT), drs_max(whole->page_cells, 1));
    return layout;
}
