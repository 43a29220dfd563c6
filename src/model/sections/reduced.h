/* Outputs that are sums or means along axes. Each value of the file comes from one exact tally (base/tally.h), so it
 * does not depend on the layout, or on whether a kernel or the host has done the adding. */
#ifndef DRS_MODEL_SECTIONS_REDUCED_H
#define DRS_MODEL_SECTIONS_REDUCED_H

#include "model/problem.h"

enum {
    DRS_MAX_REDUCED_VALUES = 1 << 18 /* every rank holds their tallies, which is 153 MB */
};

/* Where the tallies of a point of the view's region begin: one for each result, and the file's points x fastest. */
static inline int64_t drs_view_first_tally(const drs_view *view, const int64_t point[DRS_AXES])
{
    int64_t place = 0;
    for (int axis = DRS_AXES - 1; axis >= 0; axis--)
        if (view->keeps[axis])
            place = place * view->region.count[axis] + point[axis];
    return place * view->program.result_count;
}

/* The first of a box's points along each axis that is not kept, and all along the others. */
static inline drs_box drs_view_kept_points(const drs_view *view, const drs_box *points)
{
    drs_box kept = *points;
    for (int axis = 0; axis < DRS_AXES; axis++)
        kept.high[axis] = view->keeps[axis] ? kept.high[axis] : kept.low[axis] + 1;
    return kept;
}

/* Adds a box of the region's points, from packed reals with one result after another. */
void drs_reduced_add(const drs_view *view, drs_element real, const drs_box *points, const void *values,
                     drs_tally *tallies);

/* Gives the file's values of one result, packed. */
void drs_reduced_values(const drs_output *output, drs_element real, int result, const drs_tally *tallies, void *values);

#endif
