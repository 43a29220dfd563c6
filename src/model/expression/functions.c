/* The built-in functions, derivatives and reductions. */
#include "model/expression/expression.h"
#include "model/sections/monitors.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

enum {
    EVERY_AXIS = -1
};

typedef struct built_in built_in;

struct built_in {
    const char *name;
    int least, most; /* arguments */
    int (*make)(drs_parser *parser, const drs_call *call, const built_in *function);
    int detail; /* an operation, a difference or a reduction */
    int axis;
};

static int operation(drs_parser *parser, const drs_call *call, const built_in *function)
{
    drs_node node = drs_node_leaf((drs_op)function->detail, 0);
    for (int a = 0; a < call->count; a++)
        node.arguments[a] = call->arguments[a];
    return drs_formula_add(&parser->loader->formulas, node);
}

static int ricker(drs_parser *parser, const drs_call *call, const built_in *function)
{
    (void)function;
    drs_formulas *formulas = &parser->loader->formulas;
    const int rate =
        drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_number(formulas, M_PI), call->arguments[1]);
    const int phase = drs_formula_binary(formulas, DRS_OP_MULTIPLY, rate, call->arguments[0]);
    const int square = drs_formula_binary(formulas, DRS_OP_MULTIPLY, phase, phase);
    const int twice = drs_formula_binary(formulas, DRS_OP_ADD, square, square);
    const int shape = drs_formula_binary(formulas, DRS_OP_SUBTRACT, drs_formula_whole(formulas, 1), twice);
    const int decay = drs_formula_unary(formulas, DRS_OP_EXP, drs_formula_unary(formulas, DRS_OP_NEGATE, square));
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, shape, decay);
}

static int extreme(drs_parser *parser, const drs_call *call, const built_in *function)
{
    int result = call->arguments[0];
    for (int a = 1; a < call->count; a++)
        result = drs_formula_binary(&parser->loader->formulas, (drs_op)function->detail, result, call->arguments[a]);
    return result;
}

static int sign(drs_parser *parser, const drs_call *call, const built_in *function)
{
    (void)function;
    drs_formulas *formulas = &parser->loader->formulas;
    const int value = call->arguments[0];
    int result = drs_formula_unary(formulas, DRS_OP_ABS, value); /* for 0 and NaN */
    for (int side = -1; side <= 1; side += 2) {
        const int holds = drs_formula_binary(formulas, DRS_OP_LESS, side < 0 ? value : 0, side < 0 ? 0 : value);
        result =
            drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, holds, drs_formula_whole(formulas, side), result));
    }
    return result;
}

static int draw(drs_parser *parser, const drs_call *call, int seed)
{
    if (parser->scope->kind == DRS_SCOPE_CONSTANT) {
        drs_mistake(&parser->loader->messages, call->whole, "%.*s() differs by cell, but a constant is needed here",
                    DRS_SPAN(call->name));
        return 0;
    }
    drs_formulas *formulas = &parser->loader->formulas;
    const drs_instant *instant = parser->scope->instant;
    const drs_stage_draft *stage = !instant                      ? NULL
                                   : instant->stage->is_backward ? instant->stage->reversed
                                                                 : instant->stage;
    if (stage && stage->number > 0) /* above the bits that the step adds to the key */
        seed = drs_formula_binary(formulas, DRS_OP_ADD, drs_formula_unary(formulas, DRS_OP_TO_WHOLE, seed),
                                  drs_formula_whole(formulas, stage->number * drs_max_steps));
    drs_node node = drs_node_of(DRS_OP_RANDOM, seed, DRS_NO_NODE, DRS_NO_NODE);
    node.slot = parser->scope->kind == DRS_SCOPE_INITIAL ? DRS_DRAW_OF_INITIAL : DRS_DRAW_OF_STEP;
    return drs_formula_add(formulas, node);
}

static int random_number(drs_parser *parser, const drs_call *call, const built_in *function)
{
    (void)function;
    return draw(parser, call, call->arguments[0]);
}

