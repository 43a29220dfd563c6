/* Evaluates the nodes of a problem's graph as stencil/graph.h defines them, one node at a time for a run of cells. */
#ifndef DRS_REFERENCE_EVALUATOR_H
#define DRS_REFERENCE_EVALUATOR_H

#include "model/problem.h"
#include "reference/block.h"

typedef struct drs_evaluator drs_evaluator;

drs_evaluator *drs_evaluator_create(const drs_problem *problem);
void drs_evaluator_destroy(drs_evaluator *evaluator);

/* Chooses the real node to evaluate from now on, the arrays that its taps read, and the step. */
void drs_evaluator_select(drs_evaluator *evaluator, int node, const drs_block *arrays, int64_t step);

/* Random numbers are then those of that many steps later. */
void drs_evaluator_shift_draws(drs_evaluator *evaluator, int64_t steps);

/* It keeps the uniforms of the last step that was selected, which a new row of the monitors outdates. */
void drs_evaluator_forget_step(drs_evaluator *evaluator);
/* Takes those of a step that may lie before the latest row. */
void drs_evaluator_recall_step(drs_evaluator *evaluator, int64_t step);

/* The reals that DRS_OP_TRACE reads from now on. */
void drs_evaluator_set_trace(drs_evaluator *evaluator, const void *samples);

/* Evaluates it at `count` cells along axis 0. */
void drs_evaluator_row(drs_evaluator *evaluator, const int64_t first[DRS_AXES], int64_t count, double *values);
/* Or at one cell, where the taps' values are given by node. */
double drs_evaluator_cell(drs_evaluator *evaluator, const int64_t cell[DRS_AXES], const double *taps);

#endif
