#include "model/expand/expand.h"
#include "model/expression/names.h"
#include "model/gradient/gradient.h"
#include "model/lower/masks.h"
#include "model/points/observed.h"
#include "model/read/include.h"
#include "model/sections/input_spec.h"
#include "model/sections/monitors.h"
#include "model/sections/paths.h"
#include "model/sections/stages.h"

#include <stdlib.h>
#include <string.h>

static const char *copy_of(drs_loader *loader, const char *text)
{
    return drs_span_copy(loader->arena, drs_span_of(text));
}

static void begin(drs_loader *loader, const char *path, drs_error *err)
{
    drs_problem *problem = drs_allocate(1, sizeof *problem);
    problem->host = drs_allocate(1, sizeof *problem->host);
    *loader = (drs_loader){.problem = problem, .arena = &problem->host->arena};
    problem->path = copy_of(loader, path);
    loader->messages = (drs_messages){.arena = loader->arena, .err = err, .path = problem->path};
    loader->document.messages = &loader->messages;
    drs_formulas_init(&loader->formulas, &problem->host->lookups, 0);
}

static void read_document(drs_loader *loader, const char *name, const char *text, const char *const *overrides,
                          int count)
{
    drs_problem *problem = loader->problem;
    drs_host_values *host = problem->host;
    problem->text = problem->typed_text = host->text = copy_of(loader, text);
    loader->has_includes = drs_read_with_includes(loader, name, host->text);
    host->overrides = drs_arena_allocate(loader->arena, count, sizeof *host->overrides);
    host->override_count = count;
    for (int i = 0; i < count && !loader->messages.failed; i++) {
        host->overrides[i] = copy_of(loader, overrides[i]);
        drs_document_override(&loader->document, host->overrides[i]);

        char *comment = drs_span_copy(loader->arena, drs_span_of(overrides[i]));
        for (char *end = comment; (end = strpbrk(end, "\r\n"));)
            *end = ' ';
        const char *gap = drs_span_ends_with(drs_span_of(problem->text), "\n") ? "" : "\n";
        problem->text = drs_arena_adopt(loader->arena, drs_format("%s%s; --set %s\n", problem->text, gap, comment));
    }
}

static drs_status finish(drs_loader *loader, drs_problem **out);

/* A loader with a problem of its own, which takes over the messages and reads the same document. */
static void begin_from(drs_loader *other, const drs_loader *loader)
{
    begin(other, loader->problem->path, loader->messages.err);
    other->readers = loader->readers;
    other->caller = loader->caller;
    other->messages = loader->messages;
    other->document = loader->document;
    other->document.messages = &other->messages;
}

/* Constants in braces are worked out by a loader of their own, so the problem is that of the expanded text. */
static void expand_document(drs_loader *loader)
{
    drs_loader scratch;
    begin_from(&scratch, loader);
    loader->document = (drs_document){.messages = &scratch.messages};
    drs_expand(&scratch, &loader->document);
    loader->messages = scratch.messages;
    loader->document.messages = &loader->messages;
    scratch.messages = (drs_messages){.failed = true};
    finish(&scratch, &(drs_problem *){NULL});

    if (loader->has_includes) { /* which may have changed or gone by the time that the text is read again */
        drs_host_values *host = loader->problem->host;
        loader->problem->text = host->text = drs_arena_adopt(loader->arena, drs_document_text(&loader->document));
        host->override_count = 0;
    }
}

_Static_assert((int)DRS_PROFILE_RIM >= (int)DRS_MAX_REACH, "a profile covers the cells at which helpers are evaluated");

static void describe_axes(drs_loader *loader)
{
    const drs_grid *grid = &loader->problem->grid;
    for (int axis = 0; axis < DRS_AXES; axis++)
        loader->problem->host->target.profiles.axes[axis] =
            (drs_profile_axis){grid->size[axis], grid->origin[axis], grid->spacing[axis], grid->periodic[axis]};
}

