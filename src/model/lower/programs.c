/* Lowers the time step, the initial values and views, and checks what they read outside the grid. */
#include "model/lower/spelt_faces.h"
#include "model/sections/monitors.h"

#include <inttypes.h>
#include <string.h>

static int field_formula(drs_loader *loader, int field)
{
    return drs_formula_add(&loader->formulas, drs_node_leaf(DRS_OP_TAP, drs_field_slot(field, false)));
}

static void check_faces(drs_loader *loader, const drs_program *program, const drs_array *array, drs_span where)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_field *field = &loader->problem->fields[array->field];
    for (int face = 0; face < 2 * grid->dimensions; face++) {
        const char letter = (char)('x' + face / 2);
        const int axis = drs_axis_of(grid, face / 2);
        const char *side = face % 2 ? "high" : "low";
        const drs_rule rule = field->faces[axis][face % 2].rule;
        const bool mirrors = rule != DRS_RULE_CONSTANT && rule != DRS_RULE_FIXED;
        if (array->outside[axis][face % 2] == 0)
            continue;
        if (rule == DRS_RULE_NONE)
            drs_mistake(&loader->messages, loader->fields[array->field].section->header,
                        "'%s' is read outside the %s %c face (see %s), where it has no rule: add boundary, "
                        "boundary.%c or boundary.%c_%s to [field %s], or make %c periodic",
                        field->name, side, letter, drs_place(&loader->messages, where), letter, letter, side,
                        field->name, letter);
        else if (mirrors && grid->size[axis] <= program->reach[axis])
            drs_mistake(&loader->messages, where,
                        "'%s' is mirrored at the %s %c face, so that axis must be longer than the reach of the "
                        "equations, %d, but its size is %" PRId64,
                        field->name, side, letter, program->reach[axis], grid->size[axis]);
    }
}

static void check_program(drs_loader *loader, const drs_program *program, drs_span where)
{
    const drs_target *target = &loader->problem->host->target;
    if (target->nodes.exhausted || loader->formulas.builder.exhausted)
        drs_mistake(&loader->messages, where,
                    "the expanded expressions are too large: the limits are %d operations and %d helper arrays",
                    DRS_MAX_NODES, DRS_MAX_HELPER_ARRAYS);
    if (target->uniform_count > DRS_MAX_UNIFORMS)
        drs_mistake(&loader->messages, where, "more than the limit of %d expressions of time alone", DRS_MAX_UNIFORMS);
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (program->reach[axis] > DRS_MAX_REACH)
            drs_mistake(&loader->messages, where, "the reach is %d cells, more than the limit of %d",
                        program->reach[axis], DRS_MAX_REACH);
    for (int i = 0; i < program->array_count; i++)
        if (program->arrays[i].field != DRS_NO_FIELD)
            check_faces(loader, program, &program->arrays[i], where);
}

static drs_program lower(drs_loader *loader, drs_request request, drs_face_time time, drs_span where)
{
    drs_problem *problem = loader->problem;
    if (loader->messages.failed)
        return (drs_program){0};
    request = drs_spell_out_faces(loader, request, time);
    request.field_count = problem->field_count;
    memcpy(request.periodic, problem->grid.periodic, sizeof request.periodic);
    drs_program program = drs_lower(&problem->host->target, &loader->formulas, &request);
    drs_arena_adopt(loader->arena, program.arrays);
    drs_arena_adopt(loader->arena, program.results);
    drs_confine_to_regions(problem, &program);
    check_program(loader, &program, where);
    return program;
}

void drs_problem_store_fields_of(drs_problem *problem, const drs_program *program)
{
    for (int i = 0; i < program->array_count; i++)
        if (program->arrays[i].field != DRS_NO_FIELD)
            problem->fields[program->arrays[i].field].stored = true;
}

