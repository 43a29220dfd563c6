#include "reference/evaluator.h"

#include "base/memory.h"
#include "reference/philox.h"
#include "stencil/builder.h"
#include "stencil/evaluate.h"

#include <math.h>
#include <sleef.h>
#include <stdlib.h>
#include <string.h>

enum {
    LANES = 64
};

/* A node's values at consecutive cells. */
typedef union {
    double real[LANES];
    int64_t whole[LANES];
} lanes;

struct drs_evaluator {
    const drs_problem *problem;
    bool is_single;
    lanes *values; /* by node */
    int *order;    /* the needed nodes, each after its arguments */
    int order_count;
    const drs_block *arrays;
    int64_t step, draw_shift;
    double *uniforms;
    const void *trace;
    const double *taps; /* by node, in place of the arrays; or NULL */

    int64_t first[DRS_AXES]; /* the cells being evaluated */
    int count;
};

drs_evaluator *drs_evaluator_create(const drs_problem *problem)
{
    const size_t nodes = (size_t)problem->graph.count;
    drs_evaluator *evaluator = drs_allocate(1, sizeof *evaluator);
    evaluator->problem = problem;
    evaluator->is_single = problem->grid.real == DRS_FLOAT32;
    evaluator->values = drs_allocate(nodes, sizeof(lanes));
    evaluator->uniforms = drs_allocate((size_t)problem->uniform_count, sizeof(double));
    evaluator->step = -1;
    return evaluator;
}

void drs_evaluator_destroy(drs_evaluator *evaluator)
{
    if (!evaluator)
        return;
    free(evaluator->values);
    free(evaluator->order);
    free(evaluator->uniforms);
    free(evaluator);
}

void drs_evaluator_shift_draws(drs_evaluator *evaluator, int64_t steps)
{
    evaluator->draw_shift = steps;
}

void drs_evaluator_forget_step(drs_evaluator *evaluator)
{
    evaluator->step = -1;
}

void drs_evaluator_recall_step(drs_evaluator *evaluator, int64_t step)
{
    drs_problem_past_uniforms(evaluator->problem, step, evaluator->uniforms);
    evaluator->step = step;
}

void drs_evaluator_select(drs_evaluator *evaluator, int node, const drs_block *arrays, int64_t step)
{
    if (step != evaluator->step)
        drs_problem_uniforms(evaluator->problem, step, evaluator->uniforms);
    evaluator->step = step;
    evaluator->arrays = arrays;
    free(evaluator->order);
    evaluator->order = NULL; /* in case memory runs out */
    evaluator->order = drs_graph_collect(&evaluator->problem->graph, node, &evaluator->order_count);
}

void drs_evaluator_set_trace(drs_evaluator *evaluator, const void *samples)
{
    evaluator->trace = samples;
}

static int64_t index_along(const drs_evaluator *evaluator, const drs_node *node, int axis, int lane)
{
    const drs_grid *grid = &evaluator->problem->grid;
    const int64_t index = evaluator->first[axis] + node->offset[axis] + (axis == 0 ? lane : 0);
    return grid->periodic[axis] ? drs_wrap(index, grid->size[axis]) : index;
}

static double position(const drs_evaluator *evaluator, const drs_node *node, int lane)
{
    const drs_grid *grid = &evaluator->problem->grid;
    const int axis = node->slot;
    return grid->origin[axis] + (double)index_along(evaluator, node, axis, lane) * grid->spacing[axis];
}

static double draw(const drs_evaluator *evaluator, const drs_node *node, int lane, uint64_t seed)
{
    const uint64_t step = (uint64_t)(evaluator->step + evaluator->draw_shift) + (node->slot == DRS_DRAW_OF_NEXT_STEP);
    uint32_t words[4] = {[3] = (uint32_t)step};
    for (int axis = 0; axis < DRS_AXES; axis++)
        words[axis] = (uint32_t)index_along(evaluator, node, axis, lane);
    drs_philox(words, (uint32_t)seed, (uint32_t)((seed >> 32) + (step >> 32) + ((uint64_t)node->slot << 31)));
    if (evaluator->is_single)
        return (words[0] >> 8) * 0x1p-24;
    return (double)(((uint64_t)words[0] << 32 | words[1]) >> 11) * 0x1p-53;
}

