/* Outputs that are sums or means along axes. Each value of the file comes from one exact sum (base/tally.h), so it
 * does not depend on the layout, or on whether a kernel or the host has done the adding. */
#ifndef DRS_MODEL_SECTIONS_REDUCED_H
#define DRS_MODEL_SECTIONS_REDUCED_H

#include "model/problem.h"

/* Some of the values of such a file, while they are added up. */
typedef struct {
    drs_box points;  /* of the output's view: all that there are along the axes that it does not keep */
    drs_totals sums; /* one for each result, and the file's points x fastest */
} drs_reduced_piece;

/* The first of a box's points along each axis that is not kept, and all along the others. */
static inline drs_box drs_view_kept_points(const drs_view *view, const drs_box *points)
{
    drs_box kept = *points;
    for (int axis = 0; axis < DRS_AXES; axis++)
        kept.high[axis] = view->keeps[axis] ? kept.high[axis] : kept.low[axis] + 1;
    return kept;
}

/* The other way: `points`, narrowed to `kept` along the axes that are kept. */
static inline drs_box drs_view_points_at(const drs_view *view, drs_box points, const drs_box *kept)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (view->keeps[axis]) {
            points.low[axis] = kept->low[axis];
            points.high[axis] = kept->high[axis];
        }
    return points;
}

/* Those of the file. */
static inline int64_t drs_reduced_points(const drs_output *output)
{
    return drs_view_values(output->reduced) / output->view.program.result_count;
}

/* The points whose sums a rank may hold at once, which is at least 1. */
int64_t drs_reduced_most_points(const drs_problem *problem, const drs_output *output);

/* Whether it takes sweeps of its own, while the fields stay at one step: a spectrum, or sums in several pieces. */
bool drs_output_needs_halt(const drs_problem *problem, const drs_output *output);

/* Adds what the piece has of a box of the region's points, from packed reals with one result after another. */
void drs_reduced_add(const drs_reduced_piece *piece, const drs_view *view, const drs_box *points, const void *values);

/* Adds a box of the piece's points, from the tallies that drs_kernels_reduce gives. */
void drs_reduced_merge(const drs_reduced_piece *piece, const drs_view *view, const drs_box *points,
                       const drs_tally *tallies);

/* Gives the file's values of one result, packed. */
void drs_reduced_values(const drs_reduced_piece *piece, const drs_output *output, int result, void *values);

#endif
