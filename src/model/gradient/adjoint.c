#include "model/gradient/derivation.h"
#include "model/gradient/faces.h"
#include "model/gradient/taps.h"

void drs_cannot_differentiate(drs_loader *loader, drs_span where, const char *what)
{
    drs_mistake(&loader->messages, where, "[gradient] cannot differentiate %s", what);
}

void drs_adjoint_add_line(drs_loader *loader, drs_adjoint_stage *stage, int field, int formula)
{
    if (stage->line_count == DRS_MAX_FIELDS)
        drs_cannot_differentiate(loader, (drs_span){0}, "this run: it would have too many fields");
    else
        stage->lines[stage->line_count++] = (drs_adjoint_line){field, formula};
}

drs_adjoint_line *drs_adjoint_line_of(const drs_adjoint_stage *stage, int field)
{
    for (int line = 0; line < stage->line_count; line++)
        if (stage->lines[line].field == field)
            return &stage->lines[line];
    return NULL;
}

bool drs_adjoint_has_source(const drs_adjoint_stage *stage, int field)
{
    for (int s = 0; s < stage->source_count; s++)
        if (stage->sources[s].field == field)
            return true;
    return false;
}

static bool reads_active(const drs_derivation *self, int formula)
{
    return drs_reads_any(self->formulas, formula, self->is_active, self->own_count);
}

static bool depends_on_active(const drs_derivation *self, int field)
{
    const drs_loader *loader = self->loader;
    bool depends = reads_active(self, loader->fields[field].initial);
    for (const drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        const int line = stage->field_lines[field];
        depends |= line >= 0 && reads_active(self, stage->lines[line].formula);
        for (int source = 0; source < loader->problem->source_count && line >= 0; source++)
            depends |= stage->addends[source].line == line && reads_active(self, stage->addends[source].formula);
    }
    return depends;
}

static void find_active(const drs_derivation *self, const bool *is_wanted)
{
    memcpy(self->is_active, is_wanted, (size_t)self->own_count * sizeof *is_wanted);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int field = 0; field < self->own_count; field++)
            if (!self->is_active[field] && depends_on_active(self, field))
                has_grown = self->is_active[field] = true;
    }
}

static drs_adjoint *target_of(void *context, const drs_node *leaf)
{
    const drs_derivation *self = context;
    return leaf->op == DRS_OP_TAP && self->is_active[drs_slot_field(leaf->slot)] ? &self->by_slot[leaf->slot] : NULL;
}

static int adjoint_tap(const drs_derivation *self, int field)
{
    return drs_tap_formula(self->formulas, drs_adjoint_of(self->loader, field), false);
}

static int plus(const drs_derivation *self, int a, int b)
{
    return a == 0 ? b : b == 0 ? a : drs_formula_binary(self->formulas, DRS_OP_ADD, a, b);
}

/* The field's adjoint together with that of other reads of the same value. */
static drs_total total_of(const drs_derivation *self, int field, bool is_new, int own)
{
    drs_reversal_settle(self->reversal, drs_tap_formula(self->formulas, field, is_new));
    const drs_adjoint *reads = &self->by_slot[drs_field_slot(field, is_new)];
    const int sum = plus(self, own, drs_fold_faces(self->loader, field, reads));
    return (drs_total){sum == own ? own : drs_confined(self->loader, field, reads, sum), sum};
}

static void begin_sums(drs_derivation *self)
{
    self->by_slot = drs_arena_allocate(self->loader->arena, 2 * (size_t)self->own_count, sizeof(drs_adjoint));
    self->reversal = drs_reversal_begin(self->formulas, target_of, self);
}

static void end_sums(const drs_derivation *self)
{
    if (!drs_reversal_end(self->reversal))
        drs_cannot_differentiate(self->loader, (drs_span){0}, "an operation of this run");
}

static void reverse_lines(drs_derivation *self)
{
    drs_loader *loader = self->loader;
    const drs_stage_draft *stage = self->forward;
    for (int line = stage->line_count - 1; line >= 0; line--) {
        const int field = stage->lines[line].field;
        if (!self->is_active[field])
            continue;
        self->seeds[field] = total_of(self, field, true, adjoint_tap(self, field));
        const int seed = self->seeds[field].everywhere;
        const int is_fixed = drs_is_in_fixed_layer(loader, field);
        const drs_node next = drs_node_of(DRS_OP_SELECT, is_fixed, drs_tap_formula(self->formulas, field, false),
                                          stage->lines[line].formula);
        drs_reversal_seed(self->reversal, drs_formula_add(self->formulas, next), seed);
        for (int source = 0; source < loader->problem->source_count; source++)
            if (stage->addends[source].line == line)
                drs_reverse_source(self, source, seed);
    }
}