static double look_up(const drs_table *table, double label, bool is_single)
{
    const double entry = floor(drs_rounded(is_single, label + 0.5));
    return drs_rounded(is_single, table->entries[entry > 0 ? (int)fmin(entry, table->count - 1) : 0]);
}

static double read_profile(const drs_evaluator *evaluator, const drs_node *node, int lane)
{
    int64_t cell[DRS_AXES];
    for (int axis = 0; axis < DRS_AXES; axis++)
        cell[axis] = index_along(evaluator, node, axis, lane);
    return drs_profile_at(&evaluator->problem->profiles[node->slot], cell);
}

static void copy_tap(const drs_evaluator *evaluator, const drs_node *node, double *out)
{
    if (evaluator->taps) {
        *out = evaluator->taps[node - evaluator->problem->graph.nodes];
        return;
    }
    const drs_block *array = &evaluator->arrays[node->slot];
    const int64_t *first = evaluator->first;
    const int64_t x = first[0] + node->offset[0];
    assert(x + evaluator->count <= array->box.high[0]);
    memcpy(out, drs_block_at(array, x, first[1] + node->offset[1], first[2] + node->offset[2]),
           (size_t)evaluator->count * sizeof *out);
}

static const lanes *argument(const drs_evaluator *evaluator, const drs_node *node, int which)
{
    return &evaluator->values[drs_max(node->arguments[which], 0)]; /* an unused one is never read */
}

/* A case that sets every lane `n` of `out`. */
#define LANES_OF(op, value)                                                                                            \
    case op:                                                                                                           \
        for (int n = 0; n < count; n++)                                                                                \
            out[n] = (value);                                                                                          \
        break

/* SLEEF's forms that round alike on every processor, which CPU kernels call too. */
#define SLEEF(name, type, accuracy) Sleef_cinz_##name##type##1_##accuracy##purec
#define LIBRARY_CALL(op, name, accuracy)                                                                               \
    LANES_OF(op, is_single ? SLEEF(name, f, accuracy)((float)a[n]) : SLEEF(name, d, accuracy)(a[n]))
#define LIBRARY_CALL_OF_TWO(op, name)                                                                                  \
    LANES_OF(op, is_single ? SLEEF(name, f, u10)((float)a[n], (float)b[n]) : SLEEF(name, d, u10)(a[n], b[n]))

#define HYPERBOLIC_CALL(op, name) LANES_OF(op, hyperbolic(is_single, SLEEF(name, f, u10), SLEEF(name, d, u10), a[n]))

/* SLEEF's overflow where exp does, which is too soon. That far out, |f(a)| = 2 f(a / 2)^2. */
static double hyperbolic(bool is_single, float of_float(float), double of_double(double), double a)
{
    const bool is_far = fabs(a) > (is_single ? 88 : 709);
    const double near = is_far ? a / 2 : a, value = is_single ? of_float((float)near) : of_double(near);
    return is_far ? drs_rounded(is_single, value * (2 * fabs(value))) : value;
}

