#include "model/expression/expression.h"

#include "model/points/observed.h"

#include "model/sections/extremes.h"
#include "model/sections/monitors.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_NESTING = 256,
    MAX_OPERANDS = 1000000
};

static int parse_or(drs_parser *parser);

static int binary(drs_parser *parser, drs_op op, int a, int b)
{
    return drs_formula_binary(&parser->loader->formulas, op, a, b);
}

static drs_span since(const drs_parser *parser, const char *start)
{
    return drs_span_between(start, parser->lexer.taken_end > start ? parser->lexer.taken_end : start);
}

static int parse_number(drs_parser *parser)
{
    drs_formulas *formulas = &parser->loader->formulas;
    const drs_span token = drs_lexer_take(&parser->lexer);
    char *digits = drs_format("%.*s", token.length, token.at);
    char *end = NULL;
    errno = 0;
    const int64_t whole = strtoll(digits, &end, 10);
    const bool is_whole = errno == 0 && *end == '\0';
    const double real = strtod(digits, NULL);
    free(digits);
    if (isinf(real))
        drs_mistake(parser->lexer.messages, token, "this number is too large");
    return is_whole ? drs_formula_whole(formulas, whole) : drs_formula_number(formulas, real);
}

/* list = [or {"," or}] closer */
static void parse_list(drs_parser *parser, const char *closer, drs_call *call)
{
    drs_lexer *lexer = &parser->lexer;
    for (bool more = !drs_lexer_at(lexer, closer); more; more = drs_lexer_accept(lexer, ",")) {
        const char *start = lexer->token.at;
        if (call->count == DRS_MAX_ARGUMENTS) {
            drs_mistake(lexer->messages, lexer->token, "more than the limit of %d arguments", DRS_MAX_ARGUMENTS);
            return;
        }
        call->arguments[call->count] = parse_or(parser);
        call->texts[call->count++] = since(parser, start);
    }
    drs_lexer_expect(lexer, closer);
    call->whole = since(parser, call->name.at);
}

/* Looks ahead, from just inside the bracket, for the single argument that tells max(u) from max(a, b). */
static bool is_reduction(const drs_parser *parser, drs_span name)
{
    if (parser->scope->kind != DRS_SCOPE_MONITOR || !(drs_span_is(name, "sum") || drs_span_is(name, "mean") ||
                                                      drs_span_is(name, "min") || drs_span_is(name, "max")))
        return false;
    int depth = 0;
    for (const char *at = parser->lexer.token.at; at < drs_span_end(parser->lexer.whole) && depth >= 0; at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (*at == ',' && depth == 0)
            return false;
    }
    return true;
}

static const struct {
    const char *name;
    int (*formula)(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name);
} calls_of_names[] = {
    {"previous", drs_monitor_previous}, {"misfit", drs_misfit_formula}, {"cell_of", drs_cell_of_formula}, {0}};

/* call = ("previous" | "misfit" | "cell_of") "(" name ")" | name "(" list */
static int parse_call(drs_parser *parser, drs_span name)
{
    for (int n = 0; calls_of_names[n].name; n++) {
        if (!drs_is_unhidden(parser, name, calls_of_names[n].name))
            continue;
        const drs_span argument = drs_lexer_expect_name(&parser->lexer);
        drs_lexer_expect(&parser->lexer, ")");
        return parser->lexer.messages->failed
                   ? 0
                   : calls_of_names[n].formula(parser->loader, parser->scope, name, argument);
    }
    drs_call call = {.name = name};
    const bool reduces = is_reduction(parser, name);
    parser->reduction_depth += reduces;
    parse_list(parser, ")", &call);
    parser->reduction_depth -= reduces;
    return parser->lexer.messages->failed ? 0 : drs_resolve_call(parser, &call);
}

