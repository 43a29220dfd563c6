/* What a name or a call stands for, and whether its scope allows it. */
#include "model/expression/names.h"
#include "model/points/signals.h"
#include "model/sections/monitors.h"

#include <math.h>

static int mistake_of_scope(drs_parser *parser, drs_span name, const char *meaning)
{
    const bool on_face = parser->scope->kind == DRS_SCOPE_FACE;
    drs_mistake(&parser->loader->messages, name, "'%.*s' is %s, but %s", DRS_SPAN(name), meaning,
                on_face                ? "a boundary value can read only coefficients"
                : parser->scope->is_dt ? "dt can read only constants and monitors: work it out in [monitor]"
                                       : "a constant is needed here");
    return 0;
}

static int step_formula(drs_parser *parser)
{
    drs_formulas *formulas = &parser->loader->formulas;
    if (parser->scope->instant)
        return parser->scope->instant->step;
    const bool is_initial = parser->scope->kind == DRS_SCOPE_INITIAL;
    return is_initial ? drs_formula_whole(formulas, 0) : drs_formula_add(formulas, drs_node_leaf(DRS_OP_STEP, 0));
}

static int time_formula(drs_parser *parser)
{
    const drs_instant *instant = parser->scope->instant;
    return instant ? instant->time : drs_time_formula(parser->loader, step_formula(parser));
}

static bool is_index_of_a_stage(const drs_loader *loader, drs_span name)
{
    for (int s = 0; s < loader->stage_count; s++)
        if (loader->stages[s].index.at && drs_span_equals(loader->stages[s].index, name))
            return true;
    return false;
}

/* `iteration`, or an index that some stage runs through. */
static int iteration_value(drs_parser *parser, drs_span name)
{
    drs_formulas *formulas = &parser->loader->formulas;
    const drs_instant *instant = parser->scope->instant;
    const bool has_iteration = instant && instant->iteration != DRS_NO_NODE;
    if (has_iteration && instant->stage->index.at && drs_span_equals(instant->stage->index, name)) {
        const int stride = drs_formula_whole(formulas, instant->stage->index_stride);
        return drs_formula_binary(formulas, DRS_OP_ADD, drs_formula_whole(formulas, instant->stage->index_first),
                                  drs_formula_binary(formulas, DRS_OP_MULTIPLY, stride, instant->iteration));
    }
    const bool is_index = !drs_span_is(name, "iteration");
    if (has_iteration && !is_index)
        return instant->iteration;
    if (parser->scope->kind != DRS_SCOPE_UNUSED)
        drs_mistake(&parser->loader->messages, name,
                    "'%.*s' has a value only in a [stage]%s, and in a source that names that stage", DRS_SPAN(name),
                    is_index ? " whose 'for' names it" : "");
    return drs_formula_whole(formulas, 1);
}

static int coordinate(drs_parser *parser, drs_op op, int user_axis)
{
    const drs_grid *grid = &parser->loader->problem->grid;
    if (user_axis == grid->dimensions)
        return drs_formula_whole(&parser->loader->formulas, 0);
    return drs_formula_add(&parser->loader->formulas, drs_node_leaf(op, drs_axis_of(grid, user_axis)));
}

static int periodic(drs_loader *loader, int user_axis)
{
    const drs_grid *grid = &loader->problem->grid;
    return drs_formula_whole(&loader->formulas,
                             user_axis < grid->dimensions && drs_read_periodic(loader, drs_axis_of(grid, user_axis)));
}

/* The axis of a name such as cell_y, or -1. Indices make such names, and those that a file defines hide them. */
static int axis_after(drs_span name, const char *stem)
{
    const bool has_stem = name.length > 0 && drs_span_is((drs_span){name.at, name.length - 1}, stem);
    const char letter = has_stem ? name.at[name.length - 1] : ' ';
    return letter >= 'x' && letter <= 'z' ? letter - 'x' : -1;
}

/* Any built-in variable but those whose values the file gives. */
static int variable(drs_parser *parser, drs_span name)
{
    drs_formulas *formulas = &parser->loader->formulas;
    if (drs_span_is(name, "pi"))
        return drs_formula_number(formulas, M_PI);
    if (parser->scope->kind == DRS_SCOPE_CONSTANT)
        return mistake_of_scope(parser, name, drs_variable_meaning(name));
    if (drs_span_is(name, "step"))
        return step_formula(parser);
    if (drs_span_is(name, "t"))
        return time_formula(parser);
    const bool is_position = name.at[0] >= 'x';
    return coordinate(parser, is_position ? DRS_OP_POSITION : DRS_OP_INDEX, name.at[0] - (is_position ? 'x' : 'i'));
}