static void compute_real(const drs_evaluator *evaluator, const drs_node *node, double *out)
{
    const int count = evaluator->count;
    const bool is_single = evaluator->is_single && !node->is_wide;
    const int64_t *whole = argument(evaluator, node, 0)->whole;
    const double *a = argument(evaluator, node, 0)->real;
    const double *b = argument(evaluator, node, 1)->real;
    const double *c = argument(evaluator, node, 2)->real;
    switch (node->op) {
        LANES_OF(DRS_OP_CONSTANT, node->real);
        LANES_OF(DRS_OP_POSITION, drs_rounded(is_single, position(evaluator, node, n)));
        LANES_OF(DRS_OP_UNIFORM, drs_rounded(is_single, evaluator->uniforms[node->slot]));
        LANES_OF(DRS_OP_PROFILE, read_profile(evaluator, node, n));
        LANES_OF(DRS_OP_NARROW, (float)a[n]);
        LANES_OF(DRS_OP_RANDOM, draw(evaluator, node, n, (uint64_t)whole[n]));
        LANES_OF(DRS_OP_TABLE, look_up(&evaluator->problem->tables[node->slot], a[n], is_single));
        LANES_OF(DRS_OP_TRACE, drs_element_at(evaluator->problem->grid.real, evaluator->trace, (int64_t)a[n]));
        LANES_OF(DRS_OP_TO_REAL, is_single ? (float)whole[n] : (double)whole[n]);
        LANES_OF(DRS_OP_NEGATE, -a[n]);
        LANES_OF(DRS_OP_ADD, drs_rounded(is_single, a[n] + b[n]));
        LANES_OF(DRS_OP_SUBTRACT, drs_rounded(is_single, a[n] - b[n]));
        LANES_OF(DRS_OP_MULTIPLY, drs_rounded(is_single, a[n] * b[n]));
        LANES_OF(DRS_OP_DIVIDE, drs_rounded(is_single, a[n] / b[n]));
        LANES_OF(DRS_OP_MODULO, drs_rounded(is_single, drs_real_modulo(a[n], b[n])));
        LANES_OF(DRS_OP_SQRT, drs_rounded(is_single, sqrt(a[n])));
        LANES_OF(DRS_OP_FMA, is_single ? fmaf((float)a[n], (float)b[n], (float)c[n]) : fma(a[n], b[n], c[n]));
        LANES_OF(DRS_OP_ABS, fabs(a[n]));
        LANES_OF(DRS_OP_MIN, a[n] < b[n] || isnan(a[n]) ? a[n] : b[n]);
        LANES_OF(DRS_OP_MAX, a[n] > b[n] || isnan(a[n]) ? a[n] : b[n]);
        LANES_OF(DRS_OP_FLOOR, floor(a[n]));
        LANES_OF(DRS_OP_ROUND, rint(a[n]));
        LANES_OF(DRS_OP_SELECT, whole[n] ? b[n] : c[n]);
        LIBRARY_CALL_OF_TWO(DRS_OP_ATAN2, atan2);
        LIBRARY_CALL_OF_TWO(DRS_OP_POW, pow);
        LIBRARY_CALL(DRS_OP_EXP, exp, u10);
        LIBRARY_CALL(DRS_OP_LOG, log, u10);
        LIBRARY_CALL(DRS_OP_SIN, sin, u10);
        LIBRARY_CALL(DRS_OP_COS, cos, u10);
        LIBRARY_CALL(DRS_OP_TAN, tan, u10);
        LIBRARY_CALL(DRS_OP_ATAN, atan, u10);
        LIBRARY_CALL(DRS_OP_TANH, tanh, u10);
        LIBRARY_CALL(DRS_OP_ERF, erf, u10);
        HYPERBOLIC_CALL(DRS_OP_SINH, sinh);
        HYPERBOLIC_CALL(DRS_OP_COSH, cosh);
        LIBRARY_CALL(DRS_OP_ASIN, asin, u10);
        LIBRARY_CALL(DRS_OP_ACOS, acos, u10);
        LIBRARY_CALL(DRS_OP_ERFC, erfc, u15);
        LIBRARY_CALL(DRS_OP_LOG10, log10, u10);
    default:
        assert(node->op == DRS_OP_TAP);
        copy_tap(evaluator, node, out);
    }
}

static void compute_whole_of_reals(const drs_evaluator *evaluator, const drs_node *node, int64_t *out)
{
    const int count = evaluator->count;
    const double *a = argument(evaluator, node, 0)->real;
    const double *b = argument(evaluator, node, 1)->real;
    switch (node->op) {
        LANES_OF(DRS_OP_TO_WHOLE, fabs(a[n]) < 0x1p62 ? (int64_t)floor(a[n]) : 0);
        LANES_OF(DRS_OP_LESS, a[n] < b[n]);
        LANES_OF(DRS_OP_LESS_EQUAL, a[n] <= b[n]);
        LANES_OF(DRS_OP_EQUAL, a[n] == b[n]);
        LANES_OF(DRS_OP_NOT_EQUAL, a[n] != b[n]);
    default:
        assert(false);
    }
}

