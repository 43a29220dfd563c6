/* [source NAME]: the deposits that its points stand for. */
#include "model/expression/expression.h"
#include "model/expression/names.h"
#include "model/lower/region_cells.h"
#include "model/points/observed.h"
#include "model/points/positions.h"
#include "model/points/signals.h"
#include "model/read/values.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* `value = 0` switches a source off on purpose. */
static bool is_muted(const drs_loader *loader, int formula)
{
    return loader->formulas.facts[formula].reads == 0 && drs_formula_value(&loader->formulas, formula).real == 0;
}

/* Returns the formula of its value, which is added in the iterations where the formula `when` holds. */
static int add_to_stage(drs_loader *loader, const drs_section *section, const drs_source_signal *signal,
                        const drs_instant *instant, int when)
{
    const int source = loader->problem->source_count - 1;
    const int line = instant->stage->field_lines[loader->sources[source].field];
    drs_scope scope = {.kind = DRS_SCOPE_STEP, .instant = instant, .above = line, .signal = signal};
    const int formula = drs_parse_expression(loader, drs_section_require(&loader->messages, section, "value"), &scope);
    if (signal && !scope.reads_signal && !is_muted(loader, formula))
        drs_mistake(&loader->messages, drs_section_value(section, "signal"),
                    "this signal has no effect, because 'value' does not read it: write value = signal, or a multiple");
    instant->stage->addends[source] = (drs_addend){
        .line = line, .formula = drs_formula_add(&loader->formulas, drs_node_of(DRS_OP_SELECT, when, formula, 0))};
    return formula;
}

/* Whether that iteration is the last of its step to write the field. */
static int writes_last(drs_loader *loader, const drs_stage_draft *stage, int field)
{
    drs_formulas *formulas = &loader->formulas;
    int holds = drs_formula_whole(formulas, 1);
    if (stage->iterations > 1)
        holds = drs_formula_binary(formulas, DRS_OP_EQUAL, stage->in_lines.iteration,
                                   drs_formula_whole(formulas, stage->iterations - 1));
    for (const drs_stage_draft *later = stage + 1; later < loader->stages + loader->stage_count; later++)
        if (later->field_lines[field] >= 0 && later->iterations > 0) {
            const int is_due = drs_stage_is_due(loader, later, stage->in_lines.step);
            holds = drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, is_due, 0, holds));
        }
    return holds;
}

static int read_source_value(drs_loader *loader, const drs_section *section, int field, const drs_source_signal *signal,
                             int model)
{
    const drs_span name = drs_section_value(section, "stage");
    if (name.at) {
        const drs_stage_draft *stage = drs_stage_named(loader, name, loader->problem->fields[field].is_backward);
        if (stage && stage->field_lines[field] < 0)
            drs_mistake(&loader->messages, name, "this stage has no line for %s'", loader->problem->fields[field].name);
        if (!stage || loader->messages.failed)
            return 0;
        drs_instant instant = stage->in_lines;
        if (stage->reversed && model >= 0 && !drs_section_value(loader->source_drafts[model].section, "stage").at)
            instant.time = stage->once_a_step.time;
        return add_to_stage(loader, section, signal, &instant, drs_formula_whole(&loader->formulas, 1));
    }
    int formula = 0;
    for (const drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        const int when = stage->field_lines[field] < 0 || stage->until.at ? 0 : writes_last(loader, stage, field);
        if (!is_muted(loader, when))
            formula = add_to_stage(loader, section, signal, &stage->once_a_step, when);
    }
    return formula;
}

static bool takes_share(const drs_problem *problem, int field, int axis, drs_axis_share share)
{
    const drs_face *faces = problem->fields[field].faces[axis];
    return share.weight != 0 && share.cell >= faces[0].fixed_layers &&
           share.cell < problem->grid.size[axis] - faces[1].fixed_layers &&
           drs_ranges_contain(&problem->fields[field].region[axis], share.cell);
}

/* The points so far, and room for the shares of the present source. */
typedef struct {
    drs_source_point *points;
    drs_axis_share *room;
} point_store;