/* Any draw of the forward run, as derived lines need it. */
static int redraw(drs_parser *parser, const drs_call *call, const built_in *function)
{
    (void)function;
    drs_formulas *formulas = &parser->loader->formulas;
    const int seed = drs_formula_unary(formulas, DRS_OP_TO_WHOLE, call->arguments[0]);
    const int sum = drs_formula_binary(formulas, DRS_OP_ADD, seed, call->arguments[1]);
    drs_node node = drs_node_of(DRS_OP_RANDOM, sum, DRS_NO_NODE, DRS_NO_NODE);
    node.slot =
        drs_small_whole(parser, call->arguments[2], call->texts[2], "the kind of draw", 0, DRS_DRAW_OF_NEXT_STEP);
    if (parser->scope->kind != DRS_SCOPE_UNUSED && parser->scope->kind != DRS_SCOPE_MONITOR &&
        !drs_scope_goes_back(parser->scope))
        drs_mistake(&parser->loader->messages, call->whole, "redraw() has a value only in backward lines and monitors");
    return drs_formula_add(formulas, node);
}

/* Box and Muller's, from two seeds that are far from any that a run file gives to random(). */
static int normal_number(drs_parser *parser, const drs_call *call, const built_in *function)
{
    (void)function;
    drs_formulas *formulas = &parser->loader->formulas;
    const int seed = drs_formula_unary(formulas, DRS_OP_TO_WHOLE, call->arguments[0]);
    int draws[2];
    for (int n = 0; n < 2; n++)
        draws[n] =
            draw(parser, call,
                 drs_formula_binary(formulas, DRS_OP_ADD, seed, drs_formula_whole(formulas, INT64_C(1) << (60 + n))));
    const int positive = drs_formula_binary(formulas, DRS_OP_SUBTRACT, drs_formula_whole(formulas, 1), draws[0]);
    const int square = drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_whole(formulas, -2),
                                          drs_formula_unary(formulas, DRS_OP_LOG, positive));
    const int radius = drs_formula_unary(formulas, DRS_OP_SQRT, square);
    const int angle = drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_number(formulas, 2 * M_PI), draws[1]);
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, radius, drs_formula_unary(formulas, DRS_OP_COS, angle));
}

static int order_of(drs_parser *parser, const drs_call *call)
{
    if (call->count < 2)
        return 2;
    const int order = drs_small_whole(parser, call->arguments[1], call->texts[1], "the order", 2, DRS_MAX_ORDER);
    if (order % 2 && parser->scope->kind != DRS_SCOPE_UNUSED)
        drs_mistake(&parser->loader->messages, call->texts[1], "the order of accuracy must be even");
    return order;
}

static int axis_of(drs_parser *parser, const drs_call *call, const built_in *function)
{
    const drs_grid *grid = &parser->loader->problem->grid;
    if (function->axis == grid->dimensions)
        drs_mistake(&parser->loader->messages, call->name, "a 2D grid has the axes x and y, and no derivative along z");
    return drs_axis_of(grid, function->axis);
}

static int derivative(drs_parser *parser, const drs_call *call, const built_in *function)
{
    const int axis = axis_of(parser, call, function);
    return drs_formula_derivative(&parser->loader->formulas, call->arguments[0], (drs_difference)function->detail, axis,
                                  order_of(parser, call), parser->loader->problem->grid.spacing[axis]);
}

/* Along one axis, or all. */
static int curvature(drs_parser *parser, const drs_call *call, const built_in *function)
{
    drs_loader *loader = parser->loader;
    const drs_grid *grid = &loader->problem->grid;
    const int only = function->axis == EVERY_AXIS ? EVERY_AXIS : axis_of(parser, call, function);
    double spacing[DRS_AXES] = {0};
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        spacing[axis] = only == EVERY_AXIS || only == axis ? grid->spacing[axis] : 0;
    }
    const int order = order_of(parser, call);
    if (loader->messages.failed)
        return 0;
    return drs_formula_curvature(&loader->formulas, call->arguments[0], spacing, order);
}

