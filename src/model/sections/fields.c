/* [field NAME]: where a field's first values come from. */
#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/boundaries.h"
#include "model/sections/given.h"
#include "model/sections/input_spec.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SCALE_EXPONENT = 100 /* so that every half times the scale is a normal float */
};

void drs_declare_fields(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    const int count = drs_document_count(&loader->document, DRS_SECTION_FIELD);
    problem->fields = drs_arena_allocate(loader->arena, count, sizeof *problem->fields);
    loader->fields = drs_arena_allocate(loader->arena, count, sizeof *loader->fields);
    for (int i = 0; i < loader->document.section_count; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (section->kind != DRS_SECTION_FIELD)
            continue;
        if (problem->field_count == DRS_MAX_FIELDS)
            drs_mistake(&loader->messages, section->header, "more than the limit of %d fields", DRS_MAX_FIELDS);
        drs_name *name = drs_name_declare(loader, DRS_NAME_FIELD, section->name, section->header);
        if (!name)
            return;
        name->value = problem->field_count++;
        loader->fields[name->value] = (drs_field_draft){.section = section};
        problem->fields[name->value].name = drs_span_copy(loader->arena, section->name);
    }
    if (problem->field_count == 0)
        drs_mistake(&loader->messages, (drs_span){0}, "there is no field; add a section such as [field u]");
}

/* An axis that is named twice cancels, so that `stagger = {a} {b}` suits a tensor. */
static void read_stagger(drs_loader *loader, drs_span text, double stagger[DRS_AXES])
{
    for (int i = 0; i < text.length && !drs_span_is_word(text, "none"); i++) {
        int axes[DRS_AXES];
        if (drs_read_axis_names(loader, (drs_span){text.at + i, 1}, axes) == 1)
            stagger[axes[0]] = 0.5 - stagger[axes[0]];
    }
}

static void read_storage(drs_loader *loader, const drs_section *section, drs_field *field)
{
    static const char *const storages[] = {"full", "half", NULL};
    const drs_span scale = drs_section_value(section, "scale");
    const bool is_half = drs_read_keyword(loader, drs_section_value(section, "storage"), storages, 0);
    field->element = is_half ? DRS_FLOAT16 : loader->problem->grid.real;
    field->scale = scale.at ? drs_read_real(loader, scale) : 1;
    int exponent;
    if (frexp(field->scale, &exponent) != 0.5 || abs(exponent - 1) > MOST_SCALE_EXPONENT)
        drs_mistake(&loader->messages, scale, "'scale' must be a power of two from 2^-%d to 2^%d, such as 2^-15",
                    MOST_SCALE_EXPONENT, MOST_SCALE_EXPONENT);
    if (scale.at && !drs_section_value(section, "storage").at)
        drs_mistake(&loader->messages, scale, "'scale' belongs to storage = half, but this field has no 'storage'");
}

static void load_field(drs_loader *loader, int field)
{
    const drs_section *section = loader->fields[field].section;
    const drs_span initial = drs_section_value(section, "initial");
    read_storage(loader, section, &loader->problem->fields[field]);
    const drs_given *given = drs_given_for(loader, section->name);
    if (given) {
        loader->problem->fields[field].input = drs_given_input(loader, given);
        loader->problem->fields[field].stored = true;
        return;
    }
    if (initial.at && drs_section_value(section, "file").at)
        drs_mistake(&loader->messages, initial, "give 'initial' or 'file', not both");
    loader->problem->fields[field].input = drs_read_input_spec(loader, section);
    loader->problem->fields[field].initial_text = initial.at ? drs_span_copy(loader->arena, initial) : NULL;
    read_stagger(loader, drs_section_value(section, "stagger"), loader->problem->fields[field].stagger);
}

typedef enum {
    UNSEEN,
    OPEN,
    PLACED
} visit;

/* Adds the fields that a formula reads to a list. */
static void add_reads(const drs_loader *loader, int formula, int **fields, int *field_count)
{
    const drs_graph *graph = &loader->formulas.builder.graph;
    int count = 0;
    int *nodes = drs_graph_collect(graph, formula, &count);
    for (int i = 0; i < count; i++)
        if (graph->nodes[nodes[i]].op == DRS_OP_TAP) {
            *fields = drs_grow(*fields, *field_count, sizeof **fields);
            (*fields)[(*field_count)++] = drs_slot_field(graph->nodes[nodes[i]].slot);
        }
    free(nodes);
}

/* The fields that an initial value reads, also through the faces that it may pass. Release with free(). */
static int *initial_reads(drs_loader *loader, int field, int *count)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_facts facts = loader->formulas.facts[loader->fields[field].initial];
    int *fields = NULL;
    add_reads(loader, loader->fields[field].initial, &fields, count);
    for (int i = *count - 1; i >= 0; i--)
        for (int face = 0; face < 2 * grid->dimensions; face++) {
            const int axis = drs_axis_of(grid, face / 2), side = face % 2;
            if (!loader->problem->fields[fields[i]].faces[axis][side].is_spelt_out ||
                (side ? facts.high[axis] <= 0 : facts.low[axis] >= 0))
                continue;
            const drs_face_formulas own = drs_read_face(loader, (drs_face_place){fields[i], face / 2, side}, NULL);
            add_reads(loader, own.value, &fields, count);
            add_reads(loader, own.rate, &fields, count);
        }
    return fields;
}

/* Places the field after those that it reads, so the order stays as declared if each reads only those above it. */
static void place_field(drs_loader *loader, int field, visit *visits, int *placed)
{
    visits[field] = OPEN;
    int count = 0;
    int *reads = initial_reads(loader, field, &count);
    for (int i = 0; i < count && !loader->messages.failed; i++) {
        const drs_field *fields = loader->problem->fields;
        const drs_span text = drs_section_value(loader->fields[field].section, "initial");
        if (reads[i] == field)
            drs_mistake(&loader->messages, text, "the initial value of '%s' reads itself", fields[field].name);
        else if (visits[reads[i]] == OPEN)
            drs_mistake(&loader->messages, text, "the initial values form a circle: '%s' reads '%s', which needs '%s'",
                        fields[field].name, fields[reads[i]].name, fields[field].name);
        else if (visits[reads[i]] == UNSEEN)
            place_field(loader, reads[i], visits, placed);
    }
    free(reads);
    visits[field] = PLACED;
    loader->initial_order[(*placed)++] = field;
}

void drs_load_fields(drs_loader *loader)
{
    const int count = loader->problem->field_count;
    drs_check_given(loader);
    for (int field = 0; field < count; field++)
        load_field(loader, field);
    drs_scope scope = {.kind = DRS_SCOPE_INITIAL};
    for (int field = 0; field < count; field++) {
        const drs_span initial = drs_section_value(loader->fields[field].section, "initial");
        loader->fields[field].initial =
            initial.at && !loader->problem->fields[field].input ? drs_parse_expression(loader, initial, &scope) : 0;
    }
}

void drs_order_initial_values(drs_loader *loader)
{
    const int count = loader->problem->field_count;
    loader->initial_order = drs_arena_allocate(loader->arena, count, sizeof(int));
    visit *visits = drs_arena_allocate(loader->arena, count, sizeof *visits);
    for (int field = 0, placed = 0; field < count; field++)
        if (visits[field] == UNSEEN)
            place_field(loader, field, visits, &placed);
}