/* Keeps those of its shares that the source's field takes. */
static void add_point(drs_loader *loader, const drs_source_point *offered, point_store *store)
{
    drs_problem *problem = loader->problem;
    drs_source_point point = {.source = offered->source, .number = offered->number};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        point.shares[axis] = store->room;
        for (int n = 0; n < offered->counts[axis]; n++)
            if (takes_share(problem, loader->sources[point.source].field, axis, offered->shares[axis][n]))
                store->room[point.counts[axis]++] = offered->shares[axis][n];
        store->room += point.counts[axis];
    }
    if (drs_point_deposit_count(&point) == 0)
        return;
    store->points = drs_grow(store->points, (size_t)problem->source_point_count, sizeof point);
    store->points[problem->source_point_count++] = point;
    problem->deposit_count += drs_point_deposit_count(&point);
}

static int64_t share_room(const drs_positions *points)
{
    return (int64_t)points->count * DRS_AXES * (points->is_sinc ? DRS_SINC_CELLS : 2);
}

/* A helper has no rules that would lead back into the grid. With `outside`, a source takes only the weights that lie
 * up to that far past a face, or with 0 within the grid, and moves them in by that much. */
static drs_axis_share share_of_helper(drs_loader *loader, int source, int axis, const drs_line_weights *line, int n)
{
    const drs_source_draft *draft = &loader->source_drafts[source];
    const drs_grid *grid = &loader->problem->grid;
    const int64_t size = grid->size[axis], depth = draft->outside[axis];
    const int64_t cell = grid->periodic[axis] ? drs_wrap(line->first + n, size) : line->first + n;
    const int64_t beyond = drs_min(cell, 0) + drs_max(cell + 1 - size, 0);
    if (beyond != 0 && line->weights[n] != 0 && !drs_section_value(draft->section, "outside").at)
        drs_mistake(&loader->messages, draft->receivers->header,
                    "these receivers evaluate their helper outside a face, so their residuals cannot be sent back: "
                    "move them inwards, or give the source 'outside'");
    const bool is_taken = depth == 0 ? beyond == 0 : beyond * depth > 0 && llabs(beyond) <= llabs(depth);
    return (drs_axis_share){.cell = cell - depth, .weight = is_taken ? line->weights[n] : 0};
}

static void read_outside(drs_loader *loader, drs_source_draft *draft, const drs_positions *points)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_span text = drs_section_value(draft->section, "outside");
    if (!text.at)
        return;
    if (!draft->receivers || points->field != DRS_NO_FIELD)
        drs_mistake(&loader->messages, text, "only a source of the residuals of a helper takes 'outside'");
    const drs_list list = drs_read_axes_list(loader, text, false);
    for (int user_axis = 0; user_axis < grid->dimensions && !loader->messages.failed; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        draft->outside[axis] = (int)drs_read_whole(loader, list.items[user_axis], -grid->size[axis], grid->size[axis]);
    }
}

/* A residual goes back to the cells that its receiver has read, with the same weights. */
static void add_points(drs_loader *loader, int source, const drs_positions *points, point_store *store)
{
    const drs_problem *problem = loader->problem;
    const bool is_residual = loader->source_drafts[source].receivers;
    store->room = drs_arena_allocate(loader->arena, (size_t)share_room(points), sizeof *store->room);
    for (int number = 0; number < points->count; number++) {
        const drs_footprint footprint = drs_footprint_of(loader, points, number);
        if (loader->messages.failed)
            return;
        drs_axis_share shares[DRS_AXES][DRS_SINC_CELLS];
        drs_source_point point = {.source = source, .number = number, .shares = {shares[0], shares[1], shares[2]}};
        for (int axis = 0; axis < DRS_AXES; axis++) {
            const drs_line_weights *line = &footprint.axes[axis];
            point.counts[axis] = line->count;
            for (int n = 0; n < line->count; n++)
                shares[axis][n] =
                    points->field == DRS_NO_FIELD
                        ? share_of_helper(loader, source, axis, line, n)
                        : drs_fold_share(&problem->grid, &problem->fields[points->field], axis, line, n, is_residual);
        }
        add_point(loader, &point, store);
    }
}

static void copy_points(drs_loader *loader, int source, int model, point_store *store)
{
    const int64_t count = loader->problem->source_point_count;
    size_t room = 0;
    for (const drs_source_point *point = store->points; point < store->points + count; point++)
        room += point->source == model ? (size_t)(point->counts[0] + point->counts[1] + point->counts[2]) : 0;
    store->room = drs_arena_allocate(loader->arena, room, sizeof *store->room);
    for (int64_t n = 0; n < count; n++) {
        drs_source_point point = store->points[n];
        if (point.source != model)
            continue;
        point.source = source;
        add_point(loader, &point, store);
    }
}