/* Hands the graph and the tables over to the problem. */
static void publish_graph(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    drs_host_values *host = problem->host;
    problem->graph = host->target.nodes.graph;
    problem->uniform_count = host->target.uniform_count;
    for (int n = 0; n < problem->graph.count; n++)
        problem->calls_transcendental |=
            problem->graph.nodes[n].op >= DRS_OP_EXP && problem->graph.nodes[n].op <= DRS_OP_POW;

    problem->tables = host->lookups.tables;
    problem->table_count = host->lookups.table_count;
    problem->profiles = host->lookups.profiles = host->target.profiles.items;
    problem->profile_count = host->target.profiles.count;
    drs_arguments *arguments = drs_arena_allocate(loader->arena, 1, sizeof *arguments);
    drs_arguments_collect(&problem->graph, problem->tables, problem->table_count, arguments);
    problem->arguments = arguments;
}

typedef void load_step(drs_loader *loader);

static load_step derive_backward_lines;

static load_step *const text_steps[] = {drs_choose_case, expand_document, derive_backward_lines, NULL};
static load_step *const equation_steps[] = {drs_add_idle_field,
                                            drs_declare_grid,
                                            drs_declare_fields,
                                            drs_declare_parameters,
                                            drs_declare_stages,
                                            drs_declare_backward,
                                            drs_declare_monitors,
                                            drs_load_grid,
                                            describe_axes,
                                            drs_load_regions,
                                            drs_load_fields,
                                            drs_load_stages,
                                            drs_load_boundaries,
                                            drs_order_initial_values,
                                            NULL};
static load_step *const run_steps[] = {drs_load_sources,         drs_load_steering_monitors,
                                       drs_describe_problem,     drs_check_requirements,
                                       drs_lower_step,           drs_load_steps,
                                       drs_check_stage_steps,    drs_load_receivers,
                                       drs_link_residuals,       drs_load_outputs,
                                       drs_load_monitors,        drs_load_checkpoint,
                                       drs_check_backward,       drs_load_machine,
                                       drs_keep_regions,         drs_check_added_fields,
                                       drs_load_shown,           drs_lower_initial,
                                       drs_check_stage_keys,     drs_check_unused,
                                       drs_check_paths,          publish_graph,
                                       drs_narrow_masks,         drs_load_cases,
                                       drs_move_checkpoint_back, NULL};
static load_step *const objective_steps[] = {drs_load_sources,
                                             drs_load_steering_monitors,
                                             drs_lower_step,
                                             drs_load_steps,
                                             drs_load_receivers,
                                             drs_load_monitors,
                                             NULL};

static void take_steps(drs_loader *loader, load_step *const *steps)
{
    for (; *steps && !loader->messages.failed; steps++)
        (*steps)(loader);
}

/* The forward run is loaded on its own, and its formulas give the text that takes the place of [gradient]. */
static void derive_backward_lines(drs_loader *loader)
{
    if (drs_document_count(&loader->document, DRS_SECTION_GRADIENT) == 0)
        return;
    drs_loader forward;
    begin_from(&forward, loader);
    take_steps(&forward, equation_steps);
    take_steps(&forward, objective_steps);
    const char *lines = forward.messages.failed ? NULL : drs_gradient_derive(&forward, loader->arena);
    forward.messages.warning_count = loader->messages.warning_count; /* they will be found again */
    loader->messages = forward.messages;
    forward.messages = (drs_messages){.failed = true};
    forward.document = (drs_document){0};
    finish(&forward, &(drs_problem *){NULL});
    if (loader->messages.failed)
        return;
    drs_gradient_replace(loader, lines);
    loader->problem->host->text = drs_arena_adopt(loader->arena, drs_document_text(&loader->document));
    loader->problem->host->override_count = 0;
}

