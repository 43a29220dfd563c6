#include "kernel/code/emit.h"

#include "kernel/code/arguments.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* `$a` to `$c` are the arguments, `$s` the slot, `$n` the node's number, and `$x` to `$z` the offsets. `$r` is the
 * node's type, `$f` the maths library's suffix for it, and `$w` our own suffix for the type of the first argument. */
static const char *const real_forms[DRS_OP_COUNT] = {
    [DRS_OP_STEP] = "cell.step",
    [DRS_OP_UNIFORM] = "($r)cell.uniforms[$s]",
    [DRS_OP_RANDOM] = "drs_random(cell, $x, $y, $z, $a, $s)",
    [DRS_OP_TO_REAL] = "($r)$a",
    [DRS_OP_NARROW] = "($r)$a",
    [DRS_OP_TO_WHOLE] = "drs_to_whole$w($a)",
    [DRS_OP_NEGATE] = "-$a",
    [DRS_OP_ADD] = "$a + $b",
    [DRS_OP_SUBTRACT] = "$a - $b",
    [DRS_OP_MULTIPLY] = "$a * $b",
    [DRS_OP_MODULO] = "drs_real_modulo$w($a, $b)",
    [DRS_OP_ABS] = "fabs$f($a)",
    [DRS_OP_MIN] = "DRS_LEAST($a, $b)",
    [DRS_OP_MAX] = "DRS_MOST($a, $b)",
    [DRS_OP_DIVIDE] = "$a / $b",
    [DRS_OP_FMA] = "fma$f($a, $b, $c)",
    [DRS_OP_SQRT] = "sqrt$f($a)",
    [DRS_OP_FLOOR] = "floor$f($a)",
    [DRS_OP_ROUND] = "rint$f($a)",
    [DRS_OP_EXP] = "DRS_FUNCTION(exp$f)($a)",
    [DRS_OP_LOG] = "DRS_FUNCTION(log$f)($a)",
    [DRS_OP_SIN] = "DRS_FUNCTION(sin$f)($a)",
    [DRS_OP_COS] = "DRS_FUNCTION(cos$f)($a)",
    [DRS_OP_TAN] = "DRS_FUNCTION(tan$f)($a)",
    [DRS_OP_ATAN] = "DRS_FUNCTION(atan$f)($a)",
    [DRS_OP_TANH] = "DRS_FUNCTION(tanh$f)($a)",
    [DRS_OP_ERF] = "DRS_FUNCTION(erf$f)($a)",
    [DRS_OP_SINH] = "DRS_FUNCTION(sinh$f)($a)",
    [DRS_OP_COSH] = "DRS_FUNCTION(cosh$f)($a)",
    [DRS_OP_ASIN] = "DRS_FUNCTION(asin$f)($a)",
    [DRS_OP_ACOS] = "DRS_FUNCTION(acos$f)($a)",
    [DRS_OP_ERFC] = "DRS_FUNCTION(erfc$f)($a)",
    [DRS_OP_LOG10] = "DRS_FUNCTION(log10$f)($a)",
    [DRS_OP_ATAN2] = "DRS_FUNCTION(atan2$f)($a, $b)",
    [DRS_OP_POW] = "DRS_FUNCTION(pow$f)($a, $b)",
    [DRS_OP_LESS] = "$a < $b",
    [DRS_OP_LESS_EQUAL] = "$a <= $b",
    [DRS_OP_EQUAL] = "$a == $b",
    [DRS_OP_NOT_EQUAL] = "$a != $b",
    [DRS_OP_AND] = "($a != 0) & ($b != 0)",
    [DRS_OP_OR] = "($a != 0) | ($b != 0)",
    [DRS_OP_SELECT] = "DRS_SELECT($a, $b, $c)",
    [DRS_OP_TRACE] = "drs_trace_sample(cell, point, $a)",
};

