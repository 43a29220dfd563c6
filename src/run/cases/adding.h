/* Adds the last values of a batch's cases to the sums. */
#ifndef DRS_RUN_CASES_ADDING_H
#define DRS_RUN_CASES_ADDING_H

#include "run/cases/case.h"

/* The most cells of a piece of the sums, with that many groups. */
int64_t drs_adding_piece_cells(int groups);

/* Collective over all groups. Adds the cases of those from `first` to before `end`, in that order. After a failure the
 * sums are spoilt. */
drs_status drs_add_cases(drs_case *mine, int first, int end, drs_error *err);

#endif