static int reduction(drs_parser *parser, const drs_call *call, const built_in *function)
{
    drs_loader *loader = parser->loader;
    const int argument = call->arguments[0];
    if (parser->scope->kind == DRS_SCOPE_UNUSED)
        return argument;
    if (parser->scope->kind != DRS_SCOPE_MONITOR)
        drs_mistake(&loader->messages, call->whole, "%s() of one argument is a reduction, which only [monitor] allows",
                    function->name);
    else if (loader->formulas.facts[argument].reads & DRS_READS_REDUCTION)
        drs_mistake(&loader->messages, call->texts[0], "a reduction cannot read monitors or other reductions");
    return drs_reduction_formula(loader, argument, (drs_reduction)function->detail, call->whole);
}

/* A run file cannot define these names. */
static const built_in reserved[] = {
    {"sqrt", 1, 1, operation, DRS_OP_SQRT, 0},
    {"abs", 1, 1, operation, DRS_OP_ABS, 0},
    {"exp", 1, 1, operation, DRS_OP_EXP, 0},
    {"log", 1, 1, operation, DRS_OP_LOG, 0},
    {"sin", 1, 1, operation, DRS_OP_SIN, 0},
    {"cos", 1, 1, operation, DRS_OP_COS, 0},
    {"tan", 1, 1, operation, DRS_OP_TAN, 0},
    {"atan", 1, 1, operation, DRS_OP_ATAN, 0},
    {"atan2", 2, 2, operation, DRS_OP_ATAN2, 0},
    {"tanh", 1, 1, operation, DRS_OP_TANH, 0},
    {"erf", 1, 1, operation, DRS_OP_ERF, 0},
    {"floor", 1, 1, operation, DRS_OP_FLOOR, 0},
    {"pow", 2, 2, operation, DRS_OP_POW, 0},
    {"min", 2, DRS_MAX_ARGUMENTS, extreme, DRS_OP_MIN, 0},
    {"max", 2, DRS_MAX_ARGUMENTS, extreme, DRS_OP_MAX, 0},
    {"where", 3, 3, operation, DRS_OP_SELECT, 0},
    {"ricker", 2, 2, ricker, 0, 0},
    {"random", 1, 1, random_number, 0, 0},
    {"laplace", 1, 2, curvature, 0, EVERY_AXIS},
    {"diff_x", 1, 2, derivative, DRS_CENTRED, 0},
    {"diff_y", 1, 2, derivative, DRS_CENTRED, 1},
    {"diff_z", 1, 2, derivative, DRS_CENTRED, 2},
    {"diff2_x", 1, 2, curvature, 0, 0},
    {"diff2_y", 1, 2, curvature, 0, 1},
    {"diff2_z", 1, 2, curvature, 0, 2},
    {"forward_x", 1, 2, derivative, DRS_FORWARD, 0},
    {"forward_y", 1, 2, derivative, DRS_FORWARD, 1},
    {"forward_z", 1, 2, derivative, DRS_FORWARD, 2},
    {"backward_x", 1, 2, derivative, DRS_BACKWARD, 0},
    {"backward_y", 1, 2, derivative, DRS_BACKWARD, 1},
    {"backward_z", 1, 2, derivative, DRS_BACKWARD, 2},
    {0},
};

/* A name that a run file defines hides these, so that adding one here breaks no file. */
static const built_in others[] = {
    {"sign", 1, 1, sign, 0, 0},
    {"round", 1, 1, operation, DRS_OP_ROUND, 0},
    {"sinh", 1, 1, operation, DRS_OP_SINH, 0},
    {"cosh", 1, 1, operation, DRS_OP_COSH, 0},
    {"asin", 1, 1, operation, DRS_OP_ASIN, 0},
    {"acos", 1, 1, operation, DRS_OP_ACOS, 0},
    {"erfc", 1, 1, operation, DRS_OP_ERFC, 0},
    {"log10", 1, 1, operation, DRS_OP_LOG10, 0},
    {"normal", 1, 1, normal_number, 0, 0},
    {"redraw", 3, 3, redraw, 0, 0},
    {0},
};