static void refuse_positions(drs_loader *loader, const drs_section *section, const char *origin)
{
    static const char *const keys[] = {"at", "points", "from", "to", "count", "interpolation", NULL};
    for (const char *const *key = keys; *key; key++)
        if (drs_section_value(section, *key).at)
            drs_mistake(&loader->messages, drs_section_value(section, *key),
                        "this source has the points of %s, so it takes no '%s'", origin, *key);
}

/* The source above that `like` names, or -1. */
static int read_model(drs_loader *loader, const drs_section *section, const drs_source_signal *signal)
{
    const drs_span name = drs_section_value(section, "like");
    if (!name.at)
        return -1;
    refuse_positions(loader, section, "the one that it is like");
    for (int model = 0; model < loader->problem->source_count; model++) {
        const drs_source_draft *draft = &loader->source_drafts[model];
        if (!drs_span_equals(drs_section_title(draft->section), name))
            continue;
        if (signal->traces.count > 0 && signal->traces.count != draft->point_count)
            drs_mistake(&loader->messages, name, "each point reads its own trace, but their numbers differ");
        return model;
    }
    drs_mistake(&loader->messages, name, "no [source %.*s] stands above this one", DRS_SPAN(name));
    return -1;
}

static drs_positions read_residual_points(drs_loader *loader, const drs_section *section, const drs_section *receivers,
                                          int64_t *point_count)
{
    const int field = drs_read_updated_field(loader, section);
    refuse_positions(loader, section, "its receivers");
    if (!drs_section_value(receivers, "observed").at)
        drs_mistake(&loader->messages, drs_section_value(section, "signal"),
                    "these receivers have no residuals, because they have no 'observed'");
    else if (drs_section_value(section, "like").at)
        drs_mistake(&loader->messages, section->header, "a source of residuals takes no 'like'");
    else if (field >= 0 && !loader->problem->fields[field].is_backward)
        drs_mistake(&loader->messages, section->header, "residuals can only be added to a field of [backward]");
    const drs_trace_file traces = drs_read_observed(loader, receivers);
    const size_t bytes = (size_t)(traces.count * traces.length) * drs_element_bytes(loader->problem->grid.real);
    loader->source_hashes[loader->problem->source_count] =
        drs_signal_hash(&(drs_source_signal){.traces = traces, .contents = traces.samples, .content_bytes = bytes}, 0);
    const drs_span name = drs_section_require(&loader->messages, receivers, "field");
    const drs_name *known = drs_name_find(loader, name);
    if (known && known->kind == DRS_NAME_HELPER) {
        const int formula = drs_parse_expression(loader, name, &(drs_scope){.kind = DRS_SCOPE_VIEW});
        drs_view *view = drs_arena_allocate(loader->arena, 1, sizeof *view);
        *view = drs_lower_view(loader, &formula, 1, name);
        return drs_read_positions(loader, receivers, DRS_NO_FIELD, view->stagger, &traces, point_count);
    }
    const int read = drs_read_updated_field(loader, receivers);
    return loader->messages.failed ? (drs_positions){0}
                                   : drs_read_positions(loader, receivers, read, loader->problem->fields[read].stagger,
                                                        &traces, point_count);
}

static bool reads_updated_field(const drs_loader *loader, int formula)
{
    const drs_graph *graph = &loader->formulas.builder.graph;
    int count = 0;
    int *nodes = drs_graph_collect(graph, formula, &count);
    bool reads = false;
    for (int i = 0; i < count; i++)
        reads |= graph->nodes[nodes[i]].op == DRS_OP_TAP &&
                 loader->problem->fields[drs_slot_field(graph->nodes[nodes[i]].slot)].updated;
    free(nodes);
    return reads;
}

