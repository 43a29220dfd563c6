/* Writes a step out as the lines of one program, so that its growth can be analysed. */
#include "model/expression/expression.h"
#include "model/points/signals.h"
#include "model/sections/stages.h"

#include <string.h>

enum {
    MOST_POINTS = 8 /* of a source */
};

typedef struct {
    drs_loader *loader;
    drs_line *lines;
    int count;
    int *slots; /* by field: of its latest value */
} unrolling;

static int plus(drs_formulas *formulas, int a, int b)
{
    return drs_formula_binary(formulas, DRS_OP_ADD, a, b);
}

static int times(drs_formulas *formulas, int a, int b)
{
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, a, b);
}

static int point_weights(drs_formulas *formulas, const drs_source_point *point)
{
    int product = drs_formula_whole(formulas, 1);
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int index = drs_formula_add(formulas, drs_node_leaf(DRS_OP_INDEX, axis));
        int sum = 0;
        for (const drs_axis_share *share = point->shares[axis]; share < point->shares[axis] + point->counts[axis];
             share++) {
            const int is_there =
                drs_formula_binary(formulas, DRS_OP_EQUAL, index, drs_formula_whole(formulas, share->cell));
            sum = plus(formulas, sum, times(formulas, is_there, drs_formula_number(formulas, share->weight)));
        }
        product = times(formulas, product, sum);
    }
    return product;
}

/* Those of its first points, at any cell. */
static int source_weights(drs_loader *loader, int source)
{
    const drs_problem *original = loader->original;
    int sum = 0;
    for (int64_t n = 0, taken = 0; n < original->source_point_count && taken < MOST_POINTS; n++)
        if (original->source_points[n].source == source) {
            sum = plus(&loader->formulas, sum, point_weights(&loader->formulas, &original->source_points[n]));
            taken++;
        }
    return sum;
}

static bool is_last_to_write(const drs_loader *loader, const drs_stage_draft *stage, int field)
{
    for (const drs_stage_draft *later = stage + 1; later < loader->stages + loader->stage_count; later++)
        if (later->field_lines[field] >= 0 && later->iterations > 0)
            return false;
    return true;
}

/* Only those that read an updated field can change how it grows. */
static int add_sources(drs_loader *loader, drs_scope scope, bool is_last_iteration, int formula)
{
    const drs_stage_draft *stage = scope.instant->stage;
    const int field = stage->lines[scope.above].field;
    const drs_document *document = &loader->document;
    for (int i = 0, number = 0; i < document->section_count; i++) {
        const drs_section *section = &document->sections[i];
        const int source = section->kind == DRS_SECTION_SOURCE ? number++ : -1;
        if (source < 0 || loader->original->host->fed_back_fields[source] != field)
            continue;
        const drs_span named = drs_section_value(section, "stage");
        if (named.at ? !drs_span_equals(named, stage->section->name) || stage->only_adds_sources
                     : !is_last_iteration || !is_last_to_write(loader, stage, field))
            continue;
        scope.signal = drs_section_value(section, "signal").at ? &(drs_source_signal){0} : NULL;
        scope.number = 0;
        const int value = drs_parse_expression(loader, drs_section_value(section, "value"), &scope);
        formula = plus(&loader->formulas, formula, times(&loader->formulas, source_weights(loader, source), value));
    }
    return formula;
}

static const int *present_slots(const unrolling *self)
{
    const size_t bytes = (size_t)self->loader->problem->field_count * sizeof *self->slots;
    return memcpy(drs_arena_allocate(self->loader->arena, bytes, 1), self->slots, bytes);
}

static void add_line(unrolling *self, drs_line line, int formula)
{
    line.formula = formula;
    self->lines[self->count] = line;
    self->slots[line.field] = drs_line_slot(self->loader->problem->field_count, self->count++);
}

/* The first three are formulas. */
static void add_iteration(unrolling *self, int step, int iteration, int is_due, const drs_stage_draft *stage,
                          bool is_last)
{
    drs_loader *loader = self->loader;
    drs_formulas *formulas = &loader->formulas;
    drs_instant instant = drs_stage_instant(loader, stage, step, iteration);
    instant.old_slots = present_slots(self);
    instant.new_slots = self->slots;
    drs_scope scope = {.kind = DRS_SCOPE_STEP, .instant = &instant};
    for (; scope.above < stage->line_count; scope.above++) {
        const drs_line line = stage->lines[scope.above];
        const int old = drs_formula_add(formulas, drs_node_leaf(DRS_OP_TAP, instant.old_slots[line.field]));
        const int next =
            add_sources(loader, scope, is_last, drs_parse_expression(loader, stage->line_texts[scope.above], &scope));
        add_line(self, line, drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, is_due, next, old)));
    }
}

