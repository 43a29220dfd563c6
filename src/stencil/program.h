/* A program computes arrays of reals over the grid, each from taps of earlier arrays. One time step, the initial
 * values, an output and the monitors are all programs. The arrays depend on the equations alone. */
#ifndef DRS_STENCIL_PROGRAM_H
#define DRS_STENCIL_PROGRAM_H

#include "stencil/graph.h"

enum {
    DRS_NO_FIELD = -1,
    DRS_MAX_UNIFORMS = 1024
};

/* What a field holds n >= 1 cells outside a face, where u[0] is the outermost cell and v is the face's value. */
typedef enum {
    DRS_RULE_NONE,      /* periodic, or never read */
    DRS_RULE_CONSTANT,  /* v */
    DRS_RULE_DIRICHLET, /* v - u[n - 1]: v is twice the value on the face */
    DRS_RULE_NEUMANN,   /* u[n - 1] + (2n - 1) * v, a product and a sum: v is the spacing times the derivative */
    DRS_RULE_EVEN,      /* u[n] */
    DRS_RULE_ODD,       /* -u[n] */
    DRS_RULE_FIXED,     /* u[0] */
    DRS_RULE_ROBIN      /* u[n - 1] + (s + s) / (1 + s) * (v - u[n - 1]), without fusing, where s = (2n - 1) * rate */
} drs_rule;

/* Rules apply along axis 0, then 1, then 2, each to the cells that the ones before have filled. */
typedef struct {
    drs_rule rule;
    /* A real node without taps, or DRS_NO_NODE if the rule takes none. It is evaluated at the outside cell, with the
     * index along the face's axis set to that of the outermost cell; the position on the face is already folded in. */
    int value;
    int fixed_layers; /* outer layers that a step leaves as they are */
    double rate;      /* of DRS_RULE_ROBIN: half the spacing times A */
    int rate_node;    /* a constant with that value */
    /* Programs hold the rule in their own formulas (model/lower/spelt_faces.h), and drop what this face gives them. */
    bool is_spelt_out;
    bool is_of_next_step; /* its value is, since an earlier leg has written the field (plan/decompose/legs.h) */
} drs_face;

typedef struct {
    /* The field whose rules fill the outside cells. An array without one is a helper, evaluated there too. */
    int field;
    int value; /* a real node, or DRS_NO_NODE for an input, which is read from the field's storage */
    /* How far past the cells of the results this array is needed, the same both ways: the most, over its readers, of
     * the reader's margin plus the tap's |offset|. */
    int margin[DRS_AXES];
    /* How far outside the low and the high face it is read, not counting reads from fixed layers; 0 if periodic. */
    int outside[DRS_AXES][2];
} drs_array;

/* Inputs come first, at most one per field, and every array is needed by a result.
 *
 * In the time step, a computed array with a field is that field's next value. There, and only there, fixed layers keep
 * the value of the field's input (which then exists), the field's sources are added (their taps count as the array's
 * own), and the face values are evaluated at step + 1. */
typedef struct {
    drs_array *arrays;
    int array_count;
    int *results; /* arrays, each with a field unless the program is a view; may be inputs in a view */
    int result_count;
    int reach[DRS_AXES]; /* the greatest margin of any array */
} drs_program;

#endif
