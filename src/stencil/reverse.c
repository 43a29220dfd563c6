#include "stencil/reverse.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    drs_adjoint adjoint; /* what it has not passed on yet */
    bool is_active;      /* it varies smoothly with a leaf that has a target */
} node_state;

struct drs_reversal {
    drs_formulas *formulas;
    drs_adjoint_target *target;
    void *context;
    node_state *nodes; /* up to the last root */
    int count;
    bool *is_tame; /* by node: it is finite wherever the fields are */
    int tame_count;
    bool has_failed;
};

static void add_term(drs_formulas *formulas, drs_adjoint *sum, drs_adjoint term)
{
    if (term.factor == 0)
        return;
    if (sum->factor == 0) {
        *sum = term;
        return;
    }
    for (int axis = 0; axis < DRS_AXES; axis++) {
        sum->low[axis] = (int)drs_min(sum->low[axis], term.low[axis]);
        sum->high[axis] = (int)drs_max(sum->high[axis], term.high[axis]);
    }
    if (sum->formula == term.formula) {
        sum->factor += term.factor;
        return;
    }
    /* A factor that both have stays outside, as in a difference. */
    if (fabs(sum->factor) == fabs(term.factor)) {
        const drs_op op = sum->factor == term.factor ? DRS_OP_ADD : DRS_OP_SUBTRACT;
        sum->formula = drs_formula_binary(formulas, op, sum->formula, term.formula);
        return;
    }
    const drs_op op = term.factor > 0 ? DRS_OP_ADD : DRS_OP_SUBTRACT;
    term.factor = fabs(term.factor);
    sum->formula =
        drs_formula_binary(formulas, op, drs_adjoint_formula(formulas, sum), drs_adjoint_formula(formulas, &term));
    sum->factor = 1;
}

int drs_adjoint_formula(drs_formulas *formulas, const drs_adjoint *adjoint)
{
    if (adjoint->factor == 0 || adjoint->factor == 1)
        return adjoint->factor == 0 ? 0 : adjoint->formula;
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_number(formulas, adjoint->factor),
                              adjoint->formula);
}

bool drs_node_keeps_finite(const drs_formulas *formulas, const drs_node *node)
{
    switch ((int)node->op) {
    case DRS_OP_DIVIDE:
        return formulas->facts[node->arguments[1]].reads == 0;
    case DRS_OP_MODULO:
    case DRS_OP_SQRT:
    case DRS_OP_EXP:
    case DRS_OP_LOG:
    case DRS_OP_LOG10:
    case DRS_OP_SINH:
    case DRS_OP_COSH:
    case DRS_OP_ASIN:
    case DRS_OP_ACOS:
    case DRS_OP_POW:
        return false;
    default:
        return true;
    }
}

static bool is_tame(drs_reversal *self, int formula)
{
    for (; self->tame_count <= formula; self->tame_count++) {
        const drs_node *node = drs_formula_node(self->formulas, self->tame_count);
        bool holds = drs_node_keeps_finite(self->formulas, node);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            holds &= self->is_tame[node->arguments[a]];
        self->is_tame = drs_grow(self->is_tame, (size_t)self->tame_count, sizeof holds);
        self->is_tame[self->tame_count] = holds || node->is_whole;
    }
    return self->is_tame[formula];
}

static int choose(drs_formulas *formulas, int condition, int a, int b)
{
    return drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, condition, a, b));
}

static bool is_table(const drs_formulas *formulas, int formula)
{
    return drs_formula_has_one_axis(formulas, formula) && formulas->facts[formula].reads == DRS_READS_CELL;
}

static bool is_zero(const drs_formulas *formulas, int formula)
{
    return formulas->facts[formula].reads == 0 && drs_formula_value(formulas, formula).real == 0;
}

