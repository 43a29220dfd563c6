#include "model/gradient/writer.h"

#include "model/gradient/printer.h"
#include "model/gradient/taps.h"

/* How a field's gradient reaches the output. */
typedef enum {
    UNWANTED,
    AS_HELPER,  /* which is read after the run, when the forward fields are those of the last step */
    AS_ADJOINT, /* that field is the gradient, and has its name */
    AS_LINE     /* of a field of its own, in step 0 */
} delivery;

typedef struct {
    drs_loader *loader;
    const drs_gradient_request *request;
    drs_adjoint_run run;
    int own_count;
    delivery *deliveries; /* by own field */
    bool *is_read;        /* by slot */
    bool *has_line;       /* by derived field */
    const char **tap_names;
    drs_printer printer;
    int source_count;
    FILE *out;
} writer;

static const char *name_of(const writer *self, int field)
{
    return self->tap_names[drs_field_slot(field, false)];
}

static const char *gradient_name(const writer *self, int field)
{
    return drs_derived_name(self->loader, DRS_GRADIENT_NAME, name_of(self, field));
}

static bool has_later(const writer *self, int field)
{
    return self->is_read[drs_field_slot(field, true)];
}

static void choose_deliveries(writer *self)
{
    drs_formulas *formulas = &self->loader->formulas;
    for (int field = 0; field < self->own_count; field++) {
        int *gradient = &self->run.gradients[field];
        if (!self->request->is_wanted[field])
            continue;
        if (*gradient == 0 && !self->loader->caller.rows) /* a case may have a weight of 0 */
            drs_mistake(&self->loader->messages, drs_section_value(self->request->section, "fields"),
                        "neither the equations nor this monitor vary smoothly with '%s'",
                        self->loader->problem->fields[field].name);
        const bool is_adjoint = *gradient == drs_tap_formula(formulas, drs_adjoint_of(self->loader, field), false);
        const bool needs_line = self->request->is_summed || *gradient == 0 || drs_reads_time(formulas, *gradient) ||
                                drs_reads_any(formulas, *gradient, self->run.changes, self->own_count);
        self->deliveries[field] = is_adjoint ? AS_ADJOINT : needs_line ? AS_LINE : AS_HELPER;
        if (self->deliveries[field] == AS_LINE)
            *gradient = drs_with_primes(formulas, *gradient, self->own_count, true);
    }
}

static void find_uses(writer *self)
{
    const drs_formulas *formulas = &self->loader->formulas;
    for (const drs_adjoint_stage *stage = self->run.stages; stage < self->run.stages + self->loader->stage_count;
         stage++) {
        for (const drs_adjoint_line *line = stage->lines; line < stage->lines + stage->line_count; line++) {
            self->has_line[line->field] = true;
            drs_mark_taps(formulas, line->formula, false, self->is_read);
        }
        for (int s = 0; s < stage->source_count; s++)
            drs_mark_taps(formulas, stage->sources[s].value, false, self->is_read);
    }
    for (int field = 0; field < self->own_count; field++)
        if (self->deliveries[field] != UNWANTED)
            drs_mark_taps(formulas, self->run.gradients[field], false, self->is_read);
    /* [backward] needs a line, and one for each new value that a gradient reads. */
    for (int field = self->own_count; field < self->run.field_count; field++)
        if (self->has_line[field] && !drs_adjoint_line_of(self->run.stages, field) && field < 2 * self->own_count &&
            (self->run.stages->line_count == 0 || self->is_read[drs_field_slot(field, true)]))
            drs_adjoint_add_line(self->loader, self->run.stages, field,
                                 drs_tap_formula(&self->loader->formulas, field, false));
}

static void name_taps(writer *self)
{
    drs_loader *loader = self->loader;
    for (int field = 0; field < self->run.field_count; field++) {
        const char **names = &self->tap_names[drs_field_slot(field, false)];
        const int own = field - self->own_count;
        if (own < 0) {
            names[0] = loader->problem->fields[field].name;
            names[1] = has_later(self, field) ? drs_derived_name(loader, "later", names[0]) : NULL;
        } else if (self->has_line[field]) {
            names[0] = own >= self->own_count                ? drs_printer_new_name(&self->printer)
                       : self->deliveries[own] == AS_ADJOINT ? gradient_name(self, own)
                                                             : drs_derived_name(loader, "adjoint", name_of(self, own));
            names[1] = drs_arena_adopt(loader->arena, drs_format("%s'", names[0]));
        }
    }
}

/* As a line would have it, so that a value of several lines or from --set is read again as it was. */
static void copy_key(const writer *self, const drs_section *section, const char *key)
{
    const drs_span value = drs_section_value(section, key);
    if (value.at)
        drs_entry_print(self->out, &(drs_entry){.key = drs_span_of(key), .value = value});
}