/* Where whole numbers differ: they must wrap, which signed C arithmetic does not promise. */
static const char *const whole_forms[DRS_OP_COUNT] = {
    [DRS_OP_NEGATE] = "(drs_whole)(0 - (drs_word)$a)",
    [DRS_OP_ADD] = "(drs_whole)((drs_word)$a + (drs_word)$b)",
    [DRS_OP_SUBTRACT] = "(drs_whole)((drs_word)$a - (drs_word)$b)",
    [DRS_OP_MULTIPLY] = "(drs_whole)((drs_word)$a * (drs_word)$b)",
    [DRS_OP_MODULO] = "drs_whole_modulo($a, $b)",
    [DRS_OP_ABS] = "$a < 0 ? (drs_whole)(0 - (drs_word)$a) : $a",
};

typedef struct {
    FILE *out;
    const drs_problem *problem;
    const drs_subgraph *formula;
    const drs_emit_scope *scope;
} writer;

static bool draws_ahead(const drs_node *node)
{
    return node->op == DRS_OP_RANDOM && node->slot == DRS_DRAW_OF_NEXT_STEP;
}

static const char *real_type(const drs_node *node)
{
    return node->is_wide ? "double" : "drs_real";
}

static void write_literal(FILE *out, const drs_node *node)
{
    uint64_t bits;
    memcpy(&bits, &node->real, sizeof bits);
    if (node->is_whole)
        fprintf(out, "(drs_whole)%" PRIu64 "ULL", (uint64_t)node->whole);
    else if (isfinite(node->real))
        fprintf(out, "(%s)%a", real_type(node), node->real);
    else
        fprintf(out, "(%s)drs_from_bits(%" PRIu64 "ULL)", real_type(node), bits);
}

static void write_constant(FILE *out, const drs_node *node)
{
    if (!node->argument)
        write_literal(out, node);
    else if (node->is_whole || node->is_wide)
        fprintf(out, "cell.p->words[%d].%s", node->argument - 1, node->is_whole ? "whole" : "wide");
    else
        fprintf(out, "cell.p->reals[%d]", node->argument - 1);
}

static void write_operand(const writer *self, const drs_node *node, int which)
{
    const int number = node->arguments[which];
    const drs_node *operand = &self->formula->nodes[number];
    if (node->op == DRS_OP_MODULO && node->is_whole && which == 1 && operand->op == DRS_OP_CONSTANT)
        write_literal(self->out, operand); /* a known divisor needs no division */
    else if (!self->scope->write_earlier || !self->scope->marked || self->scope->marked[number])
        fprintf(self->out, "v%d", number);
    else
        self->scope->write_earlier(self->out, number, self->scope->context);
}

static void write_form(const writer *self, const char *form, const drs_node *node)
{
    FILE *out = self->out;
    for (; *form; form++) {
        if (*form != '$') {
            fputc(*form, out);
            continue;
        }
        const char part = *++form;
        if (part <= 'c')
            write_operand(self, node, part - 'a');
        else if (part == 'f')
            fputs(node->is_wide || self->problem->grid.real == DRS_FLOAT64 ? "" : "f", out);
        else if (part == 'n')
            fprintf(out, "%td", node - self->formula->nodes);
        else if (part == 'r')
            fputs(real_type(node), out);
        else if (part == 'w')
            fputs(self->formula->nodes[node->arguments[0]].is_wide ? "_wide" : "", out);
        else
            fprintf(out, "%d", part == 's' ? node->slot : node->offset[part - 'x']);
    }
}

static void write_profile(const writer *self, const drs_node *node)
{
    const drs_profile *profile = &self->problem->profiles[node->slot];
    const char *suffix = drs_box_cells(&profile->cells) > INT32_MAX ? "LL" : "";
    fprintf(self->out, "DRS_READ_ONLY(DRS_TABLE_AT(%s, cell, %" PRId64 ") + (0", real_type(node),
            drs_profile_start(self->problem, node->slot));
    /* An index that needs no clamp lets a CPU load a whole vector, and a GPU's cells share their address. */
    const drs_range *row = self->scope->row;
    const bool covers_row = row && row->low + node->offset[0] >= profile->cells.low[0] &&
                            row->high + node->offset[0] <= profile->cells.high[0];
    if (covers_row)
        fprintf(self->out, " + (drs_offset)cell.at[0] + %" PRId64, node->offset[0] - profile->cells.low[0]);
    for (int axis = covers_row; axis < DRS_AXES; axis++)
        if (profile->stride[axis])
            fprintf(self->out, " + drs_profile_index(cell, %d, %d, %" PRId64 ", %" PRId64 ") * %" PRId64 "%s", axis,
                    node->offset[axis], profile->cells.low[axis], profile->cells.high[axis], profile->stride[axis],
                    suffix);
    fputs("))", self->out);
}