/* primary = number | call | name ["'"] | "(" or ")" */
static int parse_primary(drs_parser *parser)
{
    drs_lexer *lexer = &parser->lexer;
    if (lexer->kind == DRS_TOKEN_NUMBER)
        return parse_number(parser);
    if (lexer->kind == DRS_TOKEN_NAME) {
        const drs_span name = drs_lexer_take(lexer);
        if (drs_lexer_accept(lexer, "("))
            return parse_call(parser, name);
        const bool is_primed = drs_lexer_accept(lexer, "'");
        return lexer->messages->failed ? 0 : drs_resolve_name(parser, name, is_primed);
    }
    if (!drs_lexer_accept(lexer, "(")) {
        drs_lexer_reject(lexer, "a number, a name or '('");
        return 0;
    }
    const int inner = parse_or(parser);
    if (!drs_lexer_accept(lexer, ")"))
        drs_lexer_reject(lexer, "an operator or ')'");
    return inner;
}

int drs_small_whole(drs_parser *parser, int formula, drs_span text, const char *what, int least, int most)
{
    const drs_formulas *formulas = &parser->loader->formulas;
    const double value = formulas->facts[formula].reads ? NAN : drs_formula_value(formulas, formula).real;
    if (value >= least && value <= most && value == floor(value))
        return (int)value;
    /* The arguments of an unused function are made up. */
    if (parser->scope->kind != DRS_SCOPE_UNUSED || !parser->within || parser->within->argument_count == 0)
        drs_mistake(parser->lexer.messages, text, "%s must be a constant whole number from %d to %d", what, least,
                    most);
    return least;
}

/* offsets = "[" list */
static int parse_offsets(drs_parser *parser, int formula)
{
    const drs_grid *grid = &parser->loader->problem->grid;
    drs_call list = {.name = drs_lexer_take(&parser->lexer)};
    parse_list(parser, "]", &list);
    if (list.count != grid->dimensions)
        drs_mistake(parser->lexer.messages, list.whole, "a %dD grid takes %d offsets, not %d", grid->dimensions,
                    grid->dimensions, list.count);
    int offset[DRS_AXES] = {0};
    for (int axis = 0; axis < list.count && !parser->lexer.messages->failed; axis++)
        offset[drs_axis_of(grid, axis)] =
            drs_small_whole(parser, list.arguments[axis], list.texts[axis], "an offset", -DRS_MAX_REACH, DRS_MAX_REACH);
    return drs_formula_shift(&parser->loader->formulas, formula, offset);
}

static int parse_unary(drs_parser *parser);

/* power = primary {offsets} [("^" | "**") unary] */
static int parse_power(drs_parser *parser)
{
    int base = parse_primary(parser);
    while (drs_lexer_at(&parser->lexer, "["))
        base = parse_offsets(parser, base);
    if (drs_lexer_accept(&parser->lexer, "^") || drs_lexer_accept(&parser->lexer, "**"))
        return binary(parser, DRS_OP_POW, base, parse_unary(parser));
    return base;
}

/* Every recursion passes through parse_unary, so the limits are checked here. */
static bool within_limits(drs_parser *parser)
{
    drs_loader *loader = parser->loader;
    if (loader->nesting > MAX_NESTING)
        drs_mistake(&loader->messages, parser->lexer.token,
                    "brackets, calls and helpers are nested deeper than the limit of %d", MAX_NESTING);
    if (++loader->operands > MAX_OPERANDS || loader->formulas.builder.exhausted)
        drs_mistake(&loader->messages, parser->lexer.token,
                    "the expanded expressions are too large: the limits are %d operations, and %d in a row",
                    DRS_MAX_NODES, DRS_MAX_DEPTH);
    return !loader->messages.failed;
}

/* unary = ("-" | "+" | "!") unary | power */
static int parse_unary(drs_parser *parser)
{
    if (!within_limits(parser))
        return 0;
    int formula = 0;
    parser->loader->nesting++;
    if (drs_lexer_accept(&parser->lexer, "-"))
        formula = drs_formula_unary(&parser->loader->formulas, DRS_OP_NEGATE, parse_unary(parser));
    else if (drs_lexer_accept(&parser->lexer, "+"))
        formula = parse_unary(parser);
    else if (drs_lexer_accept(&parser->lexer, "!"))
        formula = binary(parser, DRS_OP_EQUAL, parse_unary(parser), 0);
    else
        formula = parse_power(parser);
    parser->loader->nesting--;
    return formula;
}

