#include "model/sections/stages.h"

#include "model/expand/indices.h"
#include "model/expression/expression.h"
#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/monitors.h"

#include <inttypes.h>

enum {
    MAX_ITERATIONS = 1000000,
    MOST_WRITTEN_OUT = 64
};

_Static_assert((int)MAX_ITERATIONS < (int)DRS_STAGE_STRIDE, "the faces after the last iteration have a number too");

void drs_stage_add_line(drs_stage_draft *stage, int field, drs_span text)
{
    stage->field_lines[field] = stage->line_count;
    stage->line_texts[stage->line_count] = text;
    stage->lines[stage->line_count++] = (drs_line){.field = field, .is_result = true};
}

static void begin_stage(drs_loader *loader, drs_stage_draft *stage, const drs_section *section, int number)
{
    const int field_count = loader->problem->field_count;
    *stage = (drs_stage_draft){.section = section,
                               .number = number,
                               .is_backward = section->kind == DRS_SECTION_BACKWARD,
                               .iterations = 1,
                               .every = 1,
                               .lines = drs_arena_allocate(loader->arena, field_count, sizeof(drs_line)),
                               .line_texts = drs_arena_allocate(loader->arena, field_count, sizeof(drs_span)),
                               .field_lines = drs_arena_allocate(loader->arena, field_count, sizeof(int))};
    for (int field = 0; field < field_count; field++)
        stage->field_lines[field] = -1;
}

static void declare_stage(drs_loader *loader, const drs_section *section)
{
    drs_stage_draft *stage = &loader->stages[loader->stage_count];
    begin_stage(loader, stage, section, loader->stage_count++);
    for (int i = 0; i < section->entry_count; i++)
        if (!drs_section_has_key(section->kind, section->entries[i].key))
            drs_declare_equation(loader, &section->entries[i], stage);
    if (stage->number > 0 && stage->line_count == 0)
        drs_mistake(&loader->messages, section->header, "%s needs a line such as u' = ...",
                    stage->is_backward ? "[backward]" : "a stage");
}

static void declare_backward(drs_loader *loader, const drs_section *section, const drs_stage_draft *reversed)
{
    if (loader->stage_count == DRS_MAX_OPERATIONS) {
        drs_mistake(&loader->messages, section->header, "[backward] counts as a stage, and the limit is %d stages",
                    DRS_MAX_OPERATIONS - 1);
        return;
    }
    declare_stage(loader, section);
    loader->stages[loader->stage_count - 1].reversed = reversed;
}

/* They follow the forward stages, in the order in which they run. */
static void declare_way_back(drs_loader *loader)
{
    const drs_section *first = loader->document.sections, *end = first + loader->document.section_count, *last = NULL;
    const drs_section *named[DRS_MAX_OPERATIONS] = {0};
    for (const drs_section *section = first; section < end && !loader->messages.failed; section++) {
        const bool is_named = section->kind == DRS_SECTION_BACKWARD && section->name.length > 0;
        const drs_stage_draft *stage = is_named ? drs_stage_named(loader, section->name, false) : NULL;
        if (stage)
            named[stage->number] = section;
        else if (section->kind == DRS_SECTION_BACKWARD)
            last = section;
    }
    for (int s = loader->stage_count - 1; s > 0; s--) {
        if (!named[s])
            continue;
        if (!last)
            drs_mistake(&loader->messages, named[s]->header, "this needs a [backward] without a name too");
        if (drs_section_value(named[s], "last_step").at)
            drs_mistake(&loader->messages, named[s]->header, "'last_step' belongs in the [backward] without a name");
        declare_backward(loader, named[s], &loader->stages[s]);
    }
    if (last)
        declare_backward(loader, last, NULL);
}

void drs_declare_stages(drs_loader *loader)
{
    const drs_document *document = &loader->document;
    loader->stages = drs_arena_allocate(loader->arena, DRS_MAX_OPERATIONS, sizeof *loader->stages);
    declare_stage(loader, drs_document_section(document, DRS_SECTION_EQUATIONS));
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++) {
        if (section->kind != DRS_SECTION_STAGE)
            continue;
        if (!drs_is_name(section->name))
            drs_mistake(&loader->messages, section->header,
                        "a stage needs a name of letters, digits and _, as in [stage relax]");
        if (loader->stage_count == DRS_MAX_OPERATIONS)
            drs_mistake(&loader->messages, section->header, "more than the limit of %d stages", DRS_MAX_OPERATIONS - 1);
        if (loader->messages.failed)
            return;
        declare_stage(loader, section);
    }
    declare_way_back(loader);
}

