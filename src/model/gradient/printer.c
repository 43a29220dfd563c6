#include "model/gradient/printer.h"

#include "model/expression/names.h"
#include "model/sections/monitors.h"

#include <inttypes.h>

typedef enum {
    LOOSE,
    SUM,
    PRODUCT,
    OPERAND
} binding;

static const struct {
    const char *text;
    binding level; /* OPERAND for a function */
} spellings[DRS_OP_COUNT] = {
    [DRS_OP_ADD] = {"+", SUM},           [DRS_OP_SUBTRACT] = {"-", SUM},      [DRS_OP_MULTIPLY] = {"*", PRODUCT},
    [DRS_OP_DIVIDE] = {"/", PRODUCT},    [DRS_OP_MODULO] = {"%", PRODUCT},    [DRS_OP_LESS] = {"<", LOOSE},
    [DRS_OP_LESS_EQUAL] = {"<=", LOOSE}, [DRS_OP_EQUAL] = {"==", LOOSE},      [DRS_OP_NOT_EQUAL] = {"!=", LOOSE},
    [DRS_OP_AND] = {"&&", LOOSE},        [DRS_OP_OR] = {"||", LOOSE},         [DRS_OP_SELECT] = {"where", OPERAND},
    [DRS_OP_ABS] = {"abs", OPERAND},     [DRS_OP_MIN] = {"min", OPERAND},     [DRS_OP_MAX] = {"max", OPERAND},
    [DRS_OP_SQRT] = {"sqrt", OPERAND},   [DRS_OP_FLOOR] = {"floor", OPERAND}, [DRS_OP_TO_WHOLE] = {"floor", OPERAND},
    [DRS_OP_ROUND] = {"round", OPERAND}, [DRS_OP_EXP] = {"exp", OPERAND},     [DRS_OP_LOG] = {"log", OPERAND},
    [DRS_OP_SIN] = {"sin", OPERAND},     [DRS_OP_COS] = {"cos", OPERAND},     [DRS_OP_TAN] = {"tan", OPERAND},
    [DRS_OP_ATAN] = {"atan", OPERAND},   [DRS_OP_TANH] = {"tanh", OPERAND},   [DRS_OP_ERF] = {"erf", OPERAND},
    [DRS_OP_SINH] = {"sinh", OPERAND},   [DRS_OP_COSH] = {"cosh", OPERAND},   [DRS_OP_ASIN] = {"asin", OPERAND},
    [DRS_OP_ACOS] = {"acos", OPERAND},   [DRS_OP_ERFC] = {"erfc", OPERAND},   [DRS_OP_LOG10] = {"log10", OPERAND},
    [DRS_OP_ATAN2] = {"atan2", OPERAND}, [DRS_OP_POW] = {"pow", OPERAND},
};

const char *drs_derived_name(drs_loader *loader, const char *prefix, const char *rest)
{
    const char *name = drs_arena_adopt(loader->arena, drs_format("%s_%s", prefix, rest));
    const drs_name *known = drs_name_find(loader, drs_span_of(name));
    const int monitor = drs_monitor_named(loader, drs_span_of(name));
    if (known || monitor >= 0)
        drs_mistake(&loader->messages, known ? known->name : loader->monitors[monitor].name,
                    "[gradient] needs the name '%s': choose another here", name);
    return name;
}

const char *drs_printer_new_name(drs_printer *printer)
{
    const char *number = drs_arena_adopt(printer->loader->arena, drs_format("%d", ++printer->name_count));
    return drs_derived_name(printer->loader, "adjoint", number);
}

void drs_printer_begin(drs_printer *printer, const drs_stage_draft *stage)
{
    const size_t count = (size_t)printer->loader->formulas.builder.graph.count;
    printer->stage = stage;
    printer->uses = drs_arena_allocate(printer->loader->arena, count, sizeof(int));
    printer->helpers = drs_arena_allocate(printer->loader->arena, count, sizeof(char *));
}

static const drs_node *node_of(const drs_printer *printer, int formula)
{
    return drs_formula_node(&printer->loader->formulas, formula);
}

/* The name that the backward lines of the stage have for the formula, or NULL. Their `t` may be another one. */
static const char *name_in_stage(const drs_printer *printer, int formula)
{
    const drs_stage_draft *stage = printer->stage;
    for (int source = 0; source < printer->loader->problem->source_count && formula != 0; source++)
        if (stage->signals[source] == formula)
            return "signal";
    return formula == stage->in_lines.step                         ? "step"
           : formula == stage->in_lines.iteration                  ? "iteration"
           : formula == stage->in_lines.time && stage->number == 0 ? "t"
                                                                   : NULL;
}

