/* The slope by a coefficient often multiplies adjoints with new forward values alone. The backward step before has both
 * at hand: the forward fields as they are, and the adjoints as its results. Adding the term there spares the `later`
 * fields. */
#include "model/gradient/derivation.h"
#include "model/gradient/taps.h"

#include <stdlib.h>

typedef struct {
    bool reads_later, is_movable;
} verdict;

static bool *new_marks(const drs_derivation *self)
{
    return drs_allocate(2 * (size_t)self->run.field_count, sizeof(bool));
}

/* `is_needed` marks by slot what other formulas read, and so what moving would not spare. */
static verdict judge(const drs_derivation *self, int formula, const bool *is_needed)
{
    bool *is_read = new_marks(self), *is_shifted = new_marks(self);
    drs_mark_taps(self->formulas, formula, false, is_read);
    drs_mark_taps(self->formulas, formula, true, is_shifted);
    verdict own = {.is_movable = !drs_reads_time(self->formulas, formula)};
    for (int field = 0; field < self->run.field_count; field++) {
        const int now = drs_field_slot(field, false), next = drs_field_slot(field, true);
        own.reads_later |= field < self->own_count && is_read[next];
        own.is_movable &= field < self->own_count
                              ? !(is_read[now] && self->run.changes[field]) && !(is_read[next] && is_needed[next])
                              : !is_read[next] && !is_shifted[now];
    }
    free(is_shifted);
    free(is_read);
    return own;
}

/* The sum, with each of its terms that read `later` fields moved; or DRS_NO_NODE. */
static int moved(const drs_derivation *self, int formula, const bool *is_needed)
{
    drs_formulas *formulas = self->formulas;
    const verdict own = judge(self, formula, is_needed);
    if (!own.reads_later)
        return formula;
    if (own.is_movable) {
        const int term = drs_with_primes(formulas, drs_with_primes(formulas, formula, 0, false), self->own_count, true);
        const int has_next = drs_formula_binary(formulas, DRS_OP_LESS, 0, self->forward->in_lines.step);
        return drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, has_next, term, 0));
    }
    drs_node node = *drs_formula_node(formulas, formula);
    if (node.op != DRS_OP_ADD && node.op != DRS_OP_SUBTRACT)
        return DRS_NO_NODE;
    for (int a = 0; a < 2; a++) {
        node.arguments[a] = moved(self, node.arguments[a], is_needed);
        if (node.arguments[a] == DRS_NO_NODE)
            return DRS_NO_NODE;
    }
    return drs_formula_add(formulas, node);
}

/* The line of a coefficient's adjoint, which no other line reads, with its terms moved; or DRS_NO_NODE. */
static int moved_line(const drs_derivation *self, const drs_adjoint_line *line, const bool *is_needed)
{
    const int own = line->field - self->own_count;
    if (own >= self->own_count || self->loader->problem->fields[own].updated)
        return DRS_NO_NODE;
    const drs_node sum = *drs_formula_node(self->formulas, line->formula);
    const int before = drs_tap_formula(self->formulas, line->field, false);
    const int terms =
        sum.op == DRS_OP_ADD && sum.arguments[0] == before ? moved(self, sum.arguments[1], is_needed) : DRS_NO_NODE;
    return terms == DRS_NO_NODE ? terms : drs_formula_binary(self->formulas, DRS_OP_ADD, before, terms);
}

void drs_add_slopes_early(const drs_derivation *self)
{
    const drs_adjoint_stage *stage = self->stage;
    bool *is_needed = new_marks(self), *stays = drs_allocate((size_t)stage->line_count, sizeof *stays);
    for (int s = 0; s < stage->source_count; s++)
        drs_mark_taps(self->formulas, stage->sources[s].value, false, is_needed);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int n = 0; n < stage->line_count; n++)
            if (!stays[n] && moved_line(self, &stage->lines[n], is_needed) == DRS_NO_NODE) {
                drs_mark_taps(self->formulas, stage->lines[n].formula, false, is_needed);
                has_grown = stays[n] = true;
            }
    }
    /* They go to the end, below the new values that they now read. */
    for (int n = stage->line_count - 1; n >= 0; n--) {
        drs_adjoint_line line = stage->lines[n];
        line.formula = stays[n] ? line.formula : moved_line(self, &line, is_needed);
        if (line.formula == stage->lines[n].formula)
            continue;
        memmove(&stage->lines[n], &stage->lines[n + 1], (size_t)(stage->line_count - 1 - n) * sizeof line);
        stage->lines[stage->line_count - 1] = line;
    }
    free(stays);
    free(is_needed);
}
