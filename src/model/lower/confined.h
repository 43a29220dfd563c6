/* The results of a view that are fields with a region. Only the boxes of that region are observed and written. */
#ifndef DRS_MODEL_LOWER_CONFINED_H
#define DRS_MODEL_LOWER_CONFINED_H

#include "model/problem.h"

enum {
    DRS_MOST_CONFINED_BOXES = 64 /* each is an array of its own in a file */
};

/* The result's field, or NULL if it is none, has no region or has one of too many boxes. */
const drs_field *drs_confined_field(const drs_problem *problem, const drs_view *view, int result);

/* Those of the lattice's points that lie in the field's region, without empty boxes. Returns their number. */
int drs_confined_boxes(const drs_grid *grid, const drs_field *field, const drs_lattice *lattice,
                       drs_box boxes[DRS_MOST_CONFINED_BOXES]);

/* As drs_view_values, without the points outside those boxes. */
int64_t drs_confined_values(const drs_problem *problem, const drs_view *view);

/* Whether its file holds the view as it is, and so only those. */
static inline bool drs_output_is_confined(const drs_output *output)
{
    return !output->is_picture && drs_output_file_view(output) == &output->view;
}

/* That its file holds. */
int64_t drs_output_values(const drs_problem *problem, const drs_output *output);

#endif
