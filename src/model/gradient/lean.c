/* Both rewrites concern terms that are steady: they read adjoints and coefficients in their own cell, and nothing that
 * changes in time. They are 0 where the adjoints are, so also outside the grid and before the first backward step. */
#include "model/gradient/derivation.h"
#include "model/gradient/taps.h"
#include "model/lower/region_cells.h"

#include <stdlib.h>

enum {
    FEW_OFFSETS = 8 /* at which kernels rather evaluate a term again than store it */
};

/* How many adjoints a steady term reads, and the last of them; 0 for any other term. */
static int count_adjoints(const drs_derivation *self, int formula, int *last)
{
    int count = 0, adjoints = 0;
    int *nodes = drs_graph_collect(&self->formulas->builder.graph, formula, &count);
    bool is_steady = !drs_reads_time(self->formulas, formula);
    for (int i = 0; i < count && is_steady; i++) {
        const drs_node *node = drs_formula_node(self->formulas, nodes[i]);
        is_steady = (int)node->op != DRS_OP_SHIFT;
        if (node->op != DRS_OP_TAP)
            continue;
        const int field = drs_slot_field(node->slot);
        is_steady = field < self->own_count ? !self->run.changes[field] : !drs_slot_is_computed(node->slot);
        adjoints += field >= self->own_count;
        *last = field >= self->own_count ? field : *last;
    }
    free(nodes);
    return is_steady ? adjoints : 0;
}

static void replace_everywhere(const drs_derivation *self, int part, int replacement, bool in_gradients)
{
    drs_adjoint_stage *stage = self->run.stages;
    for (drs_adjoint_line *line = stage->lines; line < stage->lines + stage->line_count; line++)
        line->formula = drs_replaced(self->formulas, line->formula, part, replacement);
    for (int s = 0; s < stage->source_count; s++)
        stage->sources[s].value = drs_replaced(self->formulas, stage->sources[s].value, part, replacement);
    for (int field = 0; field < self->own_count && in_gradients; field++)
        self->run.gradients[field] = drs_replaced(self->formulas, self->run.gradients[field], part, replacement);
}

/* The adjoint of `old' = u` is a multiple of that of u, a step before. Keeping that one instead is a copy, which costs
 * nothing. */
static void turn_into_copies(const drs_derivation *self)
{
    drs_adjoint_stage *stage = self->run.stages;
    const drs_field *fields = self->loader->problem->fields;
    bool *is_shifted = drs_allocate(2 * (size_t)self->run.field_count, sizeof(bool));
    bool *is_taken = drs_allocate((size_t)self->run.field_count, sizeof(bool));
    for (int line = 0; line < stage->line_count; line++)
        drs_mark_taps(self->formulas, stage->lines[line].formula, true, is_shifted);
    for (drs_adjoint_line *line = stage->lines; line < stage->lines + stage->line_count; line++) {
        int copied = line->field;
        if (count_adjoints(self, line->formula, &copied) != 1 || copied == line->field || is_taken[copied] ||
            is_taken[line->field] || is_shifted[drs_field_slot(line->field, false)] ||
            drs_adjoint_has_source(stage, line->field) ||
            !drs_region_is_whole(fields[copied - self->own_count].region) ||
            !drs_region_is_whole(fields[line->field - self->own_count].region))
            continue;
        is_taken[copied] = is_taken[line->field] = true;
        const int own = drs_tap_formula(self->formulas, line->field, false);
        const int other = drs_tap_formula(self->formulas, copied, false);
        replace_everywhere(self, own, drs_replaced(self->formulas, line->formula, other, own), true);
        line->formula = other;
    }
    free(is_taken);
    free(is_shifted);
}

/* A steady term that the lines read at many offsets, or DRS_NO_NODE. */
static int find_stencil_term(const drs_derivation *self)
{
    const drs_adjoint_stage *stage = self->run.stages;
    const drs_graph *graph = &self->formulas->builder.graph;
    bool *is_used = drs_allocate((size_t)graph->count, sizeof *is_used);
    int *offsets = drs_allocate((size_t)graph->count, sizeof *offsets), found = DRS_NO_NODE, last = 0;
    for (int line = 0; line < stage->line_count; line++)
        is_used[stage->lines[line].formula] = true;
    for (int n = graph->count - 1; n >= 0 && found == DRS_NO_NODE; n--) {
        const drs_node *node = &graph->nodes[n];
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE && is_used[n]; a++) {
            is_used[node->arguments[a]] = true;
            offsets[node->arguments[a]] += (int)node->op == DRS_OP_SHIFT;
        }
        if (offsets[n] > FEW_OFFSETS && node->op != DRS_OP_TAP && count_adjoints(self, n, &last) > 0)
            found = n;
    }
    free(offsets);
    free(is_used);
    return found;
}

/* Such a term would be stored by one kernel and read by the next. As a field, which the step before has written, it
 * needs no kernel of its own. A copy that nothing reads gives it a second ring, so that the step can run in place. */
static void carry_stencil_terms(drs_derivation *self)
{
    drs_formulas *formulas = self->formulas;
    for (int term; !self->loader->messages.failed && (term = find_stencil_term(self)) != DRS_NO_NODE;) {
        const int field = self->run.field_count++, tap = drs_tap_formula(formulas, field, false);
        replace_everywhere(self, term, tap, false);
        drs_adjoint_add_line(self->loader, self->run.stages, field,
                             drs_with_primes(formulas, term, self->own_count, true));
        drs_adjoint_add_line(self->loader, self->run.stages, self->run.field_count++, tap);
    }
}

void drs_make_lean(drs_derivation *self)
{
    turn_into_copies(self);
    carry_stencil_terms(self);
}