static void load_source(drs_loader *loader, const drs_section *section, point_store *store, int64_t *point_count)
{
    drs_problem *problem = loader->problem;
    const drs_span file = drs_section_value(section, "signal");
    const drs_section *receivers = file.at ? drs_receivers_section(&loader->document, file) : NULL;
    const drs_source_signal signal = file.at && !receivers ? drs_read_signal(loader, file, problem->source_count)
                                                           : (drs_source_signal){.source = problem->source_count};
    const int field = drs_read_updated_field(loader, section), model = read_model(loader, section, &signal);
    if (loader->messages.failed)
        return;
    const drs_positions points =
        receivers ? read_residual_points(loader, section, receivers, point_count)
        : model >= 0
            ? (drs_positions){0}
            : drs_read_positions(loader, section, field, problem->fields[field].stagger, &signal.traces, point_count);
    const int64_t shares = drs_count_shares(loader, &points);
    const int64_t bytes =
        share_room(&points) * (int64_t)sizeof(drs_axis_share) + 2 * (int64_t)sizeof(drs_source_point) * points.count;
    if (!drs_check_shares(loader, section, problem->deposit_count + shares, bytes))
        return;
    const int source = problem->source_count++;
    loader->source_drafts[source] =
        (drs_source_draft){.section = section,
                           .receivers = receivers,
                           .point_count = model >= 0 ? loader->source_drafts[model].point_count : points.count};
    read_outside(loader, &loader->source_drafts[source], &points);
    loader->shot_position = source == 0 ? points.positions : loader->shot_position;
    uint64_t *hash = &loader->source_hashes[source];
    const char *weights = model >= 0 ? drs_span_copy(loader->arena, drs_section_value(section, "like"))
                                     : drs_describe_weights(loader, &points);
    *hash ^= XXH3_64bits(points.positions,
                         sizeof(double) * points.count * problem->grid.dimensions); /* 0 but for residuals */
    *hash = weights[0] ? XXH3_64bits_withSeed(weights, strlen(weights), *hash) : *hash;
    if (drs_section_value(section, "outside").at)
        *hash = XXH3_64bits_withSeed(loader->source_drafts[source].outside, sizeof(int[DRS_AXES]), *hash);
    loader->sources[source] = (drs_source){field, DRS_NO_NODE};
    *hash = file.at ? drs_signal_hash(&signal, *hash) : *hash;
    loader->source_traces[source] = (drs_source_traces){signal.traces.samples, signal.traces.length};
    const int formula = read_source_value(loader, section, field, file.at ? &signal : NULL, model);
    const bool feeds_back = !problem->fields[field].is_backward && reads_updated_field(loader, formula);
    problem->host->fed_back_fields[source] = feeds_back ? field : DRS_NO_FIELD;
    problem->sources_feed_back |= feeds_back;

    const int64_t before = problem->deposit_count;
    if (model >= 0)
        copy_points(loader, source, model, store);
    else
        add_points(loader, source, &points, store);
    if (problem->deposit_count == before && !is_muted(loader, formula) && model < 0 && !receivers)
        drs_mistake(&loader->messages, section->header,
                    "this source has no effect, because it lies in fixed layers, on an odd mirror or outside the "
                    "field's region: move it inwards");
}

void drs_load_sources(drs_loader *loader)
{
    const int count = drs_document_count(&loader->document, DRS_SECTION_SOURCE);
    loader->problem->sources = loader->sources = drs_arena_allocate(loader->arena, count, sizeof(drs_source));
    for (drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        stage->addends = drs_arena_allocate(loader->arena, count, sizeof(drs_addend));
        stage->signals = drs_arena_allocate(loader->arena, count, sizeof(int));
        for (int source = 0; source < count; source++)
            stage->addends[source].line = -1;
    }
    loader->problem->host->fed_back_fields = drs_arena_allocate(loader->arena, count, sizeof(int));
    loader->source_drafts = drs_arena_allocate(loader->arena, count, sizeof *loader->source_drafts);
    loader->source_hashes = drs_arena_allocate(loader->arena, count, sizeof(uint64_t));
    loader->source_traces = drs_arena_allocate(loader->arena, count, sizeof(drs_source_traces));
    loader->problem->source_traces = loader->source_traces;
    loader->problem->host->signal_places = drs_arena_allocate(loader->arena, count, 2 * sizeof(char *));
    point_store store = {0};
    int64_t point_count = 0;
    for (int i = 0; i < loader->document.section_count; i++)
        if (loader->document.sections[i].kind == DRS_SECTION_SOURCE)
            load_source(loader, &loader->document.sections[i], &store, &point_count);
    loader->problem->source_points = drs_arena_adopt(loader->arena, store.points);
}