static void check_primed(drs_parser *parser, drs_span name, int field)
{
    drs_messages *messages = &parser->loader->messages;
    const drs_scope *scope = parser->scope;
    const int line = scope->instant ? scope->instant->stage->field_lines[field] : 0;
    if (!parser->loader->problem->fields[field].updated)
        drs_mistake(messages, name, "%.*s' has no value: no line updates that field", DRS_SPAN(name));
    else if (line < 0)
        drs_mistake(messages, name,
                    "%.*s' has no line in this section: read %.*s, which holds what earlier ones gave it",
                    DRS_SPAN(name), DRS_SPAN(name));
    else if (scope->kind == DRS_SCOPE_STEP && line >= scope->above)
        drs_mistake(messages, name, "%.*s' is not known yet: a new value can be read only below its own line",
                    DRS_SPAN(name));
    else if (scope->kind != DRS_SCOPE_STEP && scope->kind != DRS_SCOPE_UNUSED)
        drs_mistake(messages, name, "%.*s' is a new value, which only equations and sources can read", DRS_SPAN(name));
}

static int field_value(drs_parser *parser, drs_span name, int field, bool is_primed)
{
    drs_loader *loader = parser->loader;
    const drs_scope *scope = parser->scope;
    if (scope->kind == DRS_SCOPE_CONSTANT)
        return mistake_of_scope(parser, name, "a field");
    if (scope->kind == DRS_SCOPE_FACE && loader->problem->fields[field].updated)
        return mistake_of_scope(parser, name, "an updated field");
    if (is_primed)
        check_primed(parser, name, field);
    if (scope->instant && scope->instant->old_slots) {
        const int *slots = is_primed ? scope->instant->new_slots : scope->instant->old_slots;
        return drs_formula_add(&loader->formulas, drs_node_leaf(DRS_OP_TAP, slots[field]));
    }
    const bool is_initial = scope->kind == DRS_SCOPE_INITIAL;
    const bool is_computed = is_initial ? !loader->problem->fields[field].input : is_primed;
    return drs_formula_add(&loader->formulas, drs_node_leaf(DRS_OP_TAP, drs_field_slot(field, is_computed)));
}

static int expand(drs_parser *parser, drs_name *name, drs_span use, const int *arguments)
{
    drs_loader *loader = parser->loader;
    int key[2 + DRS_MAX_ARGUMENTS] = {parser->scope->number, (int)(name - loader->names)};
    for (int i = 0; i < name->argument_count; i++)
        key[2 + i] = arguments[i];
    const size_t key_bytes = (2 + name->argument_count) * sizeof *key;
    const int known = drs_map_get(&loader->expansions, key, key_bytes);
    if (known != DRS_MAP_ABSENT)
        return known;
    if (!drs_name_open(loader, name, use))
        return 0;
    const int formula = drs_parse_body(loader, parser->scope, name, arguments);
    name->is_open = false;
    if (loader->messages.failed && (!parser->within || parser->within->kind == DRS_NAME_PARAMETER))
        drs_mistake_note(&loader->messages, use, "it is used here");
    return drs_map_insert(&loader->expansions, key, key_bytes, formula);
}

static int argument_named(const drs_parser *parser, drs_span name)
{
    for (int i = 0; parser->within && i < parser->within->argument_count; i++)
        if (drs_span_equals(parser->within->arguments[i], name))
            return parser->arguments[i];
    return DRS_NO_NODE;
}

static bool sees_monitors(const drs_parser *parser)
{
    return parser->scope->kind == DRS_SCOPE_MONITOR && !parser->within;
}

/* One that stands above the monitor being read. */
static int earlier_monitor(const drs_parser *parser, drs_span name)
{
    const int number = sees_monitors(parser) ? drs_monitor_named(parser->loader, name) : -1;
    return number >= 0 && number < parser->scope->above ? drs_monitor_formula(parser->loader, parser->scope, number)
                                                        : DRS_NO_NODE;
}

/* Kernels are timed at an engine's step 0, which as a backward step lies far past the last residual. */
static int residual_number(drs_parser *parser)
{
    drs_formulas *formulas = &parser->loader->formulas;
    const int step = step_formula(parser), limit = drs_formula_whole(formulas, DRS_TURNING_STEP);
    return drs_formula_add(formulas,
                           drs_node_of(DRS_OP_SELECT, drs_formula_binary(formulas, DRS_OP_LESS, step, limit), step, 0));
}