static void compute_whole(const drs_evaluator *evaluator, const drs_node *node, int64_t *out)
{
    const int count = evaluator->count;
    const int64_t *a = argument(evaluator, node, 0)->whole;
    const int64_t *b = argument(evaluator, node, 1)->whole;
    const int64_t *c = argument(evaluator, node, 2)->whole;
    switch (node->op) {
        LANES_OF(DRS_OP_CONSTANT, node->whole);
        LANES_OF(DRS_OP_INDEX, index_along(evaluator, node, node->slot, n));
        LANES_OF(DRS_OP_STEP, evaluator->step);
        LANES_OF(DRS_OP_NEGATE, (int64_t)(0 - (uint64_t)a[n]));
        LANES_OF(DRS_OP_ADD, (int64_t)((uint64_t)a[n] + (uint64_t)b[n]));
        LANES_OF(DRS_OP_SUBTRACT, (int64_t)((uint64_t)a[n] - (uint64_t)b[n]));
        LANES_OF(DRS_OP_MULTIPLY, (int64_t)((uint64_t)a[n] * (uint64_t)b[n]));
        LANES_OF(DRS_OP_MODULO, drs_whole_modulo(a[n], b[n]));
        LANES_OF(DRS_OP_ABS, a[n] < 0 ? (int64_t)(0 - (uint64_t)a[n]) : a[n]);
        LANES_OF(DRS_OP_MIN, drs_min(a[n], b[n]));
        LANES_OF(DRS_OP_MAX, drs_max(a[n], b[n]));
        LANES_OF(DRS_OP_LESS, a[n] < b[n]);
        LANES_OF(DRS_OP_LESS_EQUAL, a[n] <= b[n]);
        LANES_OF(DRS_OP_EQUAL, a[n] == b[n]);
        LANES_OF(DRS_OP_NOT_EQUAL, a[n] != b[n]);
        LANES_OF(DRS_OP_AND, a[n] && b[n]);
        LANES_OF(DRS_OP_OR, a[n] || b[n]);
        LANES_OF(DRS_OP_SELECT, a[n] ? b[n] : c[n]);
    default:
        assert(false);
    }
}

static void compute(drs_evaluator *evaluator, int number)
{
    const drs_node *nodes = evaluator->problem->graph.nodes;
    const drs_node *node = &nodes[number];
    lanes *out = &evaluator->values[number];
    if (!node->is_whole)
        compute_real(evaluator, node, out->real);
    else if (node->arguments[0] != DRS_NO_NODE && !nodes[node->arguments[0]].is_whole)
        compute_whole_of_reals(evaluator, node, out->whole);
    else
        compute_whole(evaluator, node, out->whole);
}

void drs_evaluator_row(drs_evaluator *evaluator, const int64_t first[DRS_AXES], int64_t count, double *values)
{
    memcpy(evaluator->first, first, sizeof evaluator->first);
    for (int64_t done = 0; done < count; done += LANES) {
        evaluator->first[0] = first[0] + done;
        evaluator->count = (int)drs_min(LANES, count - done);
        for (int i = 0; i < evaluator->order_count; i++)
            compute(evaluator, evaluator->order[i]);
        memcpy(values + done, evaluator->values[evaluator->order[evaluator->order_count - 1]].real,
               (size_t)evaluator->count * sizeof *values);
    }
}

double drs_evaluator_cell(drs_evaluator *evaluator, const int64_t cell[DRS_AXES], const double *taps)
{
    double value = 0;
    evaluator->taps = taps;
    drs_evaluator_row(evaluator, cell, 1, &value);
    evaluator->taps = NULL;
    return value;
}
