/* Writes what depends on the problem: constants, tables and the arithmetic of a cell. The loops are in templates/.
 * None of the user's text goes into the source. */
#ifndef DRS_KERNEL_EMIT_H
#define DRS_KERNEL_EMIT_H

#include "kernel/design.h"
#include "kernel/kernels.h"

#include <stdio.h>

/* generated.h */
void drs_emit_program(FILE *out, const drs_design *design, const drs_device_traits *device, const drs_layout *layout);
/* generated_patches.cuh, and the part of generated.h that it needs */
void drs_emit_patch_pipeline(FILE *out, const drs_design *design);
void drs_emit_patch_constants(FILE *out, const drs_design *design);
/* The part of generated.h that templates/tile.h needs. */
void drs_emit_tile_tables(FILE *out, const drs_design *design);

void drs_emit_array_table(FILE *out, const char *name, const drs_pipeline *pipeline);
void drs_emit_cells(FILE *out, const drs_box *cells);
const char *drs_element_type_name(drs_element element);

/* Says how a formula's taps, and nodes that were evaluated earlier, are reached. */
typedef struct {
    void (*write_tap)(FILE *out, const drs_node *tap, const void *context);
    void (*write_earlier)(FILE *out, int node, const void *context);
    const void *context;
    const bool *marked; /* the nodes to evaluate here; NULL for all */
    int indent;
} drs_emit_scope;

/* Declares a constant vN for each node N. They use `cell`, a drs_cell. */
void drs_emit_formula(FILE *out, const drs_problem *problem, const drs_subgraph *formula, const drs_emit_scope *scope);

#endif
