/* A view of the reductions' arguments, and a graph on the host that combines the reductions. */
#include "model/sections/monitors.h"

#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/extremes.h"
#include "model/sections/paths.h"
#include "model/sections/result_names.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_MONITORS = 4096
};

static int read_formula(drs_loader *loader, drs_span text, const drs_scope *outer, int above)
{
    drs_scope scope = {.kind = DRS_SCOPE_MONITOR,
                       .instant = outer->instant,
                       .above = above,
                       .monitor_formulas = outer->monitor_formulas};
    const int formula = drs_parse_expression(loader, text, &scope);
    if (loader->formulas.facts[formula].reads & DRS_VARIES_IN_SPACE)
        drs_mistake(&loader->messages, text,
                    "this differs from cell to cell; reduce it with sum(), mean(), min() or max()");
    return drs_formula_to_real(&loader->formulas, formula);
}

static int *unread_formulas(drs_loader *loader)
{
    int *formulas = drs_arena_allocate(loader->arena, loader->monitor_count, sizeof *formulas);
    for (int m = 0; m < loader->monitor_count; m++)
        formulas[m] = DRS_NO_NODE;
    return formulas;
}

static const drs_section *monitor_section(const drs_loader *loader)
{
    return drs_document_section(&loader->document, DRS_SECTION_MONITOR);
}

static void check_name(drs_loader *loader, drs_span name)
{
    const drs_name *known = drs_name_check(loader, name) ? drs_name_find(loader, name) : NULL;
    if (drs_span_is(name, "time"))
        drs_mistake(&loader->messages, name, "'time' is a column of every monitor file. Choose another name");
    if (known && known->kind == DRS_NAME_PARAMETER)
        drs_mistake(&loader->messages, name, "'%.*s' is already a parameter, defined at %s", DRS_SPAN(name),
                    drs_place(&loader->messages, known->name));
}

/* `evry = 100` or `stop_wen = change < 1e-6` would pass for a monitor. */
static void check_misspelt_key(drs_loader *loader, drs_span name, int formula)
{
    drs_guess guess = {.word = name};
    for (const char *const *key = drs_section_keys(DRS_SECTION_MONITOR); *key; key++)
        drs_guess_consider(&guess, drs_span_of(*key));
    const bool is_constant = loader->formulas.facts[formula].reads == 0;
    if (guess.best.at && (is_constant ? guess.distance <= 2 : guess.distance <= 1 && name.length > 7))
        drs_mistake(&loader->messages, name, "unknown key '%.*s' in [monitor]%s", DRS_SPAN(name),
                    drs_guess_hint(&loader->messages, &guess));
}

void drs_declare_monitors(drs_loader *loader)
{
    const drs_section *section = monitor_section(loader);
    loader->reduced = drs_arena_allocate(loader->arena, DRS_MAX_RESULTS, sizeof *loader->reduced);
    loader->problem->host->monitors = loader->monitors =
        drs_arena_allocate(loader->arena, section->entry_count, sizeof(drs_monitor_draft));
    for (const drs_entry *entry = section->entries;
         entry < section->entries + section->entry_count && !loader->messages.failed; entry++) {
        if (drs_section_has_key(section->kind, entry->key))
            continue;
        if (loader->monitor_count == MAX_MONITORS)
            drs_mistake(&loader->messages, entry->key, "more than the limit of %d monitors", MAX_MONITORS);
        loader->monitors[loader->monitor_count++] = (drs_monitor_draft){.name = entry->key, .text = entry->value};
    }
    loader->monitor_formulas = unread_formulas(loader);
    loader->problem->host->lookups.last_row =
        drs_arena_allocate(loader->arena, (size_t)loader->monitor_count * (1 + DRS_MOST_CELL_DIGITS), sizeof(double));
}

int drs_monitor_named(const drs_loader *loader, drs_span name)
{
    for (int m = 0; m < loader->monitor_count; m++)
        if (drs_span_equals(loader->monitors[m].name, name))
            return m;
    return -1;
}

