/* Steps a window of a run's fields on, with its time and monitors standing still, and measures how each field moves. */
#ifndef DRS_RUN_CHECK_REPLAY_H
#define DRS_RUN_CHECK_REPLAY_H

#include "run/check/window.h"

/* The fields of a window at a step. */
typedef struct {
    drs_box box;
    double **values; /* by field; NULL for one that the run does not hold */
    int64_t step;
    double time, dt;
    int64_t stride; /* the run's steps that a replay takes for one */
    double work;    /* of those */
} drs_scene;

/* Of a field in one step. */
typedef struct {
    double change; /* the norm of the difference; infinite if it is not finite */
    double size;   /* the norm of the values before */
    /* How the difference correlates with that of the step before, and at worst with itself a cell away. */
    double in_time, in_space;
    double turned; /* the share of the new magnitudes that lies in cells that have changed sign */
} drs_motion;

typedef struct {
    drs_problem *problem;
    const drs_scene *scene;
    drs_window window;
    double **values, **differences; /* by field; the latter have the norm 1 or 0 */
    double *spare;
    int64_t steps;    /* taken so far */
    const bool *held; /* by field, if set: it goes back to the scene's values after each step */
} drs_replay;

/* `problem` is from drs_problem_reload. Close it even if this fails. */
bool drs_replay_open(drs_replay *replay, drs_problem *problem, const drs_scene *scene);
void drs_replay_close(drs_replay *replay);

/* `motions` goes by field. */
void drs_replay_step(drs_replay *replay, drs_motion *motions);

/* Takes a step, and goes back by so much of it that a quarter is left of whatever flips its sign in each. */
void drs_replay_damp(drs_replay *replay);

#endif