static drs_status finish(drs_loader *loader, drs_problem **out)
{
    drs_problem *problem = loader->problem;
    problem->warnings = drs_arena_adopt(loader->arena, loader->messages.warnings);
    problem->warning_count = loader->messages.warning_count;
    problem->host->files = loader->files;
    problem->host->file_count = loader->file_count;
    /* A misspelt key in a stencil file is often why something is missing. */
    drs_error *err = loader->messages.err;
    for (int i = 0; i < problem->warning_count && loader->messages.failed && loader->is_stc; i++)
        drs_error_set(err, "%s\n%s", err->message, problem->warnings[i]);

    drs_document_release(&loader->document);
    drs_formulas_release(&loader->formulas);
    drs_map_release(&loader->name_numbers);
    drs_map_release(&loader->expansions);
    drs_map_release(&loader->face_values);
    free(loader->names);
    free(loader->messages.texts);
    *out = loader->messages.failed ? NULL : problem;
    if (!*out)
        drs_problem_destroy(problem);
    return *out ? DRS_OK : DRS_BAD_INPUT;
}

static void read_text(drs_loader *loader, const char *text, const char *const *overrides, int override_count)
{
    const char *name = loader->problem->path;
    if (strnlen(text, DRS_MAX_FILE_BYTES + 1) > DRS_MAX_FILE_BYTES) {
        drs_mistake(&loader->messages, (drs_span){0}, "%s is larger than the limit of %d MiB", name,
                    DRS_MAX_FILE_BYTES >> 20);
        return;
    }
    text = drs_without_byte_order_mark(text);
    /* The text of a problem that came from a stencil file is a run file already. */
    loader->is_stc = drs_span_ends_with(drs_span_of(name), ".stc") && text[0] != '[';
    if (loader->is_stc) {
        text = drs_translate_stc(&loader->messages, name, text);
        name = drs_arena_adopt(loader->arena, drs_format("%s (as a run file)", name));
    }
    if (text)
        read_document(loader, name, text, overrides, override_count);
}

static void load_text(drs_loader *loader, const char *text, const char *const *overrides, int override_count)
{
    read_text(loader, text, overrides, override_count);
    take_steps(loader, text_steps);
    take_steps(loader, equation_steps);
    take_steps(loader, run_steps);
}

drs_status drs_problem_open(const char *path, const char *text, const char *const *overrides, int override_count,
                            const drs_readers *readers, drs_caller caller, drs_problem **out, drs_error *err)
{
    drs_loader loader;
    begin(&loader, path, err);
    loader.readers = readers;
    loader.caller = loader.problem->host->caller = caller;
    if (!text)
        text = drs_read_text_file(&loader.messages, path, DRS_MAX_FILE_BYTES, (drs_span){0});
    if (text)
        load_text(&loader, text, overrides, override_count);
    return finish(&loader, out);
}

drs_status drs_problem_parse(const char *path, const char *text, const char *const *overrides, int override_count,
                             drs_problem **out, drs_error *err)
{
    return drs_problem_open(path, text, overrides, override_count, NULL, (drs_caller){0}, out, err);
}

drs_status drs_problem_load(const char *path, const char *const *overrides, int override_count, drs_problem **out,
                            drs_error *err)
{
    return drs_problem_open(path, NULL, overrides, override_count, NULL, (drs_caller){0}, out, err);
}

drs_status drs_problem_expand(const char *path, const char *const *overrides, int override_count,
                              const drs_readers *readers, char **out, drs_error *err)
{
    drs_loader loader;
    begin(&loader, path, err);
    loader.readers = readers;
    const char *text = drs_read_text_file(&loader.messages, path, DRS_MAX_FILE_BYTES, (drs_span){0});
    if (text)
        read_text(&loader, text, overrides, override_count);
    take_steps(&loader, text_steps);
    if (loader.objective.at && loader.caller.rows)
        drs_mistake(&loader.messages, loader.objective,
                    "each case derives backward lines of its own, so no one file stands for them: leave out [cases] to "
                    "see them");
    *out = loader.messages.failed ? NULL : drs_document_text(&loader.document);
    drs_problem *problem = NULL;
    const drs_status status = finish(&loader, &problem);
    drs_problem_destroy(problem);
    return status;
}