/* The table is guarded within itself. It is a factor, so where it is used the forward run has shown it finite. */
static int times_table(drs_reversal *self, int formula, int table)
{
    drs_formulas *formulas = self->formulas;
    if (!is_tame(self, table)) {
        const int size = drs_formula_unary(formulas, DRS_OP_ABS, table), most = drs_formula_number(formulas, DBL_MAX);
        table = choose(formulas, drs_formula_binary(formulas, DRS_OP_LESS, size, most), table, 0);
        (void)is_tame(self, table);
        self->is_tame[table] = true;
    }
    /* It takes over a mask along its own axis, as that of an absorbing layer is. */
    const drs_node node = *drs_formula_node(formulas, formula);
    if (node.op == DRS_OP_SELECT && is_zero(formulas, node.arguments[2]) && is_tame(self, node.arguments[1])) {
        const int masked = choose(formulas, node.arguments[0], table, 0);
        if (is_table(formulas, masked))
            return drs_formula_binary(formulas, DRS_OP_MULTIPLY, node.arguments[1], masked);
    }
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, formula, table);
}

/* Where the adjoint is 0 the forward run may not have used the node, whose slope can then be anything. */
static drs_adjoint times(drs_reversal *self, drs_adjoint adjoint, int slope)
{
    drs_formulas *formulas = self->formulas;
    if (formulas->facts[slope].reads == 0) {
        adjoint.factor *= drs_formula_value(formulas, slope).real;
    } else if (is_table(formulas, slope)) {
        adjoint.formula = times_table(self, adjoint.formula, slope);
    } else {
        const int product = drs_formula_binary(formulas, DRS_OP_MULTIPLY, adjoint.formula, slope);
        adjoint.formula =
            is_tame(self, slope)
                ? product
                : choose(formulas, drs_formula_binary(formulas, DRS_OP_EQUAL, adjoint.formula, 0), 0, product);
    }
    return adjoint;
}

int drs_guarded_product(const drs_formulas *formulas, int formula)
{
    const drs_node *node = drs_formula_node(formulas, formula);
    if (node->op != DRS_OP_SELECT || !is_zero(formulas, node->arguments[1]))
        return DRS_NO_NODE;
    const drs_node *test = drs_formula_node(formulas, node->arguments[0]);
    const drs_node *product = drs_formula_node(formulas, node->arguments[2]);
    const bool is_guard = test->op == DRS_OP_EQUAL && test->arguments[1] == node->arguments[1] &&
                          product->op == DRS_OP_MULTIPLY && product->arguments[0] == test->arguments[0];
    return is_guard ? node->arguments[2] : DRS_NO_NODE;
}

#define NUMBER(value) drs_formula_number(formulas, value)
#define OF(op, a) drs_formula_unary(formulas, DRS_OP_##op, a)
#define JOIN(a, op, b) drs_formula_binary(formulas, DRS_OP_##op, a, b)

/* d self / d a for a function of one argument, or DRS_NO_NODE. The formulas are built in a fixed order. */
static int unary_slope(drs_formulas *formulas, drs_op op, int self, int a)
{
    const int one = NUMBER(1), minus_one = NUMBER(-1), square = JOIN(a, MULTIPLY, a);
    switch (op) {
    case DRS_OP_NEGATE:
        return minus_one;
    case DRS_OP_ABS:
        return choose(formulas, JOIN(a, LESS, 0), minus_one, one);
    case DRS_OP_SQRT:
        return JOIN(NUMBER(0.5), DIVIDE, self);
    case DRS_OP_EXP:
        return self;
    case DRS_OP_LOG:
        return JOIN(one, DIVIDE, a);
    case DRS_OP_LOG10:
        return JOIN(NUMBER(M_LOG10E), DIVIDE, a);
    case DRS_OP_SIN:
        return OF(COS, a);
    case DRS_OP_COS:
        return OF(NEGATE, OF(SIN, a));
    case DRS_OP_TAN:
        return JOIN(one, ADD, JOIN(self, MULTIPLY, self));
    case DRS_OP_TANH:
        return JOIN(one, SUBTRACT, JOIN(self, MULTIPLY, self));
    case DRS_OP_ATAN:
        return JOIN(one, DIVIDE, JOIN(one, ADD, square));
    case DRS_OP_SINH:
        return OF(COSH, a);
    case DRS_OP_COSH:
        return OF(SINH, a);
    case DRS_OP_ASIN:
    case DRS_OP_ACOS:
        return JOIN(op == DRS_OP_ASIN ? one : minus_one, DIVIDE, OF(SQRT, JOIN(one, SUBTRACT, square)));
    case DRS_OP_ERF:
    case DRS_OP_ERFC: {
        const int factor = NUMBER(op == DRS_OP_ERF ? M_2_SQRTPI : -M_2_SQRTPI);
        return JOIN(factor, MULTIPLY, OF(EXP, OF(NEGATE, square)));
    }
    default:
        return DRS_NO_NODE;
    }
}

