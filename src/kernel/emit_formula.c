#include "kernel/emit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* `$a` to `$c` are the arguments, `$s` the slot, and `$x` to `$z` the offsets. */
static const char *const real_forms[DRS_OP_COUNT] = {
    [DRS_OP_STEP] = "cell.step",
    [DRS_OP_UNIFORM] = "cell.uniforms[$s]",
    [DRS_OP_RANDOM] = "drs_random(cell, $x, $y, $z, $a, $s)",
    [DRS_OP_TABLE] = "drs_look_up(drs_table_$s, sizeof drs_table_$s / sizeof(drs_real), $a)",
    [DRS_OP_TO_REAL] = "(drs_real)$a",
    [DRS_OP_TO_WHOLE] = "drs_to_whole($a)",
    [DRS_OP_NEGATE] = "-$a",
    [DRS_OP_ADD] = "$a + $b",
    [DRS_OP_SUBTRACT] = "$a - $b",
    [DRS_OP_MULTIPLY] = "$a * $b",
    [DRS_OP_MODULO] = "drs_real_modulo($a, $b)",
    [DRS_OP_ABS] = "DRS_MATH(fabs)($a)",
    [DRS_OP_MIN] = "$a < $b || $a != $a ? $a : $b",
    [DRS_OP_MAX] = "$a > $b || $a != $a ? $a : $b",
    [DRS_OP_DIVIDE] = "$a / $b",
    [DRS_OP_FMA] = "DRS_MATH(fma)($a, $b, $c)",
    [DRS_OP_SQRT] = "DRS_MATH(sqrt)($a)",
    [DRS_OP_FLOOR] = "DRS_MATH(floor)($a)",
    [DRS_OP_EXP] = "DRS_MATH(exp)($a)",
    [DRS_OP_LOG] = "DRS_MATH(log)($a)",
    [DRS_OP_SIN] = "DRS_MATH(sin)($a)",
    [DRS_OP_COS] = "DRS_MATH(cos)($a)",
    [DRS_OP_TAN] = "DRS_MATH(tan)($a)",
    [DRS_OP_ATAN] = "DRS_MATH(atan)($a)",
    [DRS_OP_TANH] = "DRS_MATH(tanh)($a)",
    [DRS_OP_ERF] = "DRS_MATH(erf)($a)",
    [DRS_OP_ATAN2] = "DRS_MATH(atan2)($a, $b)",
    [DRS_OP_POW] = "DRS_MATH(pow)($a, $b)",
    [DRS_OP_LESS] = "$a < $b",
    [DRS_OP_LESS_EQUAL] = "$a <= $b",
    [DRS_OP_EQUAL] = "$a == $b",
    [DRS_OP_NOT_EQUAL] = "$a != $b",
    [DRS_OP_AND] = "($a != 0) & ($b != 0)",
    [DRS_OP_OR] = "($a != 0) | ($b != 0)",
    [DRS_OP_SELECT] = "$a ? $b : $c",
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

static void write_constant(FILE *out, const drs_node *node)
{
    uint64_t bits;
    memcpy(&bits, &node->real, sizeof bits);
    if (node->is_whole)
        fprintf(out, "(drs_whole)%" PRIu64 "ULL", (uint64_t)node->whole);
    else if (isfinite(node->real))
        fprintf(out, "(drs_real)%a", node->real);
    else
        fprintf(out, "(drs_real)drs_from_bits(%" PRIu64 "ULL)", bits);
}

static void write_form(FILE *out, const char *form, const drs_node *node, const drs_emit_scope *scope)
{
    for (; *form; form++) {
        if (*form != '$') {
            fputc(*form, out);
            continue;
        }
        const char part = *++form;
        if (part > 'c')
            fprintf(out, "%d", part == 's' ? node->slot : node->offset[part - 'x']);
        else if (!scope->marked || scope->marked[node->arguments[part - 'a']])
            fprintf(out, "v%d", node->arguments[part - 'a']);
        else
            scope->write_earlier(out, node->arguments[part - 'a'], scope->context);
    }
}

static void write_value(FILE *out, const drs_grid *grid, const drs_node *node, const drs_emit_scope *scope)
{
    switch (node->op) {
    case DRS_OP_CONSTANT:
        write_constant(out, node);
        break;
    case DRS_OP_TAP:
        scope->write_tap(out, node, scope->context);
        break;
    case DRS_OP_INDEX:
        fprintf(out, "drs_index(cell, %d, %d)", node->slot, node->offset[node->slot]);
        break;
    case DRS_OP_POSITION:
        fprintf(out, "(drs_real)(%a + drs_index(cell, %d, %d) * %a)", grid->origin[node->slot], node->slot,
                node->offset[node->slot], grid->spacing[node->slot]);
        break;
    default:
        write_form(out, node->is_whole && whole_forms[node->op] ? whole_forms[node->op] : real_forms[node->op], node,
                   scope);
    }
}

void drs_emit_formula(FILE *out, const drs_problem *problem, const drs_subgraph *formula, const drs_emit_scope *scope)
{
    /* 64 bits take two instructions on a GPU, and keep most CPUs from vectorising. */
    bool *small = drs_allocate((size_t)formula->count, sizeof *small);
    drs_subgraph_mark_small(formula, problem->grid.size, small);
    for (int n = 0; n < formula->count; n++) {
        const drs_node *node = &formula->nodes[n];
        if (scope->marked && !scope->marked[n])
            continue;
        fprintf(out, "%*sconst %s v%d = ", scope->indent, "",
                small[n]         ? "int"
                : node->is_whole ? "drs_whole"
                                 : "drs_real",
                n);
        if (drs_subgraph_is_mask(formula, node))
            write_form(out, "$a & ($b - 1)", node, scope);
        else
            write_value(out, &problem->grid, node, scope);
        fputs(";\n", out);
    }
    free(small);
}
