/* The boundary rules of stencil/program.h, applied to a whole array. */
#ifndef DRS_REFERENCE_FACES_H
#define DRS_REFERENCE_FACES_H

#include "reference/evaluator.h"

/* Fills the cells of `array` that lie outside the grid from those inside. Cells that no rule defines become NaN, so
 * that using one shows. */
void drs_faces_fill(drs_evaluator *evaluator, const drs_grid *grid, const drs_field *field, int64_t step,
                    const drs_block *array);

#endif
