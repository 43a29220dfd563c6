/* Finds the cells at which an instability would show first, from a sample of the fields' planes. */
#ifndef DRS_RUN_CHECK_SUSPECTS_H
#define DRS_RUN_CHECK_SUSPECTS_H

#include "run/state.h"

enum {
    DRS_SUSPECTS = 2
};

/* Collective. Gives every rank the cell of the greatest magnitude in any forward field, and that of the deepest
 * sawtooth for the size of its field. The sample grows with `steps`, so as to cost a small share of them. */
drs_status drs_suspects_find(drs_run *run, int64_t steps, int64_t cells[DRS_SUSPECTS][DRS_AXES], drs_error *err);

#endif
