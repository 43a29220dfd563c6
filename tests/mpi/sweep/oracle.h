/* A small problem, and all that the interpreter says can be observed of it. */
#ifndef DRS_TESTS_SWEEP_ORACLE_H
#define DRS_TESTS_SWEEP_ORACLE_H

#include "sweep/sweep.h"

enum {
    ORACLE_STEPS = 24,
    ORACLE_VIEWS = 3 /* the state, the first output's and the monitors' */
};

typedef struct {
    drs_problem *problem;
    const drs_view *views[ORACLE_VIEWS];
    float *values[ORACLE_STEPS + 1][ORACLE_VIEWS]; /* one result after another */
    float *probes[ORACLE_STEPS + 1];
} oracle;

/* `text` is a run file in single precision. Its input files need not exist: they hold small whole numbers. */
void oracle_create(oracle *truth, const char *text);
void oracle_release(oracle *truth);

drs_box oracle_points(const drs_view *view);
float oracle_value(const oracle *truth, int64_t step, int view, int result, const int64_t point[DRS_AXES]);

/* Readers for drs_sweep_load, whose context is an oracle_moment. */
typedef struct {
    const oracle *truth;
    int64_t step;
} oracle_moment;

drs_box_reader oracle_read_input, oracle_read_state;

#define FOR_EACH_CELL(cell, box)                                                                                       \
    for (int64_t cell[DRS_AXES] = {0, 0, (box)->low[2]}; (cell)[2] < (box)->high[2]; (cell)[2]++)                      \
        for ((cell)[1] = (box)->low[1]; (cell)[1] < (box)->high[1]; (cell)[1]++)                                       \
            for ((cell)[0] = (box)->low[0]; (cell)[0] < (box)->high[0]; (cell)[0]++)

#endif