typedef struct {
    const char *symbol;
    drs_op op;
} infix;

/* Takes the current token if it is one of the operators, which end with a NULL symbol. */
static const infix *accept_infix(drs_parser *parser, const infix *operators)
{
    for (; operators->symbol; operators++)
        if (drs_lexer_accept(&parser->lexer, operators->symbol))
            return operators;
    return NULL;
}

static int parse_left_to_right(drs_parser *parser, const infix *operators, int (*parse_operand)(drs_parser *))
{
    int formula = parse_operand(parser);
    for (const infix *found; (found = accept_infix(parser, operators));)
        formula = binary(parser, found->op, formula, parse_operand(parser));
    return formula;
}

/* product = unary {("*" | "/" | "%") unary} */
static int parse_product(drs_parser *parser)
{
    static const infix operators[] = {{"*", DRS_OP_MULTIPLY}, {"/", DRS_OP_DIVIDE}, {"%", DRS_OP_MODULO}, {0}};
    return parse_left_to_right(parser, operators, parse_unary);
}

/* sum = product {("+" | "-") product} */
static int parse_sum(drs_parser *parser)
{
    static const infix operators[] = {{"+", DRS_OP_ADD}, {"-", DRS_OP_SUBTRACT}, {0}};
    return parse_left_to_right(parser, operators, parse_product);
}

/* comparison = sum [("<" | "<=" | ">" | ">=" | "==" | "!=") sum] */
static int parse_comparison(drs_parser *parser)
{
    static const infix operators[] = {{"<", DRS_OP_LESS},
                                      {"<=", DRS_OP_LESS_EQUAL},
                                      {">", DRS_OP_LESS},
                                      {">=", DRS_OP_LESS_EQUAL},
                                      {"==", DRS_OP_EQUAL},
                                      {"!=", DRS_OP_NOT_EQUAL},
                                      {0}};
    const int left = parse_sum(parser);
    const infix *found = accept_infix(parser, operators);
    if (!found)
        return left;
    const int right = parse_sum(parser);
    const drs_span next = parser->lexer.token;
    if (accept_infix(parser, operators))
        drs_mistake(parser->lexer.messages, next,
                    "a chain of comparisons is ambiguous; write a < b && b < c, or use brackets");
    const bool is_reversed = found->symbol[0] == '>';
    return binary(parser, found->op, is_reversed ? right : left, is_reversed ? left : right);
}

/* and = comparison {"&&" comparison} */
static int parse_and(drs_parser *parser)
{
    static const infix operators[] = {{"&&", DRS_OP_AND}, {0}};
    return parse_left_to_right(parser, operators, parse_comparison);
}

/* or = and {"||" and} */
static int parse_or(drs_parser *parser)
{
    static const infix operators[] = {{"||", DRS_OP_OR}, {0}};
    return parse_left_to_right(parser, operators, parse_and);
}

static int parse_whole_text(drs_parser *parser, drs_span text)
{
    drs_loader *loader = parser->loader;
    if (parser->scope->number == 0 && (parser->scope->kind != DRS_SCOPE_CONSTANT || parser->scope->is_dt))
        parser->scope->number = ++loader->scope_count;
    parser->lexer = drs_lexer_start(&loader->messages, text);
    const int formula = parse_or(parser);
    drs_lexer_expect_end(&parser->lexer, "an operator or the end of the value");
    return within_limits(parser) ? formula : 0;
}

int drs_parse_body(drs_loader *loader, drs_scope *scope, const drs_name *name, const int *arguments)
{
    drs_parser parser = {.loader = loader, .scope = scope, .within = name, .arguments = arguments};
    return parse_whole_text(&parser, name->body);
}

int drs_parse_expression(drs_loader *loader, drs_span text, drs_scope *scope)
{
    drs_parser parser = {.loader = loader, .scope = scope};
    return parse_whole_text(&parser, text);
}

drs_value drs_parse_constant(drs_loader *loader, drs_span text)
{
    drs_scope scope = {.kind = DRS_SCOPE_CONSTANT};
    return drs_formula_value(&loader->formulas, drs_parse_expression(loader, text, &scope));
}