static void write_look_up(const writer *self, const drs_node *node)
{
    if (node->argument)
        fprintf(self->out, "drs_pick(cell.p->reals + %d", node->argument - 1);
    else
        fprintf(self->out, "drs_look_up%s(DRS_TABLE_AT(%s, cell, %" PRId64 ")", node->is_wide ? "_wide" : "",
                real_type(node), drs_table_start(self->problem, node->slot, node->is_wide));
    fprintf(self->out, ", %d, ", self->problem->tables[node->slot].count);
    write_form(self, "$a)", node);
}

static void write_mask(const writer *self, const drs_node *node)
{
    write_form(self, "$a & (DRS_POWER_OF_TWO($b, ", node);
    fprintf(self->out, "v%d) - 1)", node->arguments[1]);
}

static void write_value(const writer *self, const drs_node *node)
{
    FILE *out = self->out;
    switch (node->op) {
    case DRS_OP_CONSTANT:
        write_constant(out, node);
        break;
    case DRS_OP_TAP:
        self->scope->write_tap(out, node, self->scope->context);
        break;
    case DRS_OP_INDEX:
        fprintf(out, "drs_index(cell, %d, %d)", node->slot, node->offset[node->slot]);
        break;
    case DRS_OP_POSITION:
        fprintf(out, "(%s)drs_position(cell, %d, %d)", real_type(node), node->slot, node->offset[node->slot]);
        break;
    case DRS_OP_PROFILE:
        write_profile(self, node);
        break;
    case DRS_OP_TABLE:
        write_look_up(self, node);
        break;
    default:
        if (drs_subgraph_is_mask(self->formula, node))
            write_mask(self, node);
        else if (node->op == DRS_OP_DIVIDE && !node->is_wide && self->problem->grid.real == DRS_FLOAT32 &&
                 self->formula->nodes[node->arguments[1]].op != DRS_OP_CONSTANT)
            write_form(self, "drs_divide($a, $b)", node);
        else if (draws_ahead(node))
            write_form(self, "drs_random(next$n, $x, $y, $z, $a, 0)", node);
        else
            write_form(self, node->is_whole && whole_forms[node->op] ? whole_forms[node->op] : real_forms[node->op],
                       node);
    }
}

void drs_emit_formula(FILE *out, const drs_problem *problem, const drs_subgraph *formula, const drs_emit_scope *scope)
{
    const writer self = {out, problem, formula, scope};
    /* 64 bits take two instructions on a GPU, and keep most CPUs from vectorising. */
    bool *small = drs_allocate((size_t)formula->count, sizeof *small);
    drs_subgraph_mark_small(formula, problem->grid.size, small);
    for (int n = 0; n < formula->count; n++) {
        const drs_node *node = &formula->nodes[n];
        if (scope->marked && !scope->marked[n])
            continue;
        if (draws_ahead(node))
            fprintf(out, "%*sdrs_cell next%d = cell;\n%*snext%d.step++;\n", scope->indent, "", n, scope->indent, "", n);
        const bool may_be_unused = node->op == DRS_OP_CONSTANT && node->is_whole;
        fprintf(out, "%*s%sconst %s v%d = ", scope->indent, "", may_be_unused ? "DRS_MAYBE_UNUSED " : "",
                small[n]         ? "int"
                : node->is_whole ? "drs_whole"
                                 : real_type(node),
                n);
        write_value(&self, node);
        fputs(";\n", out);
    }
    free(small);
}
