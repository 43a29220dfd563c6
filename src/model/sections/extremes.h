/* cell_of(m): the number of the first cell in which the monitor m, a min() or a max(), has its value of the last step.
 *
 * Further reductions find it, a digit at a time, since a real may not hold the whole number. Each reads the digits
 * before it, so the last row is taken again for each. They compare the very values that m has reduced, and so some cell
 * always matches. Digit d, from the highest on, is DRS_OP_LAST of slot (1 + d) * monitors + m. */
#ifndef DRS_MODEL_SECTIONS_EXTREMES_H
#define DRS_MODEL_SECTIONS_EXTREMES_H

#include "model/expression/expression.h"

enum {
    DRS_MOST_CELL_DIGITS = 3
};

int drs_cell_of_formula(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name);
/* The reduction that gives that digit, once the monitor has been read. */
int drs_cell_digit_formula(drs_loader *loader, int monitor, int digit);

#endif
