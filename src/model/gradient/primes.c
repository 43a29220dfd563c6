/* The adjoint of a new value is the seed of its line's slopes. After a line such as v' = v + ..., it is also all that
 * the adjoint field becomes. Other lines can then read that field's new value, which is stored anyway and is 0 outside,
 * and nothing has to be confined to the grid. */
#include "model/gradient/derivation.h"
#include "model/gradient/taps.h"

/* Each then follows those that it contains. Fields of zeros stay first and in their order, as their sources need. */
static void sort_by_formula(const drs_adjoint_stage *stage)
{
    for (int next = 1; next < stage->line_count; next++)
        for (drs_adjoint_line *line = stage->lines + next; line > stage->lines && line[-1].formula > line->formula;
             line--) {
            const drs_adjoint_line moved = *line;
            *line = line[-1];
            line[-1] = moved;
        }
}

static bool has_offsets(const drs_facts *facts)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (facts->low[axis] != 0 || facts->high[axis] != 0)
            return true;
    return false;
}

static bool is_seed(const drs_derivation *self, const drs_adjoint_line *line)
{
    return line->field < 2 * self->own_count && !drs_adjoint_has_source(self->stage, line->field) &&
           line->formula == self->seeds[line->field - self->own_count].everywhere &&
           has_offsets(&self->formulas->facts[line->formula]);
}

void drs_read_seeds_as_primes(const drs_derivation *self)
{
    drs_adjoint_line *lines = self->stage->lines, *end = lines + self->stage->line_count;
    bool has_seed = false;
    for (const drs_adjoint_line *line = lines; line < end; line++)
        has_seed |= is_seed(self, line);
    if (!has_seed)
        return;
    sort_by_formula(self->stage);
    for (int number = self->stage->line_count - 1; number >= 0; number--) {
        drs_adjoint_line *line = &lines[number];
        if (!is_seed(self, line))
            continue;
        const int prime = drs_tap_formula(self->formulas, line->field, true);
        for (drs_adjoint_line *later = line + 1; later < end; later++)
            later->formula = drs_replaced(self->formulas, later->formula, line->formula, prime);
        line->formula = self->seeds[line->field - self->own_count].in_own_cells;
    }
}
