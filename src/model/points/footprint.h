/* The cells and weights that a point stands for, and what the faces make of those that lie outside the grid. */
#ifndef DRS_MODEL_POINTS_FOOTPRINT_H
#define DRS_MODEL_POINTS_FOOTPRINT_H

#include "model/problem.h"

enum {
    DRS_SINC_CELLS = 8
};

/* Consecutive cells along one axis, which may pass its ends. */
typedef struct {
    int64_t first;
    int count;
    double weights[DRS_SINC_CELLS];
} drs_line_weights;

typedef struct {
    drs_line_weights axes[DRS_AXES];
} drs_footprint;

typedef struct {
    int64_t cell[DRS_AXES];
    double weight;
} drs_share;

/* `cells` is the position along the axis, in cells. */
drs_line_weights drs_line_weights_at(double cells, bool is_sinc);
int drs_line_count_at(double cells, bool is_sinc);

static inline int drs_footprint_count(const drs_footprint *footprint)
{
    return footprint->axes[0].count * footprint->axes[1].count * footprint->axes[2].count;
}

/* Axis 0 is fastest. The cell is wrapped along periodic axes. */
drs_share drs_footprint_share(const drs_footprint *footprint, const drs_grid *grid, int number);

/* How many cells inwards from the outermost lies the one that the rule reads for the cell `n` outside. */
int64_t drs_rule_depth(drs_rule rule, int64_t n);
/* The multiple of that cell which it takes. */
double drs_rule_factor(const drs_face *face, int64_t n);

/* One of a line's weights, on a cell inside the grid: what a source and its images add there, or with `is_read` the
 * multiple that a receiver takes of it. It may be 0. */
drs_axis_share drs_fold_share(const drs_grid *grid, const drs_field *field, int axis, const drs_line_weights *line,
                              int number, bool is_read);

/* Writes an outside cell as a multiple of one inside, which it returns, plus up to DRS_AXES faces' values, which it
 * appends to `terms`. */
drs_share drs_fold_receiver(const drs_grid *grid, const drs_field *field, drs_share share, drs_face_term *terms,
                            int *term_count);

#endif
