/* Steps noise on a window of the grid, to see whether it grows. */
#ifndef DRS_RUN_CHECK_TRIAL_H
#define DRS_RUN_CHECK_TRIAL_H

#include "io/input.h"

typedef struct {
    const drs_problem *problem; /* from drs_problem_reload */
    drs_input *const *inputs;   /* by field */
    const int64_t *middle;      /* of the window, unless a face is nearer */
    int64_t step;               /* near which it takes place */
    int64_t most_steps;         /* it also ends by this step */
} drs_trial;

typedef struct {
    double proven;  /* the logarithm of the factor per step, or 0 */
    double visible; /* the least that would have been seen */
} drs_trial_growth;

/* Takes a few tenths of a second at most. Sees nothing if that is too little, or if an input cannot be read. */
drs_trial_growth drs_trial_run(const drs_trial *trial);

#endif
