#include "stencil/formula.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    LARGEST_PRODUCT_POWER = 16
};

/* Not the run's own count, so that a longer run computes the same bits. */
static const double step_bound = 0x1p31;

static double bound_of(const drs_formulas *formulas, const drs_node *node)
{
    double in[DRS_NODE_ARGUMENTS] = {0};
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
        in[a] = formulas->facts[node->arguments[a]].bound;
    return node->op == DRS_OP_INDEX  ? formulas->index_bound
           : node->op == DRS_OP_STEP ? step_bound
                                     : drs_whole_bound(node, in);
}

static unsigned own_reads(drs_op op)
{
    switch ((int)op) {
    case DRS_OP_TAP:
        return DRS_READS_FIELD;
    case DRS_OP_INDEX:
    case DRS_OP_POSITION:
    case DRS_OP_PROFILE:
    case DRS_OP_RANDOM:
    case DRS_OP_TRACE:
        return DRS_READS_CELL;
    case DRS_OP_STEP:
    case DRS_OP_HELD:
    case DRS_OP_PREVIOUS:
    case DRS_OP_LAST:
    case DRS_OP_DT:
        return DRS_READS_STEP;
    case DRS_OP_REDUCTION:
    case DRS_OP_MISFIT:
        return DRS_READS_REDUCTION;
    default:
        return 0;
    }
}

static unsigned own_axes(const drs_node *node)
{
    if (node->op == DRS_OP_INDEX || node->op == DRS_OP_POSITION)
        return 1U << node->slot;
    return own_reads(node->op) & DRS_VARIES_IN_SPACE ? (1U << DRS_AXES) - 1 : 0;
}

/* Of a node that varies in space. */
static bool is_affine(const drs_formulas *formulas, const drs_node *node)
{
    const drs_facts *a = &formulas->facts[drs_max(node->arguments[0], 0)];
    const drs_facts *b = &formulas->facts[drs_max(node->arguments[1], 0)];
    switch ((int)node->op) {
    case DRS_OP_INDEX:
    case DRS_OP_POSITION:
        return true;
    case DRS_OP_SHIFT:
    case DRS_OP_TO_REAL:
    case DRS_OP_NEGATE:
        return a->is_affine;
    case DRS_OP_ADD:
    case DRS_OP_SUBTRACT:
        return a->is_affine && b->is_affine;
    case DRS_OP_MULTIPLY:
        return (a->is_affine && !b->reads) || (b->is_affine && !a->reads);
    case DRS_OP_DIVIDE:
        return a->is_affine && !b->reads;
    default:
        return false;
    }
}

static drs_facts facts_of(const drs_formulas *formulas, const drs_node *node)
{
    drs_facts facts = {
        .reads = own_reads(node->op), .axes = own_axes(node), .bound = node->is_whole ? bound_of(formulas, node) : 0};
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++) {
        const drs_facts *in = &formulas->facts[node->arguments[a]];
        const bool is_first = !(facts.reads & DRS_READS_FIELD);
        for (int axis = 0; axis < DRS_AXES && (in->reads & DRS_READS_FIELD); axis++) {
            facts.low[axis] = is_first ? in->low[axis] : (int)drs_min(facts.low[axis], in->low[axis]);
            facts.high[axis] = is_first ? in->high[axis] : (int)drs_max(facts.high[axis], in->high[axis]);
        }
        facts.reads |= in->reads;
        facts.axes |= in->axes;
        facts.depth = (int)drs_max(facts.depth, in->depth + 1);
    }
    facts.is_affine = !facts.axes || is_affine(formulas, node);
    const bool moves_taps = (facts.reads & DRS_READS_FIELD) && node->op != DRS_OP_RANDOM;
    for (int axis = 0; axis < DRS_AXES && moves_taps; axis++) {
        facts.low[axis] += node->offset[axis];
        facts.high[axis] += node->offset[axis];
    }
    return facts;
}

static int intern(drs_formulas *formulas, drs_node node)
{
    const drs_facts facts = facts_of(formulas, &node);
    const int known = formulas->builder.graph.count;
    formulas->builder.exhausted |= facts.depth > DRS_MAX_DEPTH;
    const int formula = drs_builder_add(&formulas->builder, node);
    if (formula == known) {
        formulas->facts = drs_grow(formulas->facts, known, sizeof facts);
        formulas->facts[formula] = facts;
    }
    return formula;
}

void drs_formulas_init(drs_formulas *formulas, const drs_lookups *lookups, double index_bound)
{
    *formulas = (drs_formulas){.lookups = lookups, .index_bound = index_bound};
    drs_formula_whole(formulas, 0);
}

