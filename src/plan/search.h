/* Compares decompositions and shapes of sweep by the model. */
#ifndef DRS_PLAN_SEARCH_H
#define DRS_PLAN_SEARCH_H

#include "plan/demands.h"

typedef void drs_sketch_visitor(const drs_sketch *sketch, void *context);

/* Calls `visit` with the sketch cut in each way that the machine and the problem's `ranks` allow. */
void drs_sketch_each_decomposition(const drs_sketch *sketch, drs_sketch_visitor *visit, void *context);

/* Completes a sketch that has its machine, kernel, tier and steps with the best that fits. Returns whether any does. */
bool drs_sketch_search(drs_sketch *sketch);

#endif