int drs_reduction_formula(drs_loader *loader, int argument, drs_reduction kind, drs_span where)
{
    int result = 0;
    while (result < loader->reduced_count && loader->reduced[result] != argument)
        result++;
    if (result == DRS_MAX_RESULTS)
        drs_mistake(&loader->messages, where, "more than the limit of %d reductions", DRS_MAX_RESULTS);
    if (loader->messages.failed)
        return 0;
    loader->reduced[result] = argument;
    loader->reduced_count += result == loader->reduced_count;
    return drs_formula_add(&loader->formulas,
                           drs_node_leaf((drs_op)DRS_OP_REDUCTION, DRS_REDUCE_KINDS * result + (int)kind));
}

int drs_monitor_formula(drs_loader *loader, const drs_scope *scope, int number)
{
    loader->monitors[number].is_used = true;
    if (scope->monitor_formulas[number] == DRS_NO_NODE)
        scope->monitor_formulas[number] = read_formula(loader, loader->monitors[number].text, scope, number);
    return scope->monitor_formulas[number];
}

static int row_formula(drs_loader *loader, int number)
{
    return drs_monitor_formula(loader, &(drs_scope){.monitor_formulas = loader->monitor_formulas}, number);
}

/* Those that [gradient] has added come last, and are in no table. */
static int shown_count(const drs_loader *loader)
{
    return loader->monitor_count - loader->problem->host->slope_count;
}

static int held_value(drs_loader *loader, const drs_scope *scope, int op, int number, drs_span use)
{
    drs_monitor_draft *monitor = &loader->monitors[number];
    if (scope->kind == DRS_SCOPE_UNUSED)
        return drs_formula_whole(&loader->formulas, 1);
    if (!drs_section_value(monitor_section(loader), "every").at)
        drs_mistake(&loader->messages, use,
                    "'%.*s' is a monitor, so [monitor] needs 'every' to say how often it is renewed", DRS_SPAN(use));
    else if (!monitor->first_read.at && (loader->monitors_are_read || number >= shown_count(loader)))
        drs_mistake(&loader->messages, use, "the run does not hold the monitor '%.*s', since nothing else reads it",
                    DRS_SPAN(use));
    else if (!monitor->first_read.at)
        monitor->first_read = use;
    return drs_formula_add(&loader->formulas, drs_node_leaf((drs_op)op, number));
}

static bool comes_before_monitors(drs_loader *loader, const drs_scope *scope, drs_span use, const char *meaning)
{
    if (scope->kind == DRS_SCOPE_INITIAL)
        drs_mistake(&loader->messages, use, "'%.*s' %s, so it has no value before the fields have theirs",
                    DRS_SPAN(use), meaning);
    else if (scope->kind == DRS_SCOPE_CONSTANT && !scope->is_dt)
        drs_mistake(&loader->messages, use,
                    "'%.*s' %s, but a constant is needed here. A helper in [equations] may read it", DRS_SPAN(use),
                    meaning);
    return loader->messages.failed;
}

int drs_monitor_held(drs_loader *loader, const drs_scope *scope, int number, drs_span use)
{
    if (drs_scope_goes_back(scope)) {
        loader->problem->backward.reads_monitors = true;
        return drs_formula_add(&loader->formulas, drs_node_leaf((drs_op)DRS_OP_LAST, number));
    }
    return comes_before_monitors(loader, scope, use, "is a monitor")
               ? 0
               : held_value(loader, scope, DRS_OP_HELD, number, use);
}

int drs_monitor_previous(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name)
{
    const int number = drs_monitor_named(loader, name);
    drs_guess guess = {.word = name};
    for (int m = 0; m < loader->monitor_count && number < 0; m++)
        drs_guess_consider(&guess, loader->monitors[m].name);
    if (scope->kind != DRS_SCOPE_MONITOR && scope->kind != DRS_SCOPE_UNUSED)
        drs_mistake(&loader->messages, call, "previous() has a value only in [monitor]");
    else if (scope->kind == DRS_SCOPE_MONITOR && scope->instant)
        drs_mistake(&loader->messages, call,
                    "previous() gives an earlier row of the monitors, not an earlier iteration, so 'until' cannot read "
                    "it. Keep the change in a field, as in change' = abs(u' - u)");
    else if (number < 0)
        drs_mistake(&loader->messages, name, "previous() takes the name of a monitor, and '%.*s' is none%s",
                    DRS_SPAN(name), drs_guess_hint(&loader->messages, &guess));
    return loader->messages.failed ? 0 : held_value(loader, scope, DRS_OP_PREVIOUS, number, name);
}