/* A field that the stage leaves as it is keeps its adjoint too. */
static void add_lines(drs_derivation *self)
{
    for (int field = 0; field < self->own_count; field++) {
        const int adjoint = drs_adjoint_of(self->loader, field);
        const int reads = drs_fold_faces(self->loader, field, &self->by_slot[drs_field_slot(field, false)]);
        const bool is_written = self->is_active[field] && self->forward->field_lines[field] >= 0;
        if (is_written || reads != 0 || drs_adjoint_has_source(self->stage, adjoint))
            drs_adjoint_add_line(self->loader, self->stage, adjoint,
                                 is_written ? reads : plus(self, adjoint_tap(self, field), reads));
    }
}

static void reverse_stage(drs_derivation *self, int number, int objective)
{
    self->forward = &self->loader->stages[number];
    self->stage = &self->run.stages[number];
    self->stage->lines = drs_arena_allocate(self->loader->arena, DRS_MAX_FIELDS, sizeof(drs_adjoint_line));
    if (self->forward->iterations == 0)
        return;
    self->seeds = drs_arena_allocate(self->loader->arena, (size_t)self->own_count, sizeof *self->seeds);
    begin_sums(self);
    reverse_lines(self);
    end_sums(self);
    if (number == 0) { /* apart, or the lines' stencils would all depend on the step */
        self->reversal = drs_reversal_begin(self->formulas, target_of, self);
        drs_reverse_objective(self, objective);
        end_sums(self);
    }
    add_lines(self);
    drs_read_seeds_as_primes(self);
    drs_arena_adopt(self->loader->arena, self->stage->sources);
}

static bool has_adjoint(const drs_derivation *self, int field)
{
    for (int s = 0; s < self->loader->stage_count; s++)
        if (drs_adjoint_line_of(&self->run.stages[s], drs_adjoint_of(self->loader, field)))
            return true;
    return false;
}

static void reverse_initial_values(drs_derivation *self)
{
    drs_loader *loader = self->loader;
    begin_sums(self);
    for (int turn = self->own_count - 1; turn >= 0; turn--) {
        const int field = loader->initial_order[turn];
        self->run.gradients[field] =
            total_of(self, field, false, has_adjoint(self, field) ? adjoint_tap(self, field) : 0).everywhere;
        drs_reversal_seed(self->reversal, loader->fields[field].initial, self->run.gradients[field]);
    }
    end_sums(self);
}

drs_adjoint_run drs_adjoint_derive(drs_loader *loader, int objective, const bool *is_wanted)
{
    const size_t count = (size_t)loader->problem->field_count;
    drs_derivation self = {
        .loader = loader,
        .formulas = &loader->formulas,
        .own_count = (int)count,
        .is_active = drs_arena_allocate(loader->arena, count, sizeof(bool)),
        .run = {.stages = drs_arena_allocate(loader->arena, (size_t)loader->stage_count, sizeof(drs_adjoint_stage)),
                .field_count = 2 * (int)count,
                .changes = drs_arena_allocate(loader->arena, count, sizeof(bool)),
                .gradients = drs_arena_allocate(loader->arena, count, sizeof(int))}};
    for (int field = 0; field < self.own_count; field++)
        self.run.changes[field] = loader->problem->fields[field].updated || drs_faces_change(loader, field);
    drs_spell_out_run(loader);
    /* An initial value taps what other initial values compute. Here those are the fields themselves. */
    for (int field = 0; field < self.own_count; field++)
        loader->fields[field].initial = drs_with_primes(self.formulas, loader->fields[field].initial, 0, false);
    find_active(&self, is_wanted);
    for (int s = loader->stage_count - 1; s >= 0; s--)
        reverse_stage(&self, s, objective);
    reverse_initial_values(&self);
    if (loader->stage_count == 1) {
        drs_make_lean(&self);
        drs_add_slopes_early(&self);
    }
    drs_trust_divisors(&self);
    return self.run;
}