drs_stage_draft *drs_stage_named(drs_loader *loader, drs_span name, bool is_backward)
{
    drs_guess guess = {.word = name};
    for (drs_stage_draft *stage = loader->stages + 1; stage < loader->stages + loader->stage_count; stage++) {
        if (stage->is_backward != is_backward || stage->section->name.length == 0)
            continue;
        if (drs_span_equals(stage->section->name, name))
            return stage;
        drs_guess_consider(&guess, stage->section->name);
    }
    drs_mistake(&loader->messages, name, "there is no [%s %.*s]%s", is_backward ? "backward" : "stage", DRS_SPAN(name),
                drs_guess_hint(&loader->messages, &guess));
    return NULL;
}

/* for = name "in" slice. Expansion has written an index of [indices] that way. */
static void read_for(drs_loader *loader, drs_stage_draft *stage, drs_span text)
{
    drs_span name = {text.at, 0};
    while (name.length < text.length && drs_is_name_character(text.at[name.length]))
        name.length++;
    const drs_span rest = drs_span_trim(drs_span_between(drs_span_end(name), drs_span_end(text)));
    if (rest.length < 3 || !drs_span_is((drs_span){rest.at, 2}, "in") || !drs_is_blank(rest.at[2])) {
        drs_mistake(&loader->messages, text, "expected an index of [indices], or a name and its values as in s in 0:3");
        return;
    }
    const drs_name *known = drs_name_check(loader, name) ? drs_name_find(loader, name) : NULL;
    const int monitor = drs_monitor_named(loader, name);
    if (known || monitor >= 0)
        drs_mistake(&loader->messages, name, "'%.*s' is already defined at %s", DRS_SPAN(name),
                    drs_place(&loader->messages, known ? known->name : loader->monitors[monitor].name));
    drs_index index = {0};
    drs_read_index_numbers(loader, drs_span_trim(drs_span_between(rest.at + 2, drs_span_end(rest))), &index);
    stage->index = name;
    stage->index_first = index.first;
    stage->index_stride = index.stride;
    stage->iterations = index.count;
}

static void read_keys(drs_loader *loader, drs_stage_draft *stage)
{
    if (stage->reversed) {
        stage->iterations = stage->reversed->iterations;
        stage->every = stage->reversed->every;
        stage->index = stage->reversed->index;
        stage->index_first = stage->reversed->index_first;
        stage->index_stride = stage->reversed->index_stride;
    }
    if (stage->is_backward)
        return;
    const drs_span index = drs_section_value(stage->section, "for");
    const drs_span repeat = drs_section_value(stage->section, "repeat");
    if (index.at && repeat.at)
        drs_mistake(&loader->messages, repeat, "give 'for' or 'repeat', not both");
    else if (index.at)
        read_for(loader, stage, index);
    else if (repeat.at)
        stage->iterations = drs_read_whole(loader, repeat, 0, MAX_ITERATIONS);
    stage->every = drs_read_interval(loader, stage->section, "every", 1);

    stage->until = drs_section_value(stage->section, "until");
    stage->test_every = drs_read_interval(loader, stage->section, "test_every", 1);
    const drs_span test_every = drs_section_value(stage->section, "test_every");
    if (test_every.at && !stage->until.at)
        drs_mistake(&loader->messages, test_every, "'test_every' needs a condition in 'until'");
    if (stage->until.at && !index.at && !repeat.at)
        drs_mistake(&loader->messages, stage->until, "'until' needs a limit on the iterations, such as repeat = 1000");
}

bool drs_stage_is_written_out(const drs_loader *loader, const drs_stage_draft *stage)
{
    int64_t iterations = 0;
    for (const drs_stage_draft *other = loader->stages + 1; other < loader->stages + loader->stage_count; other++)
        if (!other->until.at && !other->is_backward && other->iterations <= stage->iterations)
            iterations += other->iterations;
    return !stage->until.at && iterations <= MOST_WRITTEN_OUT;
}

