#include "base/box.h"

int64_t drs_box_extent(const drs_box *box, int axis)
{
    return drs_max(box->high[axis] - box->low[axis], 0);
}

int64_t drs_box_cells(const drs_box *box)
{
    return drs_box_extent(box, 0) * drs_box_extent(box, 1) * drs_box_extent(box, 2);
}

bool drs_box_contains(const drs_box *box, const int64_t cell[DRS_AXES])
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (cell[axis] < box->low[axis] || cell[axis] >= box->high[axis])
            return false;
    return true;
}

drs_box drs_box_intersect(const drs_box *a, const drs_box *b)
{
    drs_box both;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        both.low[axis] = drs_max(a->low[axis], b->low[axis]);
        both.high[axis] = drs_max(both.low[axis], drs_min(a->high[axis], b->high[axis]));
    }
    return both;
}

drs_box drs_lattice_within(const drs_lattice *lattice, const drs_box *cells)
{
    drs_box all = {0}, covered;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        all.high[axis] = lattice->count[axis];
        covered.low[axis] = drs_divide_up(cells->low[axis] - lattice->first[axis], lattice->stride[axis]);
        covered.high[axis] = drs_divide_up(cells->high[axis] - lattice->first[axis], lattice->stride[axis]);
    }
    return drs_box_intersect(&all, &covered);
}
