/* Moves a rank's own cells of a field, coefficient or helper to the caller's memory. */
#ifndef DRS_RUN_ACCESS_CELLS_H
#define DRS_RUN_ACCESS_CELLS_H

#include "run/state.h"

/* An updated field, or one of problem->shown. The other is -1. */
typedef struct {
    int64_t field, shown;
} drs_quantity;

drs_status drs_quantity_find(const drs_problem *problem, const char *name, drs_quantity *out, drs_error *err);

/* The cells that this rank holds, once the run is planned. */
drs_box drs_cells_owned(const drs_run *run);

/* Collective. Fills in those cells of this rank's packed box that it owns, as reals. If it has others, all of
 * `values` must be zeros, and those stay. `around` is the same on all ranks, is not empty, and holds all their boxes.
 */
drs_status drs_cells_fetch(drs_run *run, drs_quantity quantity, const drs_box *around, const drs_box *box, void *values,
                           drs_error *err);

#endif