void drs_formulas_release(drs_formulas *formulas)
{
    drs_builder_release(&formulas->builder);
    free(formulas->facts);
    formulas->facts = NULL;
}

int drs_formula_whole(drs_formulas *formulas, int64_t value)
{
    drs_node node = drs_node_leaf(DRS_OP_CONSTANT, 0);
    node.is_whole = true;
    node.whole = value;
    return intern(formulas, node);
}

static int real_constant(drs_formulas *formulas, double value)
{
    drs_node node = drs_node_leaf(DRS_OP_CONSTANT, 0);
    node.real = value;
    return intern(formulas, node);
}

int drs_formula_number(drs_formulas *formulas, double value)
{
    const bool is_whole = fabs(value) <= 0x1p53 && value == floor(value) && !(value == 0 && signbit(value));
    return is_whole ? drs_formula_whole(formulas, (int64_t)value) : real_constant(formulas, value);
}

drs_value drs_formula_value(const drs_formulas *formulas, int formula)
{
    return drs_evaluate_node(&formulas->builder.graph, drs_formula_node(formulas, formula), NULL, formulas->lookups);
}

static bool is_whole(const drs_formulas *formulas, int formula)
{
    return formula == DRS_NO_NODE || drs_formula_node(formulas, formula)->is_whole;
}

static bool is_constant(const drs_formulas *formulas, int formula)
{
    return formula == DRS_NO_NODE || formulas->facts[formula].reads == 0;
}

static bool may_wrap(const drs_formulas *formulas, int formula)
{
    return formulas->facts[formula].bound >= 0x1p63;
}

int drs_formula_to_real(drs_formulas *formulas, int formula)
{
    if (formula == DRS_NO_NODE || !is_whole(formulas, formula))
        return formula;
    drs_node node = *drs_formula_node(formulas, formula);
    if (node.op == DRS_OP_CONSTANT)
        return real_constant(formulas, (double)node.whole);
    if (!may_wrap(formulas, formula) || formulas->builder.exhausted)
        return intern(formulas, drs_node_of(DRS_OP_TO_REAL, formula, DRS_NO_NODE, DRS_NO_NODE));

    /* A product such as 1e15 * i * j means a large real, not a number modulo 2^64. */
    formulas->builder.exhausted |= ++formulas->conversions > DRS_MAX_NODES;
    node.is_whole = false;
    for (int a = node.op == DRS_OP_SELECT; a < DRS_NODE_ARGUMENTS; a++)
        node.arguments[a] = drs_formula_to_real(formulas, node.arguments[a]);
    return intern(formulas, node);
}

static int to_truth(drs_formulas *formulas, int formula)
{
    return is_whole(formulas, formula) ? formula : drs_formula_binary(formulas, DRS_OP_NOT_EQUAL, formula, 0);
}

static void arguments_to_real(drs_formulas *formulas, drs_node *node, int first)
{
    for (int a = first; a < DRS_NODE_ARGUMENTS; a++)
        node->arguments[a] = drs_formula_to_real(formulas, node->arguments[a]);
}

static void settle_types(drs_formulas *formulas, drs_node *node)
{
    const drs_op op = node->op;
    int *in = node->arguments;
    const int first = op == DRS_OP_SELECT;
    bool keeps_whole = is_whole(formulas, in[first]) && is_whole(formulas, in[first + 1]);
    node->is_whole = true;
    if (op == DRS_OP_AND || op == DRS_OP_OR) {
        in[0] = to_truth(formulas, in[0]);
        in[1] = to_truth(formulas, in[1]);
        return;
    }
    if (op == DRS_OP_SELECT) {
        node->is_whole = keeps_whole;
    } else if (op >= DRS_OP_NEGATE && op <= DRS_OP_MAX) {
        const bool folds = is_constant(formulas, in[0]) && is_constant(formulas, in[1]);
        node->is_whole = keeps_whole = keeps_whole && !(folds && bound_of(formulas, node) >= 0x1p63);
    } else if (op >= DRS_OP_LESS && op <= DRS_OP_NOT_EQUAL) {
        keeps_whole = keeps_whole && !may_wrap(formulas, in[0]) && !may_wrap(formulas, in[1]);
    } else {
        node->is_whole = op == DRS_OP_TO_WHOLE;
        keeps_whole = op == DRS_OP_RANDOM;
    }
    if (!keeps_whole)
        arguments_to_real(formulas, node, first);
}

