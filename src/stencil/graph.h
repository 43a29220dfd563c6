/* The expression graph. It fixes one order of operations: every backend evaluates each node as written here, rounding
 * each result to the node's precision, with no contraction and no flushing of denormals. That is the run's precision,
 * or double for a wide node. Only a run in single precision has wide nodes, and none of them depends on a tap.
 *
 * Equal nodes are shared, and a node's arguments have lower numbers than the node. */
#ifndef DRS_STENCIL_GRAPH_H
#define DRS_STENCIL_GRAPH_H

#include "base/box.h"
#include "base/element.h"

typedef enum {
    /* Leaves. `offset` is added to the cell at which the node is evaluated. */
    DRS_OP_CONSTANT, /* `real`, already rounded, or `whole` */
    DRS_OP_TAP,      /* array `slot` of the program, converted to a real */
    DRS_OP_INDEX,    /* whole: the index along axis `slot`, wrapped if that axis is periodic */
    DRS_OP_POSITION, /* origin + index * spacing along axis `slot`: a product and a sum in double, then rounded */
    DRS_OP_STEP,     /* whole */
    DRS_OP_UNIFORM,  /* entry `slot` of the values that depend on the step alone and are computed on the host */
    DRS_OP_PROFILE,  /* profile `slot` at the cell's indices, as in DRS_OP_INDEX */

    /* Philox4x32-10. With (i, j, k) the indices along axes 0 to 2 as in DRS_OP_INDEX, s the step and e the whole
     * argument, the counter is (i, j, k, s) and the key is (e, (e >> 32) + (s >> 32) + slot * 2^31), all modulo 2^32.
     * `slot` is a drs_draw, and the last of those adds 1 to s. With output words w0 and w1, the result is (w0 >> 8) /
     * 2^24 in single precision and ((w0 * 2^32 + w1) >> 11) / 2^53 in double. */
    DRS_OP_RANDOM,
    /* Table `slot` at floor(argument + 0.5), computed in the node's precision and clamped. NaN picks entry 0. */
    DRS_OP_TABLE,
    DRS_OP_TO_REAL,  /* of a whole number, to nearest */
    DRS_OP_TO_WHOLE, /* floor of a real; 0 for NaN and for magnitudes of 2^62 or more */
    DRS_OP_NARROW,   /* a wide real, rounded. The real arguments of any other real node have its precision */

    /* Arguments and result are all real or all whole. Whole numbers wrap modulo 2^64. */
    DRS_OP_NEGATE,
    DRS_OP_ADD,
    DRS_OP_SUBTRACT,
    DRS_OP_MULTIPLY,
    /* Real: r = fmod(a, b), plus b if r is nonzero and its sign differs from b's.
     * Whole: likewise, and 0 when b is 0 or -1. */
    DRS_OP_MODULO,
    DRS_OP_ABS,
    DRS_OP_MIN, /* a < b || a != a ? a : b, so NaN spreads and the second of two zeros wins */
    DRS_OP_MAX, /* a > b || a != a ? a : b */

    /* Real. */
    DRS_OP_DIVIDE,
    DRS_OP_FMA, /* a * b + c, rounded once */
    DRS_OP_SQRT,
    DRS_OP_FLOOR,
    DRS_OP_ROUND, /* to the nearest whole number, and halves to the even one */
    DRS_OP_EXP,   /* from here to DRS_OP_POW: SLEEF, or on a GPU CUDA's library, in the node's precision */
    DRS_OP_LOG,
    DRS_OP_SIN,
    DRS_OP_COS,
    DRS_OP_TAN,
    DRS_OP_ATAN,
    DRS_OP_TANH,
    DRS_OP_ERF,
    DRS_OP_SINH,
    DRS_OP_COSH,
    DRS_OP_ASIN,
    DRS_OP_ACOS,
    DRS_OP_ERFC,
    DRS_OP_LOG10,
    DRS_OP_ATAN2,
    DRS_OP_POW,

    /* Whole results, 1 or 0. A comparison has two reals of one precision, or two wholes. */
    DRS_OP_LESS,
    DRS_OP_LESS_EQUAL,
    DRS_OP_EQUAL,
    DRS_OP_NOT_EQUAL,
    DRS_OP_AND, /* of two wholes, each true when nonzero */
    DRS_OP_OR,

    DRS_OP_SELECT, /* a ? b : c, where a is whole, and b and c have the type of the result */

    /* Only in the value of source `slot`: the sample with the argument's number, of the deposit's own trace. */
    DRS_OP_TRACE,
    DRS_OP_COUNT
} drs_op;

typedef enum {
    DRS_DRAW_OF_STEP,
    DRS_DRAW_OF_INITIAL,
    DRS_DRAW_OF_NEXT_STEP /* as the face of a new value takes it */
} drs_draw;

enum {
    DRS_NO_NODE = -1,
    DRS_NODE_ARGUMENTS = 3
};

typedef struct {
    drs_op op;
    bool is_whole;                     /* a 64-bit integer, else a real */
    bool is_wide;                      /* a double in a run in single precision */
    int arguments[DRS_NODE_ARGUMENTS]; /* DRS_NO_NODE where unused */
    int slot;
    int offset[DRS_AXES];
    double real;
    int64_t whole;
    int argument; /* 1 + where a constant's value or a table's entries are in stencil/arguments.h, or 0 */
} drs_node;

typedef struct {
    drs_node *nodes;
    int count;
} drs_graph;

typedef struct {
    const double *entries; /* not rounded */
    int count;
} drs_table;

/* Values that vary along one axis or two. Past `cells` they repeat the nearest. */
typedef struct {
    void *values; /* floats if it is single, else doubles */
    int holder;   /* the first slot with these values, which may lie along other axes there */
    drs_box cells;
    int64_t stride[DRS_AXES]; /* 0 along the other axes */
    bool is_single;
} drs_profile;

static inline drs_element drs_profile_element(const drs_profile *profile)
{
    return profile->is_single ? DRS_FLOAT32 : DRS_FLOAT64;
}

static inline int64_t drs_profile_bytes(const drs_profile *profile)
{
    return drs_box_cells(&profile->cells) * (int64_t)drs_element_bytes(drs_profile_element(profile));
}

static inline double drs_profile_at(const drs_profile *profile, const int64_t cell[DRS_AXES])
{
    int64_t at = 0;
    for (int axis = 0; axis < DRS_AXES; axis++)
        at += drs_max(drs_min(cell[axis], profile->cells.high[axis] - 1) - profile->cells.low[axis], 0) *
              profile->stride[axis];
    return drs_element_at(drs_profile_element(profile), profile->values, at);
}

#endif