/* Makes each of its fields a nonlinear function of all that it reads, so that no system which passes through it is
 * judged. */
static void add_unknown_stage(unrolling *self, const drs_stage_draft *stage)
{
    drs_loader *loader = self->loader;
    drs_formulas *formulas = &loader->formulas;
    drs_instant instant = drs_stage_instant(loader, stage, loader->stages[0].in_lines.step, stage->in_lines.iteration);
    instant.old_slots = instant.new_slots = present_slots(self);
    int sum = 0;
    for (drs_scope scope = {.kind = DRS_SCOPE_STEP, .instant = &instant}; scope.above < stage->line_count;
         scope.above++) {
        const int old = instant.old_slots[stage->lines[scope.above].field];
        const int next =
            add_sources(loader, scope, true, drs_parse_expression(loader, stage->line_texts[scope.above], &scope));
        sum = plus(formulas, sum,
                   drs_formula_unary(formulas, DRS_OP_SIN, drs_formula_add(formulas, drs_node_leaf(DRS_OP_TAP, old))));
        sum = plus(formulas, sum, drs_formula_unary(formulas, DRS_OP_SIN, next));
    }
    for (int line = 0; line < stage->line_count; line++)
        add_line(self, stage->lines[line], sum);
}

static void add_stage(unrolling *self, const drs_stage_draft *stage)
{
    drs_loader *loader = self->loader;
    const int step = loader->stages[0].in_lines.step;
    if (stage->iterations > 0 && !drs_stage_is_written_out(loader, stage)) {
        add_unknown_stage(self, stage);
        return;
    }
    for (int64_t iteration = 0; iteration < stage->iterations && !loader->messages.failed; iteration++)
        add_iteration(self, step, drs_formula_whole(&loader->formulas, iteration),
                      drs_stage_is_due(loader, stage, step), stage, iteration + 1 == stage->iterations);
}

/* Each of its iterations is a step. */
static void add_lone_stage(unrolling *self, const drs_stage_draft *stage)
{
    drs_formulas *formulas = &self->loader->formulas;
    const int count = self->loader->stages[0].in_lines.step,
              iterations = drs_formula_whole(formulas, stage->iterations);
    const int runs =
        drs_formula_unary(formulas, DRS_OP_TO_WHOLE, drs_formula_binary(formulas, DRS_OP_DIVIDE, count, iterations));
    add_iteration(self, times(formulas, runs, drs_formula_whole(formulas, stage->every)),
                  drs_formula_binary(formulas, DRS_OP_MODULO, count, iterations), drs_formula_whole(formulas, 1), stage,
                  false);
}

drs_request drs_unroll_step(drs_loader *loader)
{
    const int field_count = loader->problem->field_count;
    const drs_stage_draft *end = loader->stages + loader->stage_count;
    while (end[-1].is_backward)
        end--;
    size_t line_count = 0;
    for (const drs_stage_draft *stage = loader->stages; stage < end; stage++)
        line_count += (size_t)(stage->line_count * (drs_stage_is_written_out(loader, stage) ? stage->iterations : 1));
    unrolling self = {.loader = loader,
                      .lines = drs_arena_allocate(loader->arena, line_count, sizeof(drs_line)),
                      .slots = drs_arena_allocate(loader->arena, field_count, sizeof(int))};
    for (int field = 0; field < field_count; field++)
        self.slots[field] = drs_field_slot(field, false);
    for (const drs_stage_draft *stage = loader->stages; stage < end; stage++)
        if (!loader->lone_stage)
            add_stage(&self, stage);
        else if (stage->number > 0 && drs_span_is(stage->section->name, loader->lone_stage))
            add_lone_stage(&self, stage);
    for (int i = 0; i < self.count; i++)
        self.lines[i].is_result &= self.slots[self.lines[i].field] == drs_line_slot(field_count, i);
    return (drs_request){.lines = self.lines, .line_count = self.count};
}