/* A row of the monitors sees the step that led to it. */
int drs_following_dt(drs_loader *loader, const drs_scope *scope, drs_span use)
{
    drs_formulas *formulas = &loader->formulas;
    if (comes_before_monitors(loader, scope, use, "follows the monitors"))
        return 0;
    int step = scope->instant ? scope->instant->step : drs_formula_add(formulas, drs_node_leaf(DRS_OP_STEP, 0));
    if (scope->kind == DRS_SCOPE_MONITOR && !scope->instant)
        step = drs_formula_binary(formulas, DRS_OP_SUBTRACT, step, drs_formula_whole(formulas, 1));
    return drs_formula_unary(formulas, (drs_op)DRS_OP_DT, step);
}

bool drs_monitor_has_op(const drs_loader *loader, int formula, int op)
{
    const drs_graph *graph = &loader->formulas.builder.graph;
    int count = 0;
    int *nodes = drs_graph_collect(graph, formula, &count);
    bool reads = false;
    for (int i = 0; i < count && !reads; i++) {
        const drs_node *node = &graph->nodes[nodes[i]];
        reads = (int)node->op == op || ((int)node->op == DRS_OP_REDUCTION &&
                                        drs_monitor_has_op(loader, loader->reduced[node->slot / DRS_REDUCE_KINDS], op));
    }
    free(nodes);
    return reads;
}