static bool is_a_word(const drs_printer *printer, int formula)
{
    return node_of(printer, formula)->arguments[0] == DRS_NO_NODE || name_in_stage(printer, formula);
}

static int without_conversion(const drs_printer *printer, int formula)
{
    const drs_node *node = node_of(printer, formula);
    return node->op == DRS_OP_TO_REAL ? node->arguments[0] : formula;
}

void drs_printer_announce(drs_printer *printer, int formula)
{
    formula = without_conversion(printer, formula);
    const drs_node *node = node_of(printer, formula);
    const int *arguments = node->arguments;
    if (printer->uses[formula]++ > 0 || name_in_stage(printer, formula))
        return;
    if ((int)node->op == DRS_OP_REDUCTION)
        drs_printer_announce(printer, printer->loader->reduced[node->slot / DRS_REDUCE_KINDS]);
    for (int a = 0; a < DRS_NODE_ARGUMENTS && arguments[a] != DRS_NO_NODE; a++)
        drs_printer_announce(printer, arguments[a]);
}

static void print(drs_printer *printer, FILE *out, int formula, binding least);

static char axis_number(const drs_printer *printer, int axis)
{
    return (char)(drs_axis_letter(&printer->loader->problem->grid, axis) - 'x');
}

/* A run file's own name may hide a built-in one. */
static const char *unhidden(drs_printer *printer, const char *word)
{
    const drs_name *hiding = drs_name_find(printer->loader, drs_span_of(word));
    if (hiding)
        drs_mistake(&printer->loader->messages, hiding->name, "[gradient] needs the name '%s': choose another here",
                    word);
    return word;
}

/* Numbers are read as doubles, but whole ones are multiplied and added exactly. */
static void print_whole(FILE *out, int64_t value)
{
    const int64_t unit = INT64_C(1) << 32;
    if (value > drs_max_steps || value < -drs_max_steps)
        fprintf(out, "(%" PRId64 " * %" PRId64 " + %" PRId64 ")", value / unit, unit, value % unit);
    else
        fprintf(out, value < 0 ? "(%" PRId64 ")" : "%" PRId64, value);
}

static void print_slope(drs_printer *printer, FILE *out, int slot)
{
    if (!printer->slope_names[slot])
        printer->slope_names[slot] = drs_printer_new_name(printer);
    if (printer->slopes[slot].is_cell)
        fprintf(out, "%s(%s)", unhidden(printer, "cell_of"), printer->slope_names[slot]);
    else
        fputs(printer->slope_names[slot], out);
}

static void print_reduction(drs_printer *printer, FILE *out, int slot)
{
    static const char *const names[] = {
        [DRS_REDUCE_SUM] = "sum", [DRS_REDUCE_MEAN] = "mean", [DRS_REDUCE_MIN] = "min", [DRS_REDUCE_MAX] = "max"};
    fprintf(out, "%s(", unhidden(printer, names[slot % DRS_REDUCE_KINDS]));
    print(printer, out, printer->loader->reduced[slot / DRS_REDUCE_KINDS], LOOSE);
    fputc(')', out);
}

static void print_word(drs_printer *printer, FILE *out, int formula)
{
    const drs_node *node = node_of(printer, formula);
    const char *name = name_in_stage(printer, formula);
    if (name)
        fputs(formula == printer->stage->in_lines.iteration ? unhidden(printer, name) : name, out);
    else if (node->op == DRS_OP_CONSTANT && node->is_whole)
        print_whole(out, node->whole);
    else if (node->op == DRS_OP_CONSTANT && isfinite(node->real))
        fprintf(out, signbit(node->real) ? "(%.17g)" : "%.17g", node->real);
    else if (node->op == DRS_OP_TAP)
        fputs(printer->tap_names[node->slot], out);
    else if (node->op == DRS_OP_INDEX || node->op == DRS_OP_POSITION)
        fputc((node->op == DRS_OP_INDEX ? 'i' : 'x') + axis_number(printer, node->slot), out);
    else if (node->op == DRS_OP_STEP)
        fprintf(out, "(step * %d + %s)", DRS_STAGE_STRIDE, unhidden(printer, "iteration"));
    else if ((int)node->op == DRS_OP_LAST)
        print_slope(printer, out, node->slot);
    else if ((int)node->op == DRS_OP_REDUCTION)
        print_reduction(printer, out, node->slot);
    else
        drs_cannot_differentiate(printer->loader, printer->where, "this run: a slope is infinite, NaN or a monitor");
}

static void print_offset(const drs_printer *printer, FILE *out, const drs_node *node)
{
    const drs_grid *grid = &printer->loader->problem->grid;
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        fprintf(out, "%s%d", user_axis ? ", " : "[", node->offset[drs_axis_of(grid, user_axis)]);
    fputc(']', out);
}