static void keep_results(drs_loader *loader, const int *fields, int field_count)
{
    for (drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        for (int line = 0; line < stage->line_count; line++)
            stage->lines[line].is_result = false;
        for (int i = 0; i < field_count; i++)
            if (stage->field_lines[fields[i]] >= 0)
                stage->lines[stage->field_lines[fields[i]]].is_result = true;
    }
}

/* Only a step that is written out has the sources that feed back. */
static bool needs_writing_out(const drs_problem *problem)
{
    for (const drs_stage *stage = problem->stages; stage < problem->stages + problem->stage_count; stage++)
        if (!stage->is_written_out && stage->way != DRS_WAY_BACK)
            return false;
    return problem->sources_feed_back;
}

static void lower_without_conditions(drs_loader *loader)
{
    for (int s = 0; s < loader->stage_count; s++)
        loader->stages[s].until = (drs_span){0};
    drs_lower_step(loader);
}

drs_problem *drs_problem_reload(const drs_problem *problem, double dt, drs_reload what)
{
    drs_error ignored;
    drs_loader loader;
    begin(&loader, problem->path, &ignored);
    loader.caller = problem->host->caller;
    loader.original = problem;
    loader.lone_stage = what.stage ? what.stage->name : NULL;
    read_document(&loader, problem->path, problem->host->text, problem->host->overrides, problem->host->override_count);
    drs_document_override(&loader.document, drs_arena_adopt(loader.arena, drs_format("time.dt=%.17g", dt)));
    drs_document_override(&loader.document, "grid.precision=double");
    const char *size = drs_format_grid_size(loader.arena, problem->grid.dimensions, problem->grid.size);
    drs_document_override(&loader.document, drs_arena_adopt(loader.arena, drs_format("grid.size=%s", size)));
    take_steps(&loader, text_steps);
    take_steps(&loader, equation_steps);
    for (int f = 0; f < loader.problem->field_count; f++)
        loader.problem->fields[f].element = DRS_FLOAT64;
    if (what.fields && !loader.messages.failed)
        keep_results(&loader, what.fields, what.field_count);
    double *monitors = drs_arena_allocate(loader.arena, (size_t)loader.monitor_count, sizeof *monitors);
    const double *held = what.goes_on ? drs_lookups_at(problem, what.step).held : NULL;
    for (int m = 0; m < loader.monitor_count; m++)
        monitors[m] = held ? held[m] : 1;
    loader.problem->host->lookups.held = monitors;
    take_steps(&loader, (load_step *const[]){what.goes_on && !needs_writing_out(problem) ? lower_without_conditions
                                                                                         : drs_lower_whole_step,
                                             drs_lower_initial, publish_graph, NULL});
    loader.problem->host->lookups.time_base.time = problem->host->lookups.time_base.time;
    drs_problem *reloaded = NULL;
    finish(&loader, &reloaded);
    return reloaded;
}

void drs_problem_destroy(drs_problem *problem)
{
    if (!problem)
        return;
    drs_host_values *host = problem->host;
    drs_target_release(&host->target);
    drs_builder_release(&host->monitor_graph);
    drs_builder_release(&host->dt_graph);
    free(host->lookups.tables);
    free(host->lookups.signals);
    free(host->files);
    drs_arena_release(&host->arena);
    free(host);
    free(problem);
}

static void find_uniforms(const drs_problem *problem, drs_lookups lookups, int64_t step, double *values)
{
    const drs_target *target = &problem->host->target;
    drs_value *nodes = drs_evaluate_graph(&target->host.graph, &lookups, step, NULL);
    for (int slot = 0; slot < target->uniform_count; slot++)
        values[slot] = nodes[target->uniforms[slot]].real;
    free(nodes);
}

/* Step 0 is also that of the initial values, which must not depend on where a run resumes. */
void drs_problem_uniforms(const drs_problem *problem, int64_t step, double *values)
{
    find_uniforms(problem, drs_lookups_at(problem, step == 0 ? 0 : INT64_MAX), step, values);
}

void drs_problem_past_uniforms(const drs_problem *problem, int64_t step, double *values)
{
    find_uniforms(problem, drs_lookups_at(problem, step), step, values);
}