static int signal_value(drs_parser *parser)
{
    drs_formulas *formulas = &parser->loader->formulas;
    const drs_source_signal *signal = parser->scope->signal;
    if (parser->loader->original)
        return 0;
    const drs_source_draft *source = &parser->loader->source_drafts[signal->source];
    parser->scope->reads_signal = true;
    int *formula = &parser->scope->instant->stage->signals[signal->source];
    *formula = source->receivers ? drs_sample_formula(formulas, signal, residual_number(parser))
                                 : drs_signal_formula(formulas, signal, time_formula(parser));
    return *formula;
}

static int unknown(drs_parser *parser, drs_span name, bool is_call)
{
    drs_loader *loader = parser->loader;
    drs_guess guess = {.word = name};
    for (int i = 0; parser->within && i < parser->within->argument_count; i++)
        drs_guess_consider(&guess, parser->within->arguments[i]);
    for (int i = 0; i < (sees_monitors(parser) ? parser->scope->above : loader->monitor_count); i++)
        drs_guess_consider(&guess, loader->monitors[i].name);
    for (int i = loader->name_count - 1; i >= 0; i--)
        drs_guess_consider(&guess, loader->names[i].name);
    (is_call ? drs_guess_function : drs_guess_variable)(&guess);
    const bool is_left_open = !guess.best.at && drs_origin_of(&loader->messages, name) == DRS_FROM_LIBRARY;
    drs_mistake(&loader->messages, name, "unknown %s '%.*s'%s", is_call ? "function" : "name", DRS_SPAN(name),
                is_left_open ? "; give it in your [parameters]" : drs_guess_hint(&loader->messages, &guess));
    return 0;
}

/* A name of the user's may hide a newer built-in one, but not from the library, whose equations would change. */
static void check_not_hidden(drs_loader *loader, drs_span use)
{
    const drs_name *known = drs_name_find(loader, use);
    const int monitor = known ? -1 : drs_monitor_named(loader, use);
    if ((known || monitor >= 0) && drs_origin_of(&loader->messages, use) == DRS_FROM_LIBRARY)
        drs_mistake(&loader->messages, known ? known->name : loader->monitors[monitor].name,
                    "'%.*s' is a built-in name, which %s reads. Choose another name", DRS_SPAN(use),
                    drs_place(&loader->messages, use));
}

/* The use may be right and the definition at fault, if that has replaced an included one. */
static int mistake_of_kind(drs_loader *loader, const drs_name *known, drs_span use, const char *what)
{
    const bool is_first = !loader->messages.failed;
    drs_mistake(&loader->messages, use, "'%.*s' is %s", DRS_SPAN(use), what);
    if (is_first && known && !drs_are_in_one_text(&loader->messages, known->name, use))
        drs_mistake_note(&loader->messages, known->name, "it is defined here");
    return 0;
}

/* A name that the file does not define. */
static int other_name(drs_parser *parser, drs_span name)
{
    if (drs_variable_meaning(name))
        return variable(parser, name);
    const int monitor = sees_monitors(parser) ? -1 : drs_monitor_named(parser->loader, name);
    if (monitor >= 0)
        return drs_monitor_held(parser->loader, parser->scope, monitor, name);
    if (drs_span_is(name, "iteration") || is_index_of_a_stage(parser->loader, name))
        return iteration_value(parser, name);
    if (drs_span_is(name, "dimensions"))
        return drs_formula_whole(&parser->loader->formulas, parser->loader->problem->grid.dimensions);
    if (axis_after(name, "periodic_") >= 0)
        return periodic(parser->loader, axis_after(name, "periodic_"));
    if (axis_after(name, "cell_") >= 0)
        return parser->scope->kind == DRS_SCOPE_CONSTANT ? mistake_of_scope(parser, name, "a cell's index")
                                                         : coordinate(parser, DRS_OP_INDEX, axis_after(name, "cell_"));
    if (drs_monitor_named(parser->loader, name) >= 0)
        drs_mistake(
            &parser->loader->messages, name,
            "a monitor can read only those above it, and '%.*s' is not. previous(%.*s) is its value a row earlier",
            DRS_SPAN(name), DRS_SPAN(name));
    else if (drs_is_built_in_function(name))
        drs_mistake(&parser->loader->messages, name, "'%.*s' is a function; give its arguments in brackets",
                    DRS_SPAN(name));
    else if (!drs_span_is(name, "signal"))
        unknown(parser, name, false);
    else if (parser->scope->kind != DRS_SCOPE_UNUSED)
        drs_mistake(&parser->loader->messages, name, "'signal' has a value only in a [source] with a 'signal' file");
    return 0;
}

