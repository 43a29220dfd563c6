#include "stencil/weights.h"

#include "base/memory.h"
#include "stencil/builder.h"

#include <stdlib.h>
#include <xxhash.h>

static bool depends(const drs_weights *self, int node)
{
    return node != DRS_NO_NODE && self->depends[node];
}

static bool can_be_linear(drs_op op)
{
    return op == DRS_OP_ADD || op == DRS_OP_SUBTRACT || op == DRS_OP_NEGATE || op == DRS_OP_MULTIPLY ||
           op == DRS_OP_FMA || op == DRS_OP_DIVIDE || op == DRS_OP_SELECT;
}

/* What scales or selects the marked arguments, or DRS_NO_NODE. */
static int factor_of(const drs_node *node, const bool *varies)
{
    const int *in = node->arguments;
    if (node->op == DRS_OP_MULTIPLY || node->op == DRS_OP_FMA)
        return varies[in[0]] ? in[1] : varies[in[1]] ? in[0] : DRS_NO_NODE;
    return node->op == DRS_OP_DIVIDE ? in[1] : node->op == DRS_OP_SELECT ? in[0] : DRS_NO_NODE;
}

bool drs_weights_is_linear_in(const drs_weights *weights, const drs_node *node, const bool *varies)
{
    return can_be_linear(node->op) && !depends(weights, factor_of(node, varies));
}

/* Of a node that depends on the unknowns. */
static void check_linear(drs_weights *self, const drs_node *node)
{
    const int factor = factor_of(node, self->depends);
    self->is_linear &= drs_weights_is_linear_in(self, node, self->depends);
    self->is_constant &= factor == DRS_NO_NODE || self->graph->nodes[factor].op == DRS_OP_CONSTANT;
}

static void survey_array(drs_weights *self, drs_array_weights *array, int root)
{
    array->nodes = drs_graph_collect(self->graph, root, &array->node_count);
    array->taps = drs_allocate(array->node_count, sizeof(int));
    array->weights = drs_allocate(array->node_count, sizeof(double));
    for (int i = 0; i < array->node_count; i++) {
        const int n = array->nodes[i];
        const drs_node *node = &self->graph->nodes[n];
        for (int a = 0; a < DRS_NODE_ARGUMENTS; a++)
            self->depends[n] |= depends(self, node->arguments[a]);
        if (node->op == DRS_OP_TAP && self->arrays[node->slot].depends) {
            self->depends[n] = true;
            array->taps[array->tap_count++] = n;
        } else if (node->op == DRS_OP_UNIFORM && self->unknown_uniforms && self->unknown_uniforms[node->slot]) {
            self->depends[n] = true;
        } else if (self->depends[n]) {
            check_linear(self, node);
        }
    }
    array->depends = self->depends[root];
}

void drs_weights_init(drs_weights *weights, const drs_graph *graph, const drs_program *program, const bool *is_unknown,
                      const bool *unknown_uniforms)
{
    *weights = (drs_weights){.graph = graph,
                             .program = program,
                             .unknown_uniforms = unknown_uniforms,
                             .arrays = drs_allocate(program->array_count, sizeof(drs_array_weights)),
                             .is_linear = true,
                             .is_constant = true,
                             .depends = drs_allocate(graph->count, sizeof(bool)),
                             .values = drs_allocate(graph->count, sizeof(drs_value)),
                             .shares = drs_allocate(graph->count, sizeof(double))};
    for (int i = 0; i < program->array_count; i++) {
        const drs_array *array = &program->arrays[i];
        if (array->value == DRS_NO_NODE)
            weights->arrays[i].depends = is_unknown && is_unknown[array->field];
        else
            survey_array(weights, &weights->arrays[i], array->value);
    }
}

static drs_value frozen_value(const drs_weights *self, const drs_node *node, const drs_frozen_cell *cell)
{
    switch (node->op) {
    case DRS_OP_TAP:
        return (drs_value){.real = self->arrays[node->slot].value};
    case DRS_OP_INDEX:
        return drs_value_whole(cell->index[node->slot]);
    case DRS_OP_POSITION:
        return (drs_value){.real = cell->position[node->slot]};
    case DRS_OP_STEP:
        return drs_value_whole(cell->step);
    case DRS_OP_UNIFORM:
        return (drs_value){.real = cell->uniforms[node->slot]};
    case DRS_OP_PROFILE:
        return (drs_value){.real = drs_profile_at(&cell->lookups->profiles[node->slot], cell->index)};
    case DRS_OP_RANDOM: {
        const int64_t key[] = {cell->draw, self->values[node->arguments[0]].whole};
        return (drs_value){.real = (double)(XXH3_64bits(key, sizeof key) >> 11) * 0x1p-53};
    }
    default:
        return drs_evaluate_node(self->graph, node, self->values, cell->lookups);
    }
}

/* The chain rule, from a node to its arguments. */
static void pass_share_down(drs_weights *self, const drs_node *node, double share)
{
    const int *in = node->arguments;
    if (node->op == DRS_OP_MULTIPLY || node->op == DRS_OP_FMA) {
        self->shares[in[0]] += share * self->values[in[1]].real;
        self->shares[in[1]] += share * self->values[in[0]].real;
        if (node->op == DRS_OP_FMA)
            self->shares[in[2]] += share;
    } else if (node->op == DRS_OP_DIVIDE) {
        self->shares[in[0]] += share / self->values[in[1]].real;
    } else if (node->op == DRS_OP_SELECT) {
        self->shares[in[self->values[in[0]].whole ? 1 : 2]] += share;
    } else if (node->op == DRS_OP_NEGATE) {
        self->shares[in[0]] -= share;
    } else if (can_be_linear(node->op)) {
        self->shares[in[0]] += share;
        self->shares[in[1]] += node->op == DRS_OP_ADD ? share : -share;
    }
}

static void evaluate_array(drs_weights *self, drs_array_weights *array, const drs_frozen_cell *cell)
{
    for (int i = 0; i < array->node_count; i++) {
        self->values[array->nodes[i]] = frozen_value(self, &self->graph->nodes[array->nodes[i]], cell);
        self->shares[array->nodes[i]] = i == array->node_count - 1;
    }
    array->value = self->values[array->nodes[array->node_count - 1]].real;
    for (int i = array->node_count - 1; i >= 0; i--) {
        const int n = array->nodes[i];
        if (self->depends[n] && self->shares[n] != 0)
            pass_share_down(self, &self->graph->nodes[n], self->shares[n]);
    }
    for (int tap = 0; tap < array->tap_count; tap++)
        array->weights[tap] = self->shares[array->taps[tap]];
}

void drs_weights_evaluate(drs_weights *weights, const drs_frozen_cell *cell)
{
    for (int i = 0; i < weights->program->array_count; i++) {
        if (weights->arrays[i].node_count > 0)
            evaluate_array(weights, &weights->arrays[i], cell);
        else
            weights->arrays[i].value = weights->arrays[i].depends ? 0 : cell->fields[weights->program->arrays[i].field];
    }
}

void drs_weights_release(drs_weights *weights)
{
    for (int i = 0; i < weights->program->array_count; i++) {
        free(weights->arrays[i].nodes);
        free(weights->arrays[i].taps);
        free(weights->arrays[i].weights);
    }
    free(weights->arrays);
    free(weights->depends);
    free(weights->values);
    free(weights->shares);
}
