/* Writes what depends on the problem: constants, tables and the arithmetic of a cell. The loops are in templates/.
 * None of the user's text goes into the source. */
#ifndef DRS_KERNEL_CODE_EMIT_H
#define DRS_KERNEL_CODE_EMIT_H

#include "kernel/code/code.h"

#include <stdio.h>

/* The macros that templates/arithmetic.h expects, for a launch of that many steps and rings. */
void drs_emit_grid(FILE *out, const drs_problem *problem, int steps, int rings);

/* What templates/faces.h expects. There a field goes by its place in this list, which may hold DRS_NO_FIELD. */
void drs_emit_faces(FILE *out, const drs_problem *problem, const int *fields, int count);

/* Whether that node is the constant +0. */
bool drs_is_zero(const drs_graph *graph, int node);

void drs_emit_cells(FILE *out, const drs_box *cells);
const char *drs_element_type_name(drs_element element);

/* Says how a formula's taps, and nodes that were evaluated earlier, are reached. */
typedef struct {
    void (*write_tap)(FILE *out, const drs_node *tap, const void *context);
    void (*write_earlier)(FILE *out, int node, const void *context); /* NULL if they too are vN */
    const void *context;
    const bool *marked; /* the nodes to evaluate here; NULL for all */
    int indent;
    const drs_range *row; /* NULL, or bounds on the cell's x */
} drs_emit_scope;

/* Declares a constant vN for each node N. They use `cell`, a drs_cell, and in a source's value the drs_point `point`.
 */
void drs_emit_formula(FILE *out, const drs_problem *problem, const drs_subgraph *formula, const drs_emit_scope *scope);

#endif