int drs_time_formula(drs_loader *loader, int step)
{
    drs_formulas *formulas = &loader->formulas;
    return drs_formula_binary(formulas, (drs_op)DRS_OP_TIME, drs_formula_to_real(formulas, step),
                              drs_formula_number(formulas, loader->problem->dt));
}

int drs_stage_is_due(drs_loader *loader, const drs_stage_draft *stage, int step)
{
    drs_formulas *formulas = &loader->formulas;
    if (stage->every == 1)
        return drs_formula_whole(formulas, 1);
    const int every = drs_formula_whole(formulas, stage->every);
    return drs_formula_binary(formulas, DRS_OP_EQUAL, drs_formula_binary(formulas, DRS_OP_MODULO, step, every),
                              drs_formula_whole(formulas, 0));
}

drs_instant drs_stage_instant(drs_loader *loader, const drs_stage_draft *stage, int step, int iteration)
{
    drs_instant instant = {.stage = stage,
                           .step = step,
                           .time = drs_time_formula(loader, step),
                           .iteration = stage->number > 0 ? iteration : DRS_NO_NODE};
    const drs_section *section = stage->reversed ? stage->reversed->section : stage->section;
    const drs_span text = section->kind == DRS_SECTION_STAGE ? drs_section_value(section, "time") : (drs_span){0};
    if (!text.at)
        return instant;
    const int time = drs_parse_expression(loader, text, &(drs_scope){.kind = DRS_SCOPE_STEP, .instant = &instant});
    if (loader->formulas.facts[time].reads & DRS_VARIES_IN_SPACE)
        drs_mistake(&loader->messages, text, "a stage has one time for all cells, but this differs from cell to cell");
    instant.time = drs_formula_to_real(&loader->formulas, time);
    return instant;
}

/* In a stage's program DRS_OP_STEP counts as problem.h says. It is taken apart in reals, so that the host does it. */
static void find_instants(drs_loader *loader, drs_stage_draft *stage)
{
    drs_formulas *formulas = &loader->formulas;
    const int count = drs_formula_add(formulas, drs_node_leaf(DRS_OP_STEP, 0));
    if (stage->number == 0) {
        stage->in_lines = stage->on_faces = stage->once_a_step = drs_stage_instant(loader, stage, count, 0);
        return;
    }
    const int real = drs_formula_to_real(formulas, count), stride = drs_formula_whole(formulas, DRS_STAGE_STRIDE);
    int step = drs_formula_unary(formulas, DRS_OP_TO_WHOLE, drs_formula_binary(formulas, DRS_OP_DIVIDE, real, stride));
    if (stage->is_backward)
        step = drs_formula_binary(formulas, DRS_OP_SUBTRACT, drs_formula_whole(formulas, DRS_BACKWARD_ORIGIN), step);
    const int done =
        drs_formula_unary(formulas, DRS_OP_TO_WHOLE, drs_formula_binary(formulas, DRS_OP_MODULO, real, stride));
    const int iteration = stage->reversed ? drs_formula_binary(formulas, DRS_OP_SUBTRACT,
                                                               drs_formula_whole(formulas, stage->iterations - 1), done)
                                          : done;
    stage->in_lines = drs_stage_instant(loader, stage, step, iteration);
    stage->once_a_step =
        (drs_instant){.stage = stage, .step = step, .time = drs_time_formula(loader, step), .iteration = DRS_NO_NODE};

    /* The faces of a new value are those of the next iteration, and after the last those of the next step. */
    const int is_over =
        drs_formula_binary(formulas, DRS_OP_EQUAL, done, drs_formula_whole(formulas, stage->iterations));
    const int later = stage->reversed ? step
                                      : drs_formula_binary(formulas, stage->is_backward ? DRS_OP_SUBTRACT : DRS_OP_ADD,
                                                           step, is_over);
    const drs_node time = drs_node_of(DRS_OP_SELECT, is_over, drs_time_formula(loader, later), stage->in_lines.time);
    stage->on_faces =
        (drs_instant){.stage = stage, .step = later, .time = drs_formula_add(formulas, time), .iteration = DRS_NO_NODE};
}