/* The same for argument `which` of a function of two. */
static int binary_slope(drs_formulas *formulas, drs_op op, int self, const int in[2], int which)
{
    const int one = NUMBER(1), a = in[0], b = in[1];
    switch (op) {
    case DRS_OP_ADD:
        return one;
    case DRS_OP_SUBTRACT:
        return NUMBER(which ? -1 : 1);
    case DRS_OP_MULTIPLY:
        return in[!which];
    case DRS_OP_DIVIDE:
        return JOIN(one, DIVIDE, b);
    case DRS_OP_MODULO:
        return which ? JOIN(JOIN(self, SUBTRACT, a), DIVIDE, b) : one;
    case DRS_OP_ATAN2: {
        const int square = JOIN(a, MULTIPLY, a), length = JOIN(square, ADD, JOIN(b, MULTIPLY, b));
        return JOIN(which ? OF(NEGATE, a) : b, DIVIDE, length);
    }
    case DRS_OP_POW:
        if (which) /* 0 stays 0 under any positive power */
            return JOIN(self, MULTIPLY, OF(LOG, choose(formulas, JOIN(a, EQUAL, 0), one, a)));
        return JOIN(b, MULTIPLY, JOIN(a, POW, JOIN(b, SUBTRACT, one)));
    default:
        return DRS_NO_NODE;
    }
}

static drs_adjoint shifted_back(drs_formulas *formulas, drs_adjoint adjoint, const int offset[DRS_AXES])
{
    adjoint.formula = drs_formula_shift(formulas, adjoint.formula, (int[]){-offset[0], -offset[1], -offset[2]});
    for (int axis = 0; axis < DRS_AXES; axis++) {
        adjoint.low[axis] += offset[axis];
        adjoint.high[axis] += offset[axis];
    }
    return adjoint;
}

/* Passes the node's adjoint on to one argument. */
static bool pass_on(drs_reversal *self, int number, int which)
{
    drs_formulas *formulas = self->formulas;
    const drs_node node = *drs_formula_node(formulas, number);
    const int *in = node.arguments;
    drs_adjoint term = self->nodes[number].adjoint;
    if ((int)node.op == DRS_OP_SHIFT) {
        term = shifted_back(formulas, term, node.offset);
    } else if (node.op == DRS_OP_SELECT || node.op == DRS_OP_MIN || node.op == DRS_OP_MAX) {
        const bool is_first = which == (node.op == DRS_OP_SELECT);
        const int takes_first =
            node.op == DRS_OP_SELECT ? in[0] : JOIN(in[node.op == DRS_OP_MAX], LESS, in[node.op == DRS_OP_MIN]);
        term.formula = choose(formulas, takes_first, is_first ? term.formula : 0, is_first ? 0 : term.formula);
    } else if (node.op == DRS_OP_DIVIDE && which == 1) { /* shares the division with the numerator's */
        term = times(self, times(self, term, binary_slope(formulas, node.op, number, in, 0)), number);
        term.factor = -term.factor;
    } else {
        const int slope = in[1] == DRS_NO_NODE ? unary_slope(formulas, node.op, number, in[0])
                                               : binary_slope(formulas, node.op, number, in, which);
        if (slope == DRS_NO_NODE)
            return false;
        term = times(self, term, slope);
    }
    add_term(formulas, &self->nodes[in[which]].adjoint, term);
    return true;
}

