/* The part of a graph that one value needs, in the order of evaluation. */
#ifndef DRS_KERNEL_FORMULA_H
#define DRS_KERNEL_FORMULA_H

#include "base/memory.h"
#include "stencil/graph.h"

/* The nodes' arguments are renumbered to count within the formula, and the value is the last node. */
typedef struct {
    drs_node *nodes;
    int count;
} drs_formula;

drs_formula drs_formula_extract(const drs_graph *graph, int root, drs_arena *arena);

/* About how many instructions of the run's precision one evaluation takes. */
double drs_formula_cost(const drs_formula *formula);

#endif