static void share_stagger(const drs_problem *problem, drs_view *view)
{
    const double *shared = NULL;
    for (int i = 0; i < view->program.array_count; i++) {
        if (view->program.arrays[i].field == DRS_NO_FIELD)
            continue;
        const double *own = problem->fields[view->program.arrays[i].field].stagger;
        for (int axis = 0; axis < DRS_AXES && shared; axis++)
            if (own[axis] != shared[axis])
                return;
        shared = own;
    }
    if (shared)
        memcpy(view->stagger, shared, sizeof view->stagger);
}

drs_view drs_lower_view_at(drs_loader *loader, const int *formulas, int count, const drs_instant *faces, drs_span where)
{
    drs_line *lines = drs_arena_allocate(loader->arena, count, sizeof *lines);
    for (int i = 0; i < count; i++)
        lines[i] = (drs_line){.field = DRS_NO_FIELD, .formula = formulas[i], .is_result = true};
    drs_view view = {.program = lower(loader, (drs_request){.lines = lines, .line_count = count},
                                      (drs_face_time){.instant = faces}, where)};
    drs_problem_store_fields_of(loader->problem, &view.program);
    share_stagger(loader->problem, &view);
    for (int axis = 0; axis < DRS_AXES; axis++) {
        view.region.stride[axis] = 1;
        view.region.count[axis] = loader->problem->grid.size[axis];
    }
    return view;
}

drs_view drs_lower_view(drs_loader *loader, const int *formulas, int count, drs_span where)
{
    return drs_lower_view_at(loader, formulas, count, NULL, where);
}

static void add_copy(drs_loader *loader, int field)
{
    drs_stage_draft *equations = &loader->stages[0];
    loader->problem->fields[field].updated = true;
    drs_stage_add_line(equations, field, (drs_span){0});
    equations->lines[equations->line_count - 1].formula = field_formula(loader, field);
}

/* A file without equations only shows its initial values. Copying them gives the run a state like any other. A step in
 * which no stage runs copies one field. */
static void fill_empty_steps(drs_loader *loader)
{
    for (const drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++)
        if (stage->line_count > 0 && stage->iterations > 0 && stage->every == 1 && !stage->is_backward)
            return;
    if (loader->stage_count > 1) {
        add_copy(loader, loader->stages[1].lines[0].field);
        return;
    }
    drs_warn(&loader->messages, loader->stages[0].section->header,
             "no field changes, because [equations] has no line such as u' = ...");
    for (int field = 0; field < loader->problem->field_count; field++)
        add_copy(loader, field);
}

static void lower_state(drs_loader *loader, drs_span where)
{
    drs_problem *problem = loader->problem;
    const char **names = drs_arena_allocate(loader->arena, problem->field_count, sizeof *names);
    int *formulas = drs_arena_allocate(loader->arena, problem->field_count, sizeof *formulas);
    int count = 0;
    for (int field = 0; field < problem->field_count; field++) {
        if (problem->fields[field].updated) {
            names[count] = problem->fields[field].name;
            formulas[count++] = field_formula(loader, field);
        }
    }
    problem->state = drs_lower_view(loader, formulas, count, where);
    problem->state.names = names;
}

