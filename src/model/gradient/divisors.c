/* A line that divides by a coefficient in every cell shows that this is nowhere 0, or the forward run would have
 * failed. Slopes can then multiply by its inverse, and need no guard where they are evaluated on the grid alone. */
#include "model/gradient/derivation.h"
#include "model/gradient/faces.h"
#include "model/gradient/taps.h"

#include <stdlib.h>

typedef struct {
    bool is_seen;    /* an infinity here would spoil a field */
    bool is_divisor; /* and nowhere 0 */
    bool is_shifted, is_finite, reads_adjoint;
    int copy;
} note;

static void find_divisors(const drs_derivation *self, note *notes, int count)
{
    const drs_stage_draft *stage = self->forward;
    for (const drs_line *line = stage->lines; line < stage->lines + stage->line_count; line++)
        notes[line->formula].is_seen |= drs_is_written_everywhere(&self->loader->problem->fields[line->field]);
    for (int n = count - 1; n >= 0; n--) {
        const drs_node *node = drs_formula_node(self->formulas, n);
        const int *in = node->arguments;
        if (!notes[n].is_seen ||
            (node->op != DRS_OP_DIVIDE && (node->op < DRS_OP_NEGATE || node->op > DRS_OP_MULTIPLY)))
            continue;
        notes[in[0]].is_seen = true;
        if (node->op == DRS_OP_DIVIDE)
            notes[in[1]].is_divisor = self->formulas->facts[in[1]].reads != 0 &&
                                      !drs_reads_time(self->formulas, in[1]) &&
                                      !drs_reads_any(self->formulas, in[1], self->run.changes, self->own_count);
        else if (node->op != DRS_OP_NEGATE)
            notes[in[1]].is_seen = true;
    }
}

static void find_shifted(const drs_formulas *formulas, const int *nodes, int count, note *notes)
{
    for (int i = count - 1; i >= 0; i--) {
        const drs_node *node = drs_formula_node(formulas, nodes[i]);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            notes[node->arguments[a]].is_shifted |= notes[nodes[i]].is_shifted || (int)node->op == DRS_OP_SHIFT;
    }
}

static bool jumps(const drs_node *node)
{
    return drs_node_is_stepwise(node) || node->op == DRS_OP_MODULO;
}

static int simplify(const drs_derivation *self, int number, note *notes)
{
    drs_formulas *formulas = self->formulas;
    drs_node node = *drs_formula_node(formulas, number);
    const int *in = node.arguments,
              product = notes[number].is_shifted ? DRS_NO_NODE : drs_guarded_product(formulas, number);
    const bool divides = node.op == DRS_OP_DIVIDE && notes[in[1]].is_divisor && !notes[number].is_shifted;
    notes[number].is_finite = divides || drs_node_keeps_finite(formulas, &node);
    notes[number].reads_adjoint = node.op == DRS_OP_TAP && drs_slot_field(node.slot) >= self->own_count;
    for (int a = 0; a < DRS_NODE_ARGUMENTS && in[a] != DRS_NO_NODE; a++)
        notes[number].reads_adjoint |= notes[in[a]].reads_adjoint;
    if (product != DRS_NO_NODE && notes[product].is_finite)
        return notes[product].copy;
    for (int a = 0; a < DRS_NODE_ARGUMENTS && in[a] != DRS_NO_NODE; a++) {
        notes[number].is_finite &= notes[in[a]].is_finite || node.is_whole;
        node.arguments[a] = notes[in[a]].copy;
    }
    if (jumps(&node) && !notes[number].reads_adjoint) /* 49 * (1 / 49) is below 1, and would take another branch */
        return number;
    if (!divides || formulas->facts[in[0]].reads == 0)
        return drs_formula_add(formulas, node);
    const int inverse = drs_formula_binary(formulas, DRS_OP_DIVIDE, drs_formula_number(formulas, 1), in[1]);
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, in[0], inverse);
}

void drs_trust_divisors(const drs_derivation *self)
{
    const int count = self->formulas->builder.graph.count;
    note *notes = drs_allocate((size_t)count, sizeof *notes);
    find_divisors(self, notes, count);
    for (drs_adjoint_line *line = self->stage->lines; line < self->stage->lines + self->stage->line_count; line++) {
        int node_count = 0;
        int *nodes = drs_graph_collect(&self->formulas->builder.graph, line->formula, &node_count);
        find_shifted(self->formulas, nodes, node_count, notes);
        for (int i = 0; i < node_count; i++)
            notes[nodes[i]].copy = simplify(self, nodes[i], notes);
        line->formula = notes[line->formula].copy;
        free(nodes);
    }
    free(notes);
}