static void load_dt(drs_loader *loader)
{
    drs_host_values *host = loader->problem->host;
    const int formula = drs_formula_to_real(&loader->formulas, drs_name_find(loader, drs_span_of("dt"))->value);
    host->dt_node = drs_builder_copy(&host->dt_graph, &loader->formulas.builder.graph, formula, NULL, NULL);
    host->dt_meaning = drs_formulas_meaning(loader, &formula, NULL, 1);
    const drs_graph *graph = &host->dt_graph.graph;
    for (const drs_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if ((int)node->op == DRS_OP_HELD && drs_monitor_has_op(loader, loader->monitor_formulas[node->slot], DRS_OP_DT))
            drs_mistake(&loader->messages, loader->monitors[node->slot].text,
                        "dt follows this monitor, so it cannot read dt");
}

void drs_read_held_monitors(drs_loader *loader)
{
    /* Each may read more, also above it. */
    for (int m = 0; m < loader->monitor_count && !loader->messages.failed; m++)
        if (loader->monitors[m].first_read.at && loader->monitor_formulas[m] == DRS_NO_NODE) {
            row_formula(loader, m);
            m = -1;
        }
}

void drs_load_steering_monitors(drs_loader *loader)
{
    drs_monitors *monitors = &loader->problem->monitors;
    monitors->every = drs_read_interval(loader, monitor_section(loader), "every", 0);
    drs_read_held_monitors(loader);
    for (int m = 0; m < loader->monitor_count; m++)
        monitors->steer |= loader->monitors[m].steers = loader->monitors[m].first_read.at != NULL;
    if (loader->problem->dt_follows && !loader->messages.failed)
        load_dt(loader);
}

/* Those that some formulas read, in the order of their view's results. */
typedef struct {
    const drs_loader *loader;
    int *arguments, count;
    int *results; /* by the loader's number: one more than the result, or 0 */
} reduction_list;

static void renumber(void *context, drs_node *node)
{
    reduction_list *list = context;
    if ((int)node->op != DRS_OP_REDUCTION)
        return;
    const int number = node->slot / DRS_REDUCE_KINDS;
    if (list->results[number] == 0) {
        list->arguments[list->count++] = list->loader->reduced[number];
        list->results[number] = list->count;
    }
    node->slot = DRS_REDUCE_KINDS * (list->results[number] - 1) + node->slot % DRS_REDUCE_KINDS;
}

/* Fills `nodes` with the formulas' places in the host's graph. */
static drs_view lower_reductions(drs_loader *loader, const int *formulas, int count, int *nodes,
                                 const drs_instant *faces, drs_span where)
{
    drs_host_values *host = loader->problem->host;
    reduction_list list = {.loader = loader,
                           .arguments = drs_arena_allocate(loader->arena, loader->reduced_count + 1, sizeof(int)),
                           .results = drs_arena_allocate(loader->arena, loader->reduced_count, sizeof(int))};
    for (int i = 0; i < count && !loader->messages.failed; i++)
        nodes[i] =
            drs_builder_copy(&host->monitor_graph, &loader->formulas.builder.graph, formulas[i], renumber, &list);

    /* Every view has a result, even if the monitors only show the time. */
    const int results = (int)drs_max(list.count, 1);
    const char **names = drs_arena_allocate(loader->arena, results, sizeof *names);
    for (int i = 0; i < results; i++)
        names[i] = drs_arena_adopt(loader->arena, drs_format("reduction%d", i));
    drs_view view = drs_lower_view_at(loader, list.arguments, results, faces, where);
    view.names = names;
    view.is_reduced = true;
    host->most_reductions = (int)drs_max(host->most_reductions, results);
    return view;
}

int drs_read_condition(drs_loader *loader, drs_span text, const drs_instant *instant)
{
    const drs_scope scope = {.instant = instant, .monitor_formulas = unread_formulas(loader)};
    return read_formula(loader, text, &scope, loader->monitor_count);
}

void drs_lower_condition(drs_loader *loader, const drs_stage_draft *stage, drs_condition *condition)
{
    condition->text = drs_canonical_text(loader->arena, stage->until);
    condition->view = lower_reductions(loader, &stage->condition, 1, &condition->node, &stage->on_faces, stage->until);
}

/* Returns its formula, which is 0 without one. */
static int read_stop(drs_loader *loader, const drs_section *section)
{
    drs_problem *problem = loader->problem;
    const drs_span condition = drs_section_value(section, "stop_when");
    const drs_span every = drs_section_value(section, "stop_every");
    if (!condition.at) {
        if (every.at)
            drs_mistake(&loader->messages, every, "'stop_every' needs a condition in 'stop_when'");
        return 0;
    }
    const int formula = read_formula(loader, condition, &(drs_scope){.monitor_formulas = loader->monitor_formulas},
                                     loader->monitor_count);
    problem->monitors.stop_meaning = drs_formulas_meaning(loader, &formula, NULL, 1);
    problem->monitors.stop_when = drs_canonical_text(loader->arena, condition);
    problem->monitors.stop_every =
        drs_read_interval(loader, section, "stop_every", drs_max(problem->monitors.every, 1));
    if (!loader->messages.failed && drs_monitor_has_op(loader, formula, DRS_OP_PREVIOUS) &&
        problem->monitors.stop_every % problem->monitors.every != 0)
        drs_mistake(&loader->messages, every,
                    "'stop_when' reads previous(), so this must be a multiple of 'every': a test just after a row "
                    "would see too small a change");
    return formula;
}

static void hold_rows(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    for (int m = 0; m < loader->monitor_count; m++)
        problem->monitors.are_held |= loader->monitors[m].first_read.at != NULL;
    if (!problem->monitors.are_held)
        return;
    uint64_t *meanings = drs_all_meanings(loader);
    for (int m = 0; m < loader->monitor_count; m++)
        loader->monitors[m].meaning = meanings[loader->monitor_formulas[m]];
    free(meanings);
    drs_feedback_create(problem);
}

void drs_load_monitors(drs_loader *loader)
{
    const drs_section *section = monitor_section(loader);
    if (section->entry_count == 0)
        return;
    drs_monitors *monitors = &loader->problem->monitors;
    const drs_span file = drs_section_value(section, "file");
    if (file.at) {
        monitors->file = drs_output_path(loader, (drs_file_use){.path = drs_read_path(loader, file), .where = file});
        drs_check_extension(loader, monitors->file, file, "CSV", (const char *const[]){".csv", ".txt", NULL});
    }
    const int count = loader->monitor_count, slots = count * (1 + loader->problem->backward.cell_digits);
    monitors->count = shown_count(loader);
    const char **names = drs_arena_allocate(loader->arena, count, sizeof *names);
    int *formulas = drs_arena_allocate(loader->arena, slots + 1, sizeof *formulas);
    for (int m = 0; m < count && !loader->messages.failed; m++) {
        check_name(loader, loader->monitors[m].name);
        formulas[m] = row_formula(loader, m);
        check_misspelt_key(loader, loader->monitors[m].name, formulas[m]);
        names[m] = drs_span_copy(loader->arena, loader->monitors[m].name);
    }
    monitors->names = names;
    monitors->meaning = drs_formulas_meaning(loader, formulas, names, count);
    if (count == 0)
        drs_mistake(&loader->messages, section->header, "[monitor] needs at least one monitor, such as total = sum(u)");
    for (int slot = count; slot < slots && !loader->messages.failed; slot++)
        if (loader->monitors[slot % count].located.at)
            formulas[slot] = drs_cell_digit_formula(loader, slot % count, slot / count - 1);
    formulas[slots] = read_stop(loader, section);

    drs_host_values *host = loader->problem->host;
    host->monitor_nodes = drs_arena_allocate(loader->arena, slots + 1, sizeof(int));
    monitors->view = lower_reductions(loader, formulas, slots + 1, host->monitor_nodes, NULL, section->header);
    host->stop_node = host->monitor_nodes[slots];
    loader->monitors_are_read = true;
    if (!loader->messages.failed)
        hold_rows(loader);
}

/* The nodes of other views get values too, which mean nothing. Release with free(). */
static drs_value *evaluate(const drs_problem *problem, const drs_view *view, int64_t step, const drs_tally *tallies)
{
    const drs_host_values *host = problem->host;
    double(*reductions)[DRS_REDUCE_KINDS] = drs_allocate(host->most_reductions, sizeof *reductions);
    for (int i = 0; i < view->program.result_count; i++) {
        reductions[i][DRS_REDUCE_SUM] = drs_tally_sum(&tallies[i]);
        reductions[i][DRS_REDUCE_MEAN] = reductions[i][DRS_REDUCE_SUM] / (double)drs_grid_cells(&problem->grid);
        reductions[i][DRS_REDUCE_MIN] = drs_tally_min(&tallies[i]);
        reductions[i][DRS_REDUCE_MAX] = drs_tally_max(&tallies[i]);
    }
    const drs_lookups lookups = drs_lookups_at(problem, INT64_MAX);
    drs_value *nodes = drs_evaluate_graph(&host->monitor_graph.graph, &lookups, step, (double *)reductions);
    free(reductions);
    return nodes;
}

/* NaN is no reason to stop. */
static bool is_true(drs_value condition)
{
    return condition.real > 0 || condition.real < 0;
}

bool drs_problem_monitor(const drs_problem *problem, int64_t step, const drs_tally *tallies, double *values)
{
    const drs_host_values *host = problem->host;
    drs_value *nodes = evaluate(problem, &problem->monitors.view, step, tallies);
    for (int i = 0; i < problem->monitors.count; i++)
        values[i] = nodes[host->monitor_nodes[i]].real;
    for (int i = 0; i < problem->monitors.count + host->slope_count && step == problem->steps; i++)
        host->lookups.last_row[i] = nodes[host->monitor_nodes[i]].real;
    const bool holds = is_true(nodes[host->stop_node]);
    free(nodes);
    return holds;
}

void drs_problem_locate(const drs_problem *problem, int digit, const drs_tally *tallies)
{
    const drs_host_values *host = problem->host;
    const int count = problem->monitors.count + host->slope_count;
    drs_value *nodes = evaluate(problem, &problem->monitors.view, problem->steps, tallies);
    for (int slot = (1 + digit) * count; slot < (2 + digit) * count; slot++)
        host->lookups.last_row[slot] = nodes[host->monitor_nodes[slot]].real;
    free(nodes);
}

bool drs_problem_slopes_are_finite(const drs_problem *problem)
{
    for (int i = 0; i < problem->host->slope_count; i++)
        if (!isfinite(problem->host->lookups.last_row[problem->monitors.count + i]))
            return false;
    return true;
}

bool drs_condition_holds(const drs_problem *problem, const drs_stage *stage, int64_t step, int64_t iterations,
                         const drs_tally *tallies)
{
    drs_value *nodes = evaluate(problem, &stage->until.view, step * stage->stride + iterations, tallies);
    const bool holds = is_true(nodes[stage->until.node]);
    free(nodes);
    return holds;
}

bool drs_problem_has_conditions(const drs_problem *problem)
{
    for (int s = 0; s < problem->stage_count; s++)
        if (problem->stages[s].until.text)
            return true;
    return false;
}