static void open_field_like(const writer *self, int field, const char *name)
{
    static const char *const keys[] = {"stagger", "region.x", "region.y", "region.z", NULL};
    fprintf(self->out, "[field %s]\n", name);
    for (const char *const *key = keys; *key; key++)
        copy_key(self, self->loader->fields[field].section, *key);
}

/* A slope is evaluated outside faces where the forward run has no need of a rule, and is multiplied by 0 there. It has
 * those that are spelt out in its own formula. */
static void write_rules(const writer *self, int field, bool with_own)
{
    const drs_problem *problem = self->loader->problem;
    for (int number = 0; number < 2 * problem->grid.dimensions; number++) {
        const int axis = drs_axis_of(&problem->grid, number / 2);
        const drs_face *face = &problem->fields[field].faces[axis][number % 2];
        const char *rule = self->loader->fields[field].rule_texts[number / 2][number % 2];
        if (problem->grid.periodic[axis] || (rule && !with_own))
            continue;
        fprintf(self->out, "boundary.%c_%s = %s\n", 'x' + number / 2, number % 2 ? "high" : "low",
                face->rule == DRS_RULE_FIXED  ? "fixed 0"
                : rule && !face->is_spelt_out ? rule
                                              : "constant 0");
    }
}

static void write_fields_of(const writer *self, int field)
{
    const int adjoint = drs_adjoint_of(self->loader, field);
    const char *sum = self->request->is_summed ? "cases = sum\n" : "";
    if (self->is_read[drs_field_slot(field, false)]) {
        fprintf(self->out, "[field %s]\n", name_of(self, field));
        write_rules(self, field, false);
    }
    if (self->has_line[adjoint]) {
        open_field_like(self, field, name_of(self, adjoint));
        fprintf(self->out, "boundary = constant 0\n%s", self->deliveries[field] == AS_ADJOINT ? sum : "");
    }
    if (self->deliveries[field] == AS_LINE) {
        open_field_like(self, field, gradient_name(self, field));
        fputs(sum, self->out);
    }
    if (has_later(self, field)) {
        open_field_like(self, field, self->tap_names[drs_field_slot(field, true)]);
        write_rules(self, field, true);
    }
}

static void write_outside(const writer *self, const drs_adjoint_source *source)
{
    const drs_grid *grid = &self->loader->problem->grid;
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        fprintf(self->out, user_axis ? ", %d" : "outside = %d", source->outside[drs_axis_of(grid, user_axis)]);
    fputc('\n', self->out);
}

static void write_source(writer *self, const drs_stage_draft *forward, const drs_adjoint_source *source)
{
    drs_loader *loader = self->loader;
    const char *value = drs_printer_text(&self->printer, source->value);
    const char *name = drs_arena_adopt(loader->arena, drs_format("adjoint_%d", ++self->source_count));
    for (int s = 0; s < loader->problem->source_count; s++)
        if (drs_span_is(loader->source_drafts[s].section->name, name))
            drs_mistake(&loader->messages, loader->source_drafts[s].section->header,
                        "[gradient] needs this name: choose another here");
    fprintf(self->out, "[source %s]\nfield = %s\n", name, name_of(self, source->field));
    if (forward->number > 0)
        fprintf(self->out, "stage = %.*s\n", DRS_SPAN(forward->section->name));
    if (source->receivers >= 0) {
        fprintf(self->out, "signal = %s\nvalue = %s * signal\n", loader->problem->receivers[source->receivers].name,
                value);
        if (loader->problem->receivers[source->receivers].helper)
            write_outside(self, source);
        return;
    }
    const drs_section *model = loader->source_drafts[source->source].section;
    const drs_span title = drs_section_title(model);
    const int signal = forward->signals[source->source];
    fprintf(self->out, "like = %.*s\nvalue = %s\n", title.length, title.at, value);
    if (signal != 0 && drs_contains(&loader->formulas, source->value, signal))
        copy_key(self, model, "signal");
}

static void write_gradients(writer *self)
{
    for (int field = 0; field < self->own_count; field++)
        if (self->deliveries[field] == AS_LINE || self->deliveries[field] == AS_HELPER)
            fprintf(self->out, self->deliveries[field] == AS_LINE ? "%s' = where(step == 0, %s, 0)\n" : "%s = %s\n",
                    gradient_name(self, field), drs_printer_text(&self->printer, self->run.gradients[field]));
}

/* [backward] gives the `later` fields their first values, and each stage renews those that it changes. */
static bool renews_later(const writer *self, const drs_stage_draft *forward, int field)
{
    return has_later(self, field) &&
           (forward->number == 0 || (forward->field_lines[field] >= 0 && forward->iterations > 0));
}

