/* The weight of each tap in a program that is linear in some of its inputs, with all else frozen at one cell and
 * step. */
#ifndef DRS_STENCIL_WEIGHTS_H
#define DRS_STENCIL_WEIGHTS_H

#include "stencil/evaluate.h"
#include "stencil/program.h"

/* What is frozen. Offsets are ignored, and a random number depends on `draw` and its seed alone. */
typedef struct {
    const drs_lookups *lookups;
    const double *fields; /* by field; 0 for the unknowns */
    const double *uniforms;
    int64_t step, draw;
    int64_t index[DRS_AXES];
    double position[DRS_AXES];
} drs_frozen_cell;

typedef struct {
    int *nodes; /* all that the array's value needs, ascending; none for an input */
    int node_count;
    int *taps; /* those of them that read an array that depends on the unknowns */
    int tap_count;
    double *weights; /* one per tap */
    bool depends;    /* on the unknowns */
    double value;    /* with the unknowns at 0 */
} drs_array_weights;

typedef struct {
    const drs_graph *graph;
    const drs_program *program;
    const bool *unknown_uniforms;
    drs_array_weights *arrays;
    bool is_linear;
    bool is_constant; /* no weight depends on what is frozen */

    /* Per node. */
    bool *depends;
    drs_value *values;
    double *shares;
} drs_weights;

/* `is_unknown` has an entry per field, or is NULL to freeze them all. `unknown_uniforms` has one per slot, or is NULL
 * likewise. */
void drs_weights_init(drs_weights *weights, const drs_graph *graph, const drs_program *program, const bool *is_unknown,
                      const bool *unknown_uniforms);
/* Whether an operation is linear in the nodes that `varies` marks, with a factor that depends on no unknown. */
bool drs_weights_is_linear_in(const drs_weights *weights, const drs_node *node, const bool *varies);
/* Fills each array's `weights` and `value`. Only the weights of taps in which the array is linear mean anything. */
void drs_weights_evaluate(drs_weights *weights, const drs_frozen_cell *cell);
void drs_weights_release(drs_weights *weights);

#endif
