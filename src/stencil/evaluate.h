/* Evaluates nodes on the host, in double: for folding constants, for uniforms and for monitors. */
#ifndef DRS_STENCIL_EVALUATE_H
#define DRS_STENCIL_EVALUATE_H

#include "stencil/graph.h"
#include "stencil/time.h"

#include <math.h>

/* Operations of formulas and host graphs, which lowering keeps out of programs. */
enum {
    DRS_OP_SHIFT = DRS_OP_COUNT, /* the argument, at `offset` from the cell */
    DRS_OP_SIGNAL,               /* signal `slot` at the time given by the argument */
    DRS_OP_TIME,                 /* of the step in its first argument, with the dt in its second */
    DRS_OP_REDUCTION,            /* a leaf: reduction `slot` */
    DRS_OP_HELD,                 /* a leaf: monitor `slot` in the row that is held */
    DRS_OP_PREVIOUS,             /* the same, but NaN if that row is a guess */
    DRS_OP_LAST,                 /* a leaf: monitor `slot` at the last step, or where that has its value */
    DRS_OP_MISFIT,               /* of the receivers `slot`, up to the step in its argument */
    DRS_OP_DT                    /* from the step in its argument to the next, if dt follows the monitors */
};

typedef struct {
    const double *times, *amplitudes; /* the times increase */
    int count;
} drs_signal;

/* What nodes read, apart from their arguments. */
typedef struct {
    drs_table *tables;
    int table_count;
    drs_signal *signals;
    int signal_count;
    const drs_profile *profiles;
    double **misfits; /* by receivers and step */
    drs_time_base time_base;
    const drs_stepping *stepping; /* in its place if dt follows the monitors, else NULL */
    const double *held;           /* by monitor; NULL for zeros */
    bool held_is_guess;
    double *last_row; /* by the slot of DRS_OP_LAST; zeros until it has been taken */
} drs_lookups;

/* `real` is always set. */
typedef struct {
    double real;
    int64_t whole;
} drs_value;

drs_value drs_value_whole(int64_t whole);

/* DRS_OP_MODULO. */
static inline double drs_real_modulo(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline int64_t drs_whole_modulo(int64_t a, int64_t b)
{
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The greatest magnitude of a whole node other than an index or the step, given those of its arguments. */
double drs_whole_bound(const drs_node *node, const double in[DRS_NODE_ARGUMENTS]);

/* A constant, or an operation on its arguments. `values` is indexed by node, or NULL if all arguments are constants. */
drs_value drs_evaluate_node(const drs_graph *graph, const drs_node *node, const drs_value *values,
                            const drs_lookups *lookups);

/* The value of every node of a graph that reads no cell. Release with free(). */
drs_value *drs_evaluate_graph(const drs_graph *graph, const drs_lookups *lookups, int64_t step,
                              const double *reductions);

#endif