static int product_power(drs_formulas *formulas, int base, int exponent)
{
    if (exponent < 0)
        return drs_formula_binary(formulas, DRS_OP_DIVIDE, drs_formula_whole(formulas, 1),
                                  product_power(formulas, base, -exponent));
    if (exponent <= 1)
        return exponent ? base : drs_formula_whole(formulas, 1);
    const int half = product_power(formulas, base, exponent / 2);
    const int square = drs_formula_binary(formulas, DRS_OP_MULTIPLY, half, half);
    return exponent % 2 ? drs_formula_binary(formulas, DRS_OP_MULTIPLY, square, base) : square;
}

/* The power without the maths library, whose bits differ between backends, or DRS_NO_NODE. */
static int plain_power(drs_formulas *formulas, int base, int exponent)
{
    if (!is_constant(formulas, exponent) || is_constant(formulas, base))
        return DRS_NO_NODE;
    const double value = drs_formula_value(formulas, exponent).real;
    if (value == 0.5)
        return drs_formula_unary(formulas, DRS_OP_SQRT, base);
    if (value == floor(value) && fabs(value) <= LARGEST_PRODUCT_POWER)
        return product_power(formulas, base, (int)value);
    return DRS_NO_NODE;
}

/* The value of && or || if a constant on either side decides it, or DRS_NO_NODE. */
static int decided(drs_formulas *formulas, const int in[2], bool deciding)
{
    for (int a = 0; a < 2; a++)
        if (is_constant(formulas, in[a]) && (drs_formula_value(formulas, in[a]).real != 0) == deciding)
            return drs_formula_whole(formulas, deciding);
    return DRS_NO_NODE;
}

/* A simpler formula for the node, or DRS_NO_NODE. */
static int simplified(drs_formulas *formulas, const drs_node *node)
{
    const int *in = node->arguments;
    switch ((int)node->op) {
    case DRS_OP_TO_REAL:
        return drs_formula_to_real(formulas, in[0]);
    case DRS_OP_TO_WHOLE:
    case DRS_OP_FLOOR:
    case DRS_OP_ROUND:
        return is_whole(formulas, in[0]) ? in[0] : DRS_NO_NODE;
    case DRS_OP_SELECT:
        return is_constant(formulas, in[0]) ? in[drs_formula_value(formulas, in[0]).real != 0 ? 1 : 2] : DRS_NO_NODE;
    case DRS_OP_AND:
    case DRS_OP_OR:
        return decided(formulas, in, node->op == DRS_OP_OR);
    case DRS_OP_POW:
        return plain_power(formulas, in[0], in[1]);
    default:
        return DRS_NO_NODE;
    }
}

int drs_formula_add(drs_formulas *formulas, drs_node node)
{
    int *in = node.arguments;
    if (in[0] == DRS_NO_NODE) {
        node.is_whole |= node.op == DRS_OP_INDEX || node.op == DRS_OP_STEP;
        return intern(formulas, node);
    }
    const int simpler = simplified(formulas, &node);
    if (simpler != DRS_NO_NODE)
        return simpler;
    if (node.op == DRS_OP_SELECT)
        in[0] = to_truth(formulas, in[0]);
    if (node.op == DRS_OP_RANDOM)
        in[0] = drs_formula_unary(formulas, DRS_OP_TO_WHOLE, in[0]);
    settle_types(formulas, &node);
    if (formulas->builder.exhausted)
        return 0;
    if (facts_of(formulas, &node).reads)
        return intern(formulas, node);
    const drs_value value = drs_evaluate_node(&formulas->builder.graph, &node, NULL, formulas->lookups);
    return node.is_whole ? drs_formula_whole(formulas, value.whole) : drs_formula_number(formulas, value.real);
}

int drs_formula_unary(drs_formulas *formulas, drs_op op, int a)
{
    return drs_formula_add(formulas, drs_node_of(op, a, DRS_NO_NODE, DRS_NO_NODE));
}

int drs_formula_binary(drs_formulas *formulas, drs_op op, int a, int b)
{
    return drs_formula_add(formulas, drs_node_of(op, a, b, DRS_NO_NODE));
}

int drs_formula_shift(drs_formulas *formulas, int formula, const int offset[DRS_AXES])
{
    if (!(formulas->facts[formula].reads & DRS_VARIES_IN_SPACE))
        return formula;
    drs_node node = *drs_formula_node(formulas, formula);
    if ((int)node.op != DRS_OP_SHIFT) {
        node = drs_node_of((drs_op)DRS_OP_SHIFT, formula, DRS_NO_NODE, DRS_NO_NODE);
        node.is_whole = is_whole(formulas, formula);
    }
    bool moves = false;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        node.offset[axis] += offset[axis];
        moves |= node.offset[axis] != 0;
        formulas->builder.exhausted |= abs(node.offset[axis]) > DRS_MAX_NODES; /* keeps sums of offsets in an int */
    }
    return moves ? intern(formulas, node) : node.arguments[0];
}