static bool is_leaf(const drs_node *node)
{
    return node->op == DRS_OP_TAP || (int)node->op == DRS_OP_REDUCTION || (int)node->op == DRS_OP_MISFIT;
}

bool drs_node_is_stepwise(const drs_node *node)
{
    return node->is_whole || node->op == DRS_OP_FLOOR || node->op == DRS_OP_ROUND || node->op == DRS_OP_TABLE;
}

drs_reversal *drs_reversal_begin(drs_formulas *formulas, drs_adjoint_target *target, void *context)
{
    drs_reversal *self = drs_allocate(1, sizeof *self);
    *self = (drs_reversal){.formulas = formulas,
                           .target = target,
                           .context = context,
                           .nodes = drs_grow(NULL, 0, sizeof(node_state)),
                           .is_tame = drs_grow(NULL, 0, sizeof(bool))};
    return self;
}

static void settle_node(drs_reversal *self, int number)
{
    const drs_node node = *drs_formula_node(self->formulas, number);
    if (!self->nodes[number].is_active || self->nodes[number].adjoint.factor == 0)
        return;
    if (is_leaf(&node))
        add_term(self->formulas, self->target(self->context, &node), self->nodes[number].adjoint);
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
        if (self->nodes[node.arguments[a]].is_active)
            self->has_failed |= !pass_on(self, number, a);
    self->nodes[number].adjoint = (drs_adjoint){0};
}

void drs_reversal_seed(drs_reversal *self, int root, int seed)
{
    for (; self->count <= root; self->count++) {
        self->nodes = drs_grow(self->nodes, (size_t)self->count, sizeof *self->nodes);
        self->nodes[self->count] = (node_state){0};
    }
    int count = 0;
    int *nodes = drs_graph_collect(&self->formulas->builder.graph, root, &count);
    for (const int *n = nodes; n < nodes + count; n++) {
        const drs_node *node = drs_formula_node(self->formulas, *n);
        bool is_active = is_leaf(node) && self->target(self->context, node);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE && !drs_node_is_stepwise(node); a++)
            is_active |= self->nodes[node->arguments[a]].is_active;
        self->nodes[*n].is_active = is_active;
    }
    free(nodes);
    add_term(self->formulas, &self->nodes[root].adjoint, (drs_adjoint){.factor = seed != 0, .formula = seed});
    if (is_leaf(drs_formula_node(self->formulas, root))) /* so that a stencil of that tap stays a sum of its own */
        settle_node(self, root);
}

void drs_reversal_settle(drs_reversal *self, int leaf)
{
    bool *reads = drs_allocate((size_t)self->count, sizeof *reads);
    for (int n = leaf; n < self->count; n++) {
        const int *in = drs_formula_node(self->formulas, n)->arguments;
        reads[n] = n == leaf;
        for (int a = 0; a < DRS_NODE_ARGUMENTS && in[a] != DRS_NO_NODE; a++)
            reads[n] |= reads[in[a]];
    }
    for (int n = self->count - 1; n >= leaf; n--)
        if (reads[n])
            settle_node(self, n);
    free(reads);
}

bool drs_reversal_end(drs_reversal *self)
{
    for (int n = self->count - 1; n >= 0; n--)
        settle_node(self, n);
    const bool succeeds = !self->has_failed;
    free(self->nodes);
    free(self->is_tame);
    free(self);
    return succeeds;
}

bool drs_formula_reverse(drs_formulas *formulas, int root, int seed, drs_adjoint_target *target, void *context)
{
    drs_reversal *self = drs_reversal_begin(formulas, target, context);
    drs_reversal_seed(self, root, seed);
    return drs_reversal_end(self);
}
