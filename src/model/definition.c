/* Describes what decides the fields' evolution, one "KEY = VALUE" line for each part. Checkpoints store this text, so
 * its form is part of their format. */
#include "model/expression/names.h"
#include "model/sections/stages.h"
#include "model/storage.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *drs_canonical_text(drs_arena *arena, drs_span text)
{
    char *result = drs_arena_allocate(arena, text.length + 1, 1);
    for (int i = 0, length = 0; i < text.length; i++) {
        const bool parts_words = length > 0 && drs_is_name_character(result[length - 1]) && i + 1 < text.length &&
                                 drs_is_name_character(text.at[i + 1]);
        if (!drs_is_blank(text.at[i]))
            result[length++] = text.at[i];
        else if (parts_words)
            result[length++] = ' ';
    }
    return result;
}

/* With the fewest digits that give the same number back. */
static void print_number(FILE *out, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fprintf(out, " %s", text);
}

static void print_reals(FILE *out, const drs_grid *grid, const char *key, const double *values)
{
    fprintf(out, "%s =", key);
    for (int axis = 0; axis < grid->dimensions; axis++)
        print_number(out, values[drs_axis_of(grid, axis)]);
    fputc('\n', out);
}

static void print_wholes(FILE *out, const drs_grid *grid, const int64_t *values)
{
    for (int axis = 0; axis < grid->dimensions; axis++)
        fprintf(out, " %" PRId64, values[drs_axis_of(grid, axis)]);
    fputc('\n', out);
}

static void describe_grid(FILE *out, drs_loader *loader)
{
    const drs_problem *problem = loader->problem;
    const drs_grid *grid = &problem->grid;
    fputs("grid.size =", out);
    print_wholes(out, grid, grid->size);
    print_reals(out, grid, "grid.spacing", grid->spacing);
    print_reals(out, grid, "grid.origin", grid->origin);
    fputs("grid.periodic =", out);
    for (int axis = 0; axis < grid->dimensions; axis++)
        if (grid->periodic[drs_axis_of(grid, axis)])
            fprintf(out, " %c", 'x' + axis);
    fputs(grid->periodic[0] || grid->periodic[1] || grid->periodic[2] ? "\n" : " none\n", out);
    fprintf(out, "grid.precision = %s\ntime.dt =", grid->real == DRS_FLOAT32 ? "single" : "double");
    if (problem->dt_follows)
        fprintf(out, " %s", drs_canonical_text(loader->arena, drs_name_find(loader, drs_span_of("dt"))->body));
    else
        print_number(out, problem->dt);
    fputc('\n', out);
}

static void describe_input(FILE *out, const drs_grid *grid, const drs_field *field)
{
    const drs_input_spec *input = field->input;
    fprintf(out, "field.%s.axes =", field->name);
    for (int i = 0; i < grid->dimensions; i++)
        fprintf(out, " %c", 'x' + (int)drs_min(input->axes[i], grid->dimensions - 1));
    fprintf(out, "\nfield.%s.offset =", field->name);
    print_wholes(out, grid, input->offset);
}

static void describe_region(FILE *out, const drs_grid *grid, const drs_field *field)
{
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_ranges *ranges = &field->region[axis];
        if (ranges->count == 0)
            continue;
        fprintf(out, "field.%s.region.%c =", field->name, drs_axis_letter(grid, axis));
        for (int i = 0; i < ranges->count; i++)
            fprintf(out, " %" PRId64 ":%" PRId64, ranges->items[i].low, ranges->items[i].high);
        fputc('\n', out);
    }
}

static void describe_field(FILE *out, drs_loader *loader, int index)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_field *field = &loader->problem->fields[index];
    const drs_field_draft *draft = &loader->fields[index];
    const drs_span initial = drs_section_value(draft->section, "initial");
    describe_region(out, grid, field);
    if (drs_is_half(field))
        fprintf(out, "field.%s.storage = half with scale 2^%d\n", field->name, ilogb(field->scale));
    if (field->input)
        describe_input(out, grid, field);
    else
        fprintf(out, "field.%s.initial = %s\n", field->name,
                initial.at ? drs_canonical_text(loader->arena, initial) : "0");
    for (int face = 0; face < 2 * grid->dimensions; face++) {
        const char *rule = draft->rule_texts[face / 2][face % 2];
        if (rule)
            fprintf(out, "field.%s.boundary.%c_%s = %s\n", field->name, 'x' + face / 2, face % 2 ? "high" : "low",
                    rule);
    }
    const drs_stage_draft *equations = &loader->stages[0];
    if (equations->field_lines[index] >= 0)
        fprintf(out, "equations.%s' = %s\n", field->name,
                drs_canonical_text(loader->arena, equations->line_texts[equations->field_lines[index]]));
}