static drs_span function_name(drs_printer *printer, const drs_node *node)
{
    drs_loader *loader = printer->loader;
    for (const drs_name *name = loader->names; name < loader->names + loader->name_count; name++)
        if (node->op == DRS_OP_TABLE && name->kind == DRS_NAME_TABLE && name->value == node->slot)
            return name->name;
    const char *text = node->op < DRS_OP_COUNT ? spellings[node->op].text : NULL;
    if (!text)
        drs_cannot_differentiate(loader, printer->where, "this run: a slope has an operation that it does not know");
    return drs_span_of(text ? unhidden(printer, text) : "");
}

/* What stages and normal() add to a seed stands apart, since a sum with a real seed would be rounded. */
static void print_random(drs_printer *printer, FILE *out, const drs_node *node)
{
    int seed = node->arguments[0];
    uint64_t added = 0;
    for (const drs_node *sum;
         (sum = node_of(printer, seed))->op == DRS_OP_ADD && node_of(printer, sum->arguments[1])->op == DRS_OP_CONSTANT;
         seed = sum->arguments[0])
        added += (uint64_t)node_of(printer, sum->arguments[1])->whole;
    fprintf(out, "%s(", unhidden(printer, "redraw"));
    print(printer, out, seed, LOOSE);
    fputs(", ", out);
    print_whole(out, (int64_t)added);
    fprintf(out, ", %d)", node->slot);
    if (node->offset[0] != 0 || node->offset[1] != 0 || node->offset[2] != 0)
        print_offset(printer, out, node);
}

static void print_call(drs_printer *printer, FILE *out, const drs_node *node)
{
    const drs_span name = function_name(printer, node);
    fprintf(out, "%.*s", DRS_SPAN(name));
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++) {
        fputs(a ? ", " : "(", out);
        print(printer, out, node->arguments[a], LOOSE);
    }
    fputc(')', out);
}

static void print_operation(drs_printer *printer, FILE *out, const drs_node *node, binding least)
{
    const bool is_spelt = node->op < DRS_OP_COUNT && spellings[node->op].text;
    const binding level = is_spelt ? spellings[node->op].level : OPERAND;
    if ((int)node->op == DRS_OP_SHIFT) {
        print(printer, out, node->arguments[0], OPERAND);
        print_offset(printer, out, node);
    } else if (node->op == DRS_OP_RANDOM) {
        print_random(printer, out, node);
    } else if ((int)node->op == DRS_OP_MISFIT) {
        fprintf(out, "%s(%s)", unhidden(printer, "misfit"), printer->loader->problem->receivers[node->slot].name);
    } else if ((int)node->op == DRS_OP_TIME) {
        fputc('(', out);
        print(printer, out, node->arguments[0], PRODUCT);
        fputs(" * dt)", out);
    } else if (node->op == DRS_OP_NEGATE) {
        fputs("(-", out);
        print(printer, out, node->arguments[0], OPERAND);
        fputc(')', out);
    } else if (level == OPERAND) {
        print_call(printer, out, node);
    } else {
        fputs(level < least ? "(" : "", out);
        print(printer, out, node->arguments[0], level == LOOSE ? SUM : level);
        fprintf(out, " %s ", spellings[node->op].text);
        print(printer, out, node->arguments[1], level + 1);
        fputs(level < least ? ")" : "", out);
    }
}

static void define_helper(drs_printer *printer, int formula)
{
    drs_text text;
    print_operation(printer, drs_text_open(&text), node_of(printer, formula), LOOSE);
    const char *body = drs_arena_adopt(printer->loader->arena, drs_text_close(&text));
    printer->helpers[formula] = drs_printer_new_name(printer);
    fprintf(printer->definitions, "%s = %s\n", printer->helpers[formula], body);
}

static void print(drs_printer *printer, FILE *out, int formula, binding least)
{
    formula = without_conversion(printer, formula);
    const drs_node *node = node_of(printer, formula);
    if (is_a_word(printer, formula)) {
        print_word(printer, out, formula);
    } else if (printer->uses[formula] == 1 || (int)node->op == DRS_OP_SHIFT) {
        printer->uses[without_conversion(printer, node->arguments[0])] += printer->uses[formula] > 1;
        print_operation(printer, out, node, least);
    } else {
        if (!printer->helpers[formula])
            define_helper(printer, formula);
        fputs(printer->helpers[formula], out);
    }
}

const char *drs_printer_text(drs_printer *printer, int formula)
{
    drs_text text;
    print(printer, drs_text_open(&text), formula, LOOSE);
    return drs_arena_adopt(printer->loader->arena, drs_text_close(&text));
}
