/* Changes to the programs of a loaded problem that change no bit of what they compute. */
#ifndef DRS_MODEL_LOWER_REWRITE_H
#define DRS_MODEL_LOWER_REWRITE_H

#include "model/problem.h"

enum {
    DRS_NO_PROFILE = -1
};

/* The step, and every view. The list, like all that these calls return, belongs to the problem. */
drs_program **drs_problem_readers(drs_problem *problem, int *count);

/* A program of initial values without the arrays that its results do not need. False if the graph is full. */
bool drs_problem_prune(drs_problem *problem, drs_program *program);

/* As drs_profiles_add, in the run's precision. */
int drs_problem_add_profile(drs_problem *problem, const drs_box *cells, void *values);

/* Makes the step and the views read each coefficient that has a profile, by field, from there, and stops storing it.
 * Does nothing if the graph is full. Returns a copy of the problem as it was. */
drs_problem *drs_problem_use_profiles(drs_problem *problem, const int *profiles);

#endif