static void describe_stage(FILE *out, drs_loader *loader, const drs_stage_draft *stage)
{
    const char *name = drs_canonical_text(loader->arena, stage->section->name);
    name = stage->reversed ? drs_arena_adopt(loader->arena, drs_format("%s.backward", name)) : name;
    const drs_span time = drs_section_value(stage->section, "time");
    fprintf(out, "stage.%s.place = %d\n", name, stage->number);
    fprintf(out, "stage.%s.repeat = %" PRId64 "\nstage.%s.every = %" PRId64 "\n", name, stage->iterations, name,
            stage->every);
    if (stage->index.at)
        fprintf(out, "stage.%s.for = %.*s in %" PRId64 "::%" PRId64 "\n", name, DRS_SPAN(stage->index),
                stage->index_first, stage->index_stride);
    fprintf(out, "stage.%s.time = %s\n", name, time.at ? drs_canonical_text(loader->arena, time) : "t");
    if (stage->until.at)
        fprintf(out, "stage.%s.until = %s\nstage.%s.test_every = %" PRId64 "\n", name,
                drs_canonical_text(loader->arena, stage->until), name, stage->test_every);
    for (int line = 0; line < stage->line_count; line++)
        fprintf(out, "stage.%s.%s' = %s\n", name, loader->problem->fields[stage->lines[line].field].name,
                drs_canonical_text(loader->arena, stage->line_texts[line]));
}

static void describe_name(FILE *out, drs_loader *loader, const drs_name *name)
{
    if (name->kind == DRS_NAME_PARAMETER) {
        fprintf(out, "parameters.%.*s =", DRS_SPAN(name->name));
        if (drs_formula_node(&loader->formulas, name->value)->is_whole)
            fprintf(out, " %" PRId64, drs_formula_value(&loader->formulas, name->value).whole);
        else
            print_number(out, drs_formula_value(&loader->formulas, name->value).real);
    } else if (name->kind == DRS_NAME_TABLE) {
        const drs_table *table = &loader->problem->host->lookups.tables[name->value];
        fprintf(out, "parameters.%.*s =", DRS_SPAN(name->name));
        for (int i = 0; i < table->count; i++)
            print_number(out, table->entries[i]);
    } else {
        fprintf(out, "equations.%.*s", DRS_SPAN(name->name));
        for (int i = 0; i < name->argument_count; i++)
            fprintf(out, "%c%.*s", i ? ',' : '(', DRS_SPAN(name->arguments[i]));
        fprintf(out, "%s = %s", name->argument_count ? ")" : "", drs_canonical_text(loader->arena, name->body));
    }
    fputc('\n', out);
}

static void describe_sources(FILE *out, drs_loader *loader)
{
    for (int i = 0, source = 0; i < loader->document.section_count; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (section->kind != DRS_SECTION_SOURCE)
            continue;
        const char *name = drs_canonical_text(loader->arena, section->name);
        fprintf(out, "source.%s.field = %s\n", name,
                drs_canonical_text(loader->arena, drs_section_value(section, "field")));
        fprintf(out, "source.%s.value = %s\n", name,
                drs_canonical_text(loader->arena, drs_section_value(section, "value")));
        if (drs_section_value(section, "stage").at)
            fprintf(out, "source.%s.stage = %s\n", name,
                    drs_canonical_text(loader->arena, drs_section_value(section, "stage")));
        fprintf(out, "source.%s.points and signal = checksum %016" PRIx64 "\n", name, loader->source_hashes[source++]);
    }
}

static void describe_monitors(FILE *out, drs_loader *loader)
{
    if (loader->problem->monitors.steer)
        fprintf(out, "monitor.every = %" PRId64 "\n", loader->problem->monitors.every);
    for (const drs_monitor_draft *monitor = loader->monitors; monitor < loader->monitors + loader->monitor_count;
         monitor++)
        if (monitor->is_used)
            fprintf(out, "monitor.%.*s = %s\n", DRS_SPAN(monitor->name),
                    drs_canonical_text(loader->arena, monitor->text));
}

void drs_describe_problem(drs_loader *loader)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    describe_grid(out, loader);
    for (int field = 0; field < loader->problem->field_count; field++)
        describe_field(out, loader, field);
    for (int s = 1; s < loader->stage_count; s++)
        if (!loader->stages[s].only_adds_sources)
            describe_stage(out, loader, &loader->stages[s]);
    for (int i = 0; i < loader->name_count; i++)
        if (loader->names[i].is_used && !drs_variable_meaning(loader->names[i].name))
            describe_name(out, loader, &loader->names[i]);
    describe_sources(out, loader);
    describe_monitors(out, loader);
    loader->problem->definition = drs_arena_adopt(loader->arena, drs_text_close(&text));
}
