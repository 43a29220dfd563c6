#include "model/gradient/taps.h"

#include "base/memory.h"

#include <stdlib.h>

int drs_tap_formula(drs_formulas *formulas, int field, bool is_new)
{
    return drs_formula_add(formulas, drs_node_leaf(DRS_OP_TAP, drs_field_slot(field, is_new)));
}

void drs_mark_taps(const drs_formulas *formulas, int formula, bool only_shifted, bool *is_read)
{
    int count = 0;
    int *nodes = drs_graph_collect(&formulas->builder.graph, formula, &count);
    bool *is_shifted = drs_allocate((size_t)formula + 1, sizeof *is_shifted);
    for (int i = count - 1; i >= 0; i--) {
        const drs_node *node = drs_formula_node(formulas, nodes[i]);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            is_shifted[node->arguments[a]] |= is_shifted[nodes[i]] || (int)node->op == DRS_OP_SHIFT;
        if (node->op == DRS_OP_TAP)
            is_read[node->slot] |= is_shifted[nodes[i]] || !only_shifted;
    }
    free(is_shifted);
    free(nodes);
}

bool drs_reads_any(const drs_formulas *formulas, int formula, const bool *is_marked, int count)
{
    int node_count = 0;
    int *nodes = drs_graph_collect(&formulas->builder.graph, formula, &node_count);
    bool reads = false;
    for (int i = 0; i < node_count; i++) {
        const drs_node *node = drs_formula_node(formulas, nodes[i]);
        reads |= node->op == DRS_OP_TAP && drs_slot_field(node->slot) < count && is_marked[drs_slot_field(node->slot)];
    }
    free(nodes);
    return reads;
}

bool drs_reads_time(const drs_formulas *formulas, int formula)
{
    int count = 0;
    int *nodes = drs_graph_collect(&formulas->builder.graph, formula, &count);
    bool reads = formulas->facts[formula].reads & DRS_READS_STEP;
    for (int i = 0; i < count; i++)
        reads |= drs_formula_node(formulas, nodes[i])->op == DRS_OP_RANDOM;
    free(nodes);
    return reads;
}

bool drs_contains(const drs_formulas *formulas, int formula, int part)
{
    int count = 0;
    int *nodes = drs_graph_collect(&formulas->builder.graph, formula, &count);
    while (count > 0 && nodes[count - 1] != part)
        count--;
    free(nodes);
    return count > 0;
}

typedef struct {
    int part, replacement; /* or DRS_NO_NODE */
    int first_field;       /* whose taps are changed */
    bool is_new;
} change;

static int changed(drs_formulas *formulas, int formula, change how)
{
    int count = 0;
    int *nodes = drs_graph_collect(&formulas->builder.graph, formula, &count);
    int *copies = drs_allocate((size_t)formula + 1, sizeof *copies);
    for (int i = 0; i < count; i++) {
        drs_node node = *drs_formula_node(formulas, nodes[i]);
        if (node.op == DRS_OP_TAP && drs_slot_field(node.slot) >= how.first_field)
            node.slot = drs_field_slot(drs_slot_field(node.slot), how.is_new);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
            node.arguments[a] = copies[node.arguments[a]];
        copies[nodes[i]] = nodes[i] == how.part           ? how.replacement
                           : (int)node.op == DRS_OP_SHIFT ? drs_formula_shift(formulas, node.arguments[0], node.offset)
                                                          : drs_formula_add(formulas, node);
    }
    formula = copies[formula];
    free(copies);
    free(nodes);
    return formula;
}

int drs_replaced(drs_formulas *formulas, int formula, int part, int replacement)
{
    return changed(formulas, formula, (change){part, replacement, INT32_MAX, false});
}

int drs_with_primes(drs_formulas *formulas, int formula, int first_field, bool is_new)
{
    return changed(formulas, formula, (change){DRS_NO_NODE, DRS_NO_NODE, first_field, is_new});
}

typedef struct {
    drs_formulas *formulas;
    int first_field;
    int *reads, count;
    drs_map done; /* by formula and offset */
} separator;

static int separate(separator *self, int formula, const int offset[DRS_AXES])
{
    drs_formulas *formulas = self->formulas;
    const int key[] = {formula, offset[0], offset[1], offset[2]}, known = drs_map_get(&self->done, key, sizeof key);
    formulas->builder.exhausted |= self->done.count > DRS_MAX_NODES;
    if (known != DRS_MAP_ABSENT || formulas->builder.exhausted)
        return (int)drs_max(known, 0);
    drs_node node = *drs_formula_node(formulas, formula);
    if (!(formulas->facts[formula].reads & DRS_READS_FIELD) || node.op == DRS_OP_RANDOM)
        return drs_formula_shift(formulas, formula, offset);
    if ((int)node.op == DRS_OP_SHIFT)
        return separate(self, node.arguments[0],
                        (int[]){offset[0] + node.offset[0], offset[1] + node.offset[1], offset[2] + node.offset[2]});
    if (node.op == DRS_OP_TAP) {
        self->reads = drs_grow(self->reads, (size_t)self->count, sizeof *self->reads);
        self->reads[self->count] = drs_formula_shift(formulas, formula, offset);
        node.slot = drs_field_slot(self->first_field + self->count++, false);
    }
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
        node.arguments[a] = separate(self, node.arguments[a], offset);
    return drs_map_insert(&self->done, key, sizeof key, drs_formula_add(formulas, node));
}

int drs_with_reads_apart(drs_formulas *formulas, int formula, int first_field, int **reads, int *count)
{
    separator self = {.formulas = formulas, .first_field = first_field};
    formula = separate(&self, formula, (int[DRS_AXES]){0});
    drs_map_release(&self.done);
    *reads = self.reads;
    *count = self.count;
    return formula;
}
