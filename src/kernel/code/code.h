/* A program as kernels see it: the formula of each array, with all that the array's role adds to it. */
#ifndef DRS_KERNEL_CODE_H
#define DRS_KERNEL_CODE_H

#include "kernel/code/subgraph.h"
#include "model/problem.h"

/* Beyond any cell, with room to add a margin in an int: where a periodic axis ends. */
enum {
    DRS_FAR = 3 << 29,
    DRS_NO_ARRAY = -1
};

typedef enum {
    DRS_ROLE_STEP,
    DRS_ROLE_COMPOSED, /* several steps as one stencil, which knows of no faces or sources */
    DRS_ROLE_INITIAL,
    DRS_ROLE_VIEW,
    DRS_ROLE_REDUCTION /* a view whose values are tallied */
} drs_role;

typedef struct {
    int array, offset[DRS_AXES];
} drs_tap;

static inline bool drs_tap_is_shifted(const drs_tap *tap)
{
    return tap->offset[0] || tap->offset[1] || tap->offset[2];
}

typedef struct {
    int number; /* in problem->sources */
    drs_subgraph formula;
} drs_source_code;

typedef struct {
    drs_subgraph formula; /* empty for an input */
    drs_source_code *sources;
    int source_count;
    int fixed_input; /* whose values stay in the fixed layers, or DRS_NO_ARRAY */
    drs_tap *taps;   /* all that the formula, the sources and the fixed layers read */
    int tap_count;
} drs_array_code;

/* One for each array of the program, in the arena. A step's `sources` stand for the problem's. */
drs_array_code *drs_code_of(const drs_problem *problem, const drs_graph *graph, const drs_program *program,
                            const drs_source *sources, drs_role role, drs_arena *arena);

/* By field: whether its ring is expected to have the length and shift of the others that are marked, so that a kernel
 * finds the plane once for all. Release with free(). */
bool *drs_rings_in_step(const drs_problem *problem);

/* The grid, without ends along its periodic axes. */
drs_box drs_grid_cells_unwrapped(const drs_grid *grid);
/* The same without the field's fixed layers. */
drs_box drs_cells_not_fixed(const drs_grid *grid, const drs_field *field);

#endif