static bool may_write_last(const drs_loader *loader, const drs_stage_draft *stage, int field)
{
    for (const drs_stage_draft *later = stage + 1; later < loader->stages + loader->stage_count; later++)
        if (later->field_lines[field] >= 0 && later->iterations > 0 && later->every == 1)
            return false;
    return stage->field_lines[field] >= 0 && stage->iterations > 0;
}

/* Which iteration is the last shows only after it. So the sources that follow it get a stage of their own, which copies
 * their fields. */
static void follow_with_sources(drs_loader *loader, drs_stage_draft *stage)
{
    const drs_document *document = &loader->document;
    drs_section *keyless = drs_arena_allocate(loader->arena, 1, sizeof *keyless);
    *keyless = (drs_section){.kind = DRS_SECTION_STAGE, .header = stage->section->header, .name = stage->section->name};
    drs_stage_draft after;
    begin_stage(loader, &after, keyless, stage->number);
    after.every = stage->every;
    after.only_adds_sources = true;
    for (const drs_section *source = document->sections; source < document->sections + document->section_count;
         source++) {
        if (source->kind != DRS_SECTION_SOURCE || drs_section_value(source, "stage").at)
            continue;
        const drs_span name = drs_section_require(&loader->messages, source, "field");
        const int field = drs_field_named(loader, name);
        if (field >= 0 && after.field_lines[field] < 0 && may_write_last(loader, stage, field))
            drs_stage_add_line(&after, field, name);
    }
    if (after.line_count > 0 && loader->stage_count == DRS_MAX_OPERATIONS)
        drs_mistake(&loader->messages, stage->until,
                    "the sources that follow this stage count as another, and the limit is %d stages",
                    DRS_MAX_OPERATIONS - 1);
    if (after.line_count == 0 || loader->messages.failed)
        return;
    memmove(stage + 2, stage + 1, (size_t)(loader->stages + loader->stage_count++ - (stage + 1)) * sizeof *stage);
    stage[1] = after;
}

void drs_load_stages(drs_loader *loader)
{
    for (int s = 1; s < loader->stage_count; s++)
        read_keys(loader, &loader->stages[s]);
    for (int s = 1; s < loader->stage_count; s++) {
        drs_stage_draft *stage = &loader->stages[s];
        stage->face_values = drs_arena_allocate(loader->arena, loader->problem->field_count, sizeof(int[DRS_AXES][2]));
        if (stage->until.at && !loader->problem->backward.exists)
            follow_with_sources(loader, stage);
    }
    const drs_stage_draft *end = loader->stages + loader->stage_count;
    for (drs_stage_draft *stage = loader->stages; stage < end && !loader->messages.failed; stage++) {
        find_instants(loader, stage);
        /* One for all lines, since what a line may read, those below may too. */
        drs_scope scope = {.kind = DRS_SCOPE_STEP, .instant = &stage->in_lines};
        for (scope.above = 0; scope.above < stage->line_count; scope.above++)
            stage->lines[scope.above].formula = drs_parse_expression(loader, stage->line_texts[scope.above], &scope);
        if (stage->until.at)
            stage->condition = drs_read_condition(loader, stage->until, &stage->in_lines);
    }
}

void drs_check_stage_steps(drs_loader *loader)
{
    const int64_t most = drs_max_steps / DRS_STAGE_STRIDE;
    if (loader->stage_count > 1 && loader->problem->steps > most)
        drs_mistake(&loader->messages, loader->stages[1].section->header,
                    "a run with stages may have up to %" PRId64 " steps, but this has %" PRId64, most,
                    loader->problem->steps);
}

void drs_check_stage_keys(drs_loader *loader)
{
    for (const drs_stage_draft *stage = loader->stages + 1; stage < loader->stages + loader->stage_count; stage++)
        for (int i = 0; i < stage->section->entry_count && !stage->is_backward; i++) {
            const drs_span key = stage->section->entries[i].key;
            const drs_name *name = drs_name_find(loader, key);
            if (!name || name->name.at != key.at || name->is_used)
                continue;
            drs_guess guess = {.word = key};
            for (const char *const *known = drs_section_keys(DRS_SECTION_STAGE); *known; known++)
                drs_guess_consider(&guess, drs_span_of(*known));
            drs_mistake(&loader->messages, key, "unknown key '%.*s' in [stage], and nothing uses it as a helper%s",
                        DRS_SPAN(key), drs_guess_hint(&loader->messages, &guess));
        }
}