int drs_resolve_name(drs_parser *parser, drs_span name, bool is_primed)
{
    drs_loader *loader = parser->loader;
    drs_name *known = drs_name_find(loader, name);
    if (drs_span_is(name, "dimensions") || axis_after(name, "periodic_") >= 0 || axis_after(name, "cell_") >= 0)
        check_not_hidden(loader, name);
    /* In `heat = sum(heat)`, the monitor hides the field or helper only outside the reductions. */
    int hiding = argument_named(parser, name);
    if (hiding == DRS_NO_NODE && (!known || parser->reduction_depth == 0))
        hiding = earlier_monitor(parser, name);

    if (hiding == DRS_NO_NODE && known && known->kind == DRS_NAME_FIELD)
        return field_value(parser, name, known->value, is_primed);
    if (is_primed &&
        (known || hiding != DRS_NO_NODE || drs_variable_meaning(name) || drs_monitor_named(loader, name) >= 0)) {
        drs_mistake(&loader->messages, name, "only a field can be primed, and '%.*s' is not one", DRS_SPAN(name));
        return 0;
    }
    if (hiding != DRS_NO_NODE)
        return hiding;
    if (parser->scope->signal && drs_span_is(name, "signal"))
        return signal_value(parser);
    if (!known)
        return other_name(parser, name);
    if (known->kind == DRS_NAME_PARAMETER) {
        const int value = drs_name_value(loader, known, name);
        return loader->formulas.facts[value].reads ? drs_following_dt(loader, parser->scope, name) : value;
    }
    if (known->kind == DRS_NAME_HELPER)
        return expand(parser, known, name, NULL);
    char *what =
        drs_format("a %s; read it as %.*s(...)", known->kind == DRS_NAME_TABLE ? "table" : "function", DRS_SPAN(name));
    return mistake_of_kind(loader, known, name, drs_arena_adopt(loader->arena, what));
}

static int look_up(drs_parser *parser, drs_name *table, const drs_call *call)
{
    if (!drs_check_argument_count(parser, call, 1, 1))
        return 0;
    drs_node node = drs_node_of(DRS_OP_TABLE, call->arguments[0], DRS_NO_NODE, DRS_NO_NODE);
    node.slot = drs_name_value(parser->loader, table, call->name);
    return parser->loader->messages.failed ? 0 : drs_formula_add(&parser->loader->formulas, node);
}

static int shift_along(drs_parser *parser, const drs_call *call, int user_axis)
{
    const drs_grid *grid = &parser->loader->problem->grid;
    if (user_axis == grid->dimensions)
        drs_mistake(&parser->loader->messages, call->name, "a 2D grid has the axes x and y, and no shift along z");
    if (!drs_check_argument_count(parser, call, 2, 2))
        return 0;
    int offset[DRS_AXES] = {0};
    offset[drs_axis_of(grid, user_axis)] =
        drs_small_whole(parser, call->arguments[1], call->texts[1], "an offset", -DRS_MAX_REACH, DRS_MAX_REACH);
    return drs_formula_shift(&parser->loader->formulas, call->arguments[0], offset);
}

bool drs_is_unhidden(const drs_parser *parser, drs_span name, const char *word)
{
    return drs_span_is(name, word) && !drs_name_find(parser->loader, name) &&
           argument_named(parser, name) == DRS_NO_NODE;
}

int drs_resolve_call(drs_parser *parser, const drs_call *call)
{
    const bool is_argument = argument_named(parser, call->name) != DRS_NO_NODE;
    drs_name *known = is_argument ? NULL : drs_name_find(parser->loader, call->name);
    if (known && (axis_after(call->name, "shift_") >= 0 || drs_is_built_in_function(call->name)))
        check_not_hidden(parser->loader, call->name);
    if (known && known->kind == DRS_NAME_TABLE)
        return look_up(parser, known, call);
    if (known && known->kind == DRS_NAME_FUNCTION)
        return drs_check_argument_count(parser, call, known->argument_count, known->argument_count)
                   ? expand(parser, known, call->name, call->arguments)
                   : 0;
    if (!known && !is_argument && axis_after(call->name, "shift_") >= 0)
        return shift_along(parser, call, axis_after(call->name, "shift_"));
    const bool is_hidden =
        (known || is_argument) && drs_is_built_in_function(call->name) && !drs_is_reserved_function(call->name);
    const int formula = is_hidden ? DRS_NO_NODE : drs_call_built_in(parser, call);
    if (formula != DRS_NO_NODE)
        return formula;
    if (!known && !is_argument && !drs_variable_meaning(call->name))
        return unknown(parser, call->name, true);
    return mistake_of_kind(parser->loader, known, call->name,
                           "not a function; write * to multiply, or square brackets to shift");
}