/* They mean something only in [monitor], so `sum` and `mean` stay free as names. */
static const built_in reductions[] = {
    {"sum", 1, 1, reduction, DRS_REDUCE_SUM, 0},
    {"mean", 1, 1, reduction, DRS_REDUCE_MEAN, 0},
    {"min", 1, 1, reduction, DRS_REDUCE_MIN, 0},
    {"max", 1, 1, reduction, DRS_REDUCE_MAX, 0},
    {0},
};

static const built_in *find(const built_in *table, drs_span name)
{
    for (; table->name; table++)
        if (drs_span_is(name, table->name))
            return table;
    return NULL;
}

static const built_in *find_function(drs_span name)
{
    const built_in *function = find(reserved, name);
    return function ? function : find(others, name);
}

bool drs_is_built_in_function(drs_span name)
{
    return find_function(name);
}

bool drs_is_reserved_function(drs_span name)
{
    return find(reserved, name);
}

static bool has_same_letters(drs_span word, drs_span name)
{
    int counts[UCHAR_MAX + 1] = {0};
    for (int i = 0; i < name.length; i++)
        counts[(unsigned char)name.at[i]]++;
    bool same = word.length == name.length;
    for (int i = 0; i < word.length && same; i++)
        same = counts[tolower((unsigned char)word.at[i])]-- > 0;
    return same;
}

/* From the first digit or underscore on, or else the last letter: what tells diff2_x from diff_xx. */
static drs_span ending_of(drs_span name)
{
    int start = 0;
    while (start + 1 < name.length && isalpha((unsigned char)name.at[start]))
        start++;
    return (drs_span){name.at + start, name.length - start};
}

/* One letter more or less makes another function of a short name, as in asinh, log2 or sinc. */
static bool may_be_typed_as(drs_span name, drs_span word)
{
    return has_same_letters(word, name) || (name.length >= 6 && drs_span_equals(ending_of(word), ending_of(name)));
}

void drs_guess_function(drs_guess *guess)
{
    static const char *const synonyms[][2] = {
        {"ln", "log"},      {"arcsin", "asin"}, {"arccos", "acos"},  {"arctan", "atan"},       {"arctan2", "atan2"},
        {"fabs", "abs"},    {"sgn", "sign"},    {"rint", "round"},   {"power", "pow"},         {"minimum", "min"},
        {"maximum", "max"}, {"rand", "random"}, {"randn", "normal"}, {"laplacian", "laplace"}, {"if", "where"}};
    for (size_t n = 0; n < sizeof synonyms / sizeof *synonyms; n++)
        if (drs_span_is_word(guess->word, synonyms[n][0]))
            *guess = (drs_guess){.word = guess->word, .best = drs_span_of(synonyms[n][1])};
    const built_in *const tables[] = {reserved, others, reductions};
    for (size_t n = 0; n < sizeof tables / sizeof(const built_in *); n++)
        for (const built_in *function = tables[n]; function->name; function++)
            if (may_be_typed_as(drs_span_of(function->name), guess->word))
                drs_guess_consider(guess, drs_span_of(function->name));
}

bool drs_check_argument_count(drs_parser *parser, const drs_call *call, int least, int most)
{
    if (call->count < least || call->count > most)
        drs_mistake(&parser->loader->messages, call->whole, "'%.*s' takes %s%d argument%s, not %d%s",
                    DRS_SPAN(call->name),
                    least == most ? ""
                    : least == 1  ? "1 or "
                                  : "2 to ",
                    most, most == 1 ? "" : "s", call->count, call->count > most ? drs_comma_hint(call->whole) : "");
    return !parser->loader->messages.failed;
}

int drs_call_built_in(drs_parser *parser, const drs_call *call)
{
    const built_in *function = find_function(call->name);
    const built_in *reducing = find(reductions, call->name);
    if (reducing && (!function || call->count == 1))
        function = reducing;
    if (!function)
        return DRS_NO_NODE;
    return drs_check_argument_count(parser, call, function->least, function->most)
               ? function->make(parser, call, function)
               : 0;
}