static void write_stage(writer *self, const drs_stage_draft *forward)
{
    const drs_adjoint_stage *stage = &self->run.stages[forward->number];
    const drs_adjoint_line *end = stage->lines + stage->line_count;
    bool has_lines = stage->line_count > 0;
    drs_printer_begin(&self->printer, forward);
    for (const drs_adjoint_line *line = stage->lines; line < end; line++)
        drs_printer_announce(&self->printer, line->formula);
    for (int s = 0; s < stage->source_count; s++)
        drs_printer_announce(&self->printer, stage->sources[s].value);
    for (int field = 0; field < self->own_count; field++) {
        has_lines |= renews_later(self, forward, field);
        if (forward->number == 0 && self->deliveries[field] != UNWANTED)
            drs_printer_announce(&self->printer, self->run.gradients[field]);
    }
    for (int slope = 0; slope < self->run.slope_count && forward->number == 0; slope++)
        drs_printer_announce(&self->printer, self->run.slopes[slope].formula);
    for (int s = 0; s < stage->source_count; s++)
        write_source(self, forward, &stage->sources[s]);
    if (forward->number == 0)
        fputs("[backward]\nlast_step = 0\n", self->out);
    else if (has_lines)
        fprintf(self->out, "[backward %.*s]\n", DRS_SPAN(forward->section->name));
    for (const drs_adjoint_line *line = stage->lines; line < end; line++)
        fprintf(self->out, "%s' = %s\n", name_of(self, line->field), drs_printer_text(&self->printer, line->formula));
    for (int field = 0; field < self->own_count; field++)
        if (renews_later(self, forward, field))
            fprintf(self->out, "%s' = %s\n", self->tap_names[drs_field_slot(field, true)], name_of(self, field));
}

/* A monitor for each slope of the objective that has been printed. */
static const char *slope_monitors(writer *self)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    for (int slope = 0; slope < self->run.slope_count; slope++)
        if (self->printer.slope_names[slope])
            fprintf(out, "%s = %s\n", self->printer.slope_names[slope],
                    drs_printer_text(&self->printer, self->run.slopes[slope].formula));
    return drs_arena_adopt(self->loader->arena, drs_text_close(&text));
}

static void write_output(const writer *self)
{
    fputs("[output " DRS_GRADIENT_NAME "]\nfields =", self->out);
    for (int field = 0; field < self->own_count; field++)
        if (self->deliveries[field] != UNWANTED)
            fprintf(self->out, " %s", gradient_name(self, field));
    fputs(drs_section_value(self->request->section, "file").at ? "\n" : "\nfile = gradient.h5\n", self->out);
    copy_key(self, self->request->section, "file");
}

const char *drs_adjoint_write(drs_loader *loader, const drs_gradient_request *request, drs_adjoint_run run,
                              drs_arena *arena)
{
    const size_t count = (size_t)run.field_count;
    drs_text sections, definitions;
    writer self = {.loader = loader,
                   .request = request,
                   .run = run,
                   .own_count = loader->problem->field_count,
                   .deliveries = drs_arena_allocate(loader->arena, count, sizeof(delivery)),
                   .is_read = drs_arena_allocate(loader->arena, 2 * count, sizeof(bool)),
                   .has_line = drs_arena_allocate(loader->arena, count, sizeof(bool)),
                   .tap_names = drs_arena_allocate(loader->arena, 2 * count, sizeof(char *)),
                   .out = drs_text_open(&sections)};
    self.printer =
        (drs_printer){.loader = loader,
                      .tap_names = self.tap_names,
                      .slopes = run.slopes,
                      .slope_names = drs_arena_allocate(loader->arena, (size_t)run.slope_count, sizeof(char *)),
                      .where = request->section->header,
                      .definitions = drs_text_open(&definitions)};
    choose_deliveries(&self);
    find_uses(&self);
    name_taps(&self);
    for (int field = 0; field < self.own_count; field++)
        write_fields_of(&self, field);
    for (int field = 2 * self.own_count; field < run.field_count; field++)
        fprintf(self.out, "[field %s]\nboundary = constant 0\n", name_of(&self, field));
    write_output(&self);
    for (int s = loader->stage_count - 1; s >= 0; s--)
        write_stage(&self, &loader->stages[s]);
    write_gradients(&self);
    const char *slopes = slope_monitors(&self);
    /* The helpers are printed as they are met, so they come after the lines that use them. */
    fputs(drs_arena_adopt(loader->arena, drs_text_close(&definitions)), self.out);
    fprintf(self.out, "[monitor]\n%s", slopes);
    return drs_arena_adopt(arena, drs_text_close(&sections));
}