static drs_stage lower_stage(drs_loader *loader, const drs_stage_draft *draft)
{
    drs_problem *problem = loader->problem;
    const drs_request request = {.lines = draft->lines,
                                 .line_count = draft->line_count,
                                 .addends = draft->addends,
                                 .addend_count = problem->source_count};
    const drs_face_time time = {.instant = draft->number > 0 ? &draft->on_faces : NULL};
    drs_stage stage = {.name = draft->number > 0 ? drs_span_copy(loader->arena, draft->section->name) : NULL,
                       .iterations = draft->iterations,
                       .every = draft->every,
                       .is_written_out = drs_stage_is_written_out(loader, draft),
                       .reversed = -1,
                       .stride = draft->number > 0 ? DRS_STAGE_STRIDE : 1,
                       .program = lower(loader, request, time, draft->section->header),
                       .face_values = draft->face_values};
    const char *part = draft->only_adds_sources ? "the sources after " : "";
    stage.title =
        stage.name ? drs_arena_adopt(loader->arena, drs_format("%s[stage %s]", part, stage.name)) : "[equations]";
    stage.way = draft->is_backward ? DRS_WAY_BACK : problem->backward.exists ? DRS_WAY_OUT : DRS_ONLY_WAY;
    if (draft->is_backward) {
        stage.title =
            draft->reversed ? drs_arena_adopt(loader->arena, drs_format("[backward %s]", stage.name)) : "[backward]";
        for (int s = 0; s < problem->stage_count && draft->reversed && stage.name; s++)
            if (problem->stages[s].name && strcmp(problem->stages[s].name, stage.name) == 0)
                stage.reversed = s;
        problem->backward.has_stages |= draft->reversed != NULL;
        stage.name =
            draft->reversed ? drs_arena_adopt(loader->arena, drs_format("backward-%s", stage.name)) : "backward";
    }
    drs_problem_store_fields_of(problem, &stage.program);
    if (draft->until.at) {
        stage.until.every = drs_min(draft->test_every, draft->iterations);
        drs_lower_condition(loader, draft, &stage.until);
    }
    drs_source *sources = drs_arena_allocate(loader->arena, problem->source_count, sizeof *sources);
    for (int i = 0; i < problem->source_count; i++)
        sources[i] = draft->addends[i].line < 0 ? (drs_source){DRS_NO_FIELD, DRS_NO_NODE}
                                                : (drs_source){problem->sources[i].field, draft->addends[i].value};
    stage.sources = sources;
    return stage;
}

void drs_lower_step(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    fill_empty_steps(loader);
    if (loader->stage_count == 1) {
        const drs_stage equations = lower_stage(loader, loader->stages);
        problem->step = equations.program;
        problem->sources = equations.sources;
    } else {
        problem->stages = drs_arena_allocate(loader->arena, loader->stage_count, sizeof *problem->stages);
        for (const drs_stage_draft *draft = loader->stages; draft < loader->stages + loader->stage_count; draft++)
            if (draft->line_count > 0 && draft->iterations > 0)
                problem->stages[problem->stage_count++] = lower_stage(loader, draft);
    }
    lower_state(loader, loader->stages[0].section->header);
}

void drs_lower_whole_step(drs_loader *loader)
{
    if (loader->stage_count == 1 && !loader->original->sources_feed_back) {
        drs_lower_step(loader);
        return;
    }
    loader->problem->step = lower(loader, drs_unroll_step(loader), (drs_face_time){0}, (drs_span){0});
    drs_problem_store_fields_of(loader->problem, &loader->problem->step);
    lower_state(loader, (drs_span){0});
}

static drs_program lower_initial_values(drs_loader *loader, bool of_updated_too)
{
    const drs_problem *problem = loader->problem;
    drs_line *lines = drs_arena_allocate(loader->arena, problem->field_count, sizeof *lines);
    drs_span where = {0};
    int count = 0;
    for (int turn = 0; turn < problem->field_count; turn++) {
        const int i = loader->initial_order[turn];
        const drs_field *field = &problem->fields[i];
        if (field->input)
            continue;
        const int formula = loader->fields[i].initial;
        lines[count++] = (drs_line){
            .field = i, .formula = formula, .is_result = field->stored && (of_updated_too || !field->updated)};
        if (!where.at || (loader->formulas.facts[formula].reads & DRS_READS_FIELD))
            where = drs_section_value(loader->fields[i].section, "initial");
    }
    return lower(loader, (drs_request){.lines = lines, .line_count = count}, (drs_face_time){.is_initial = true},
                 where);
}

void drs_lower_initial(drs_loader *loader)
{
    loader->problem->initial = lower_initial_values(loader, true);
    loader->problem->initial_coefficients = lower_initial_values(loader, false);
}
