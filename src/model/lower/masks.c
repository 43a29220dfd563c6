#include "model/lower/masks.h"

#include "model/storage.h"
#include "stencil/interval.h"

#include <stdlib.h>

typedef struct {
    const drs_problem *problem;
    drs_interval *nodes;  /* of the value that is being bounded */
    drs_interval *arrays; /* of the initial values' program, with the outside cells that are read */
} bounds;

static drs_interval of_entries(drs_element real, const void *entries, int64_t count)
{
    drs_interval all = drs_interval_of(drs_element_at(real, entries, 0));
    for (int64_t i = 1; i < count && all.is_known; i++)
        all = drs_interval_join(all, drs_interval_of(drs_element_at(real, entries, i)));
    return all;
}

static drs_interval of_node(const bounds *self, const drs_node *node, bool is_on_face)
{
    const drs_problem *problem = self->problem;
    if (node->op == DRS_OP_TAP)
        return is_on_face ? (drs_interval){0} : self->arrays[node->slot];
    if (node->op == DRS_OP_TABLE)
        return of_entries(DRS_FLOAT64, problem->tables[node->slot].entries, problem->tables[node->slot].count);
    if (node->op == DRS_OP_PROFILE)
        return of_entries(drs_profile_element(&problem->profiles[node->slot]), problem->profiles[node->slot].values,
                          drs_box_cells(&problem->profiles[node->slot].cells));
    drs_interval in[DRS_NODE_ARGUMENTS] = {0};
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
        in[a] = self->nodes[node->arguments[a]];
    return drs_interval_of_node(node, in);
}

static drs_interval of_value(const bounds *self, int value, bool is_on_face)
{
    if (value == DRS_NO_NODE)
        return (drs_interval){0};
    int count = 0;
    int *nodes = drs_graph_collect(&self->problem->graph, value, &count);
    for (int i = 0; i < count; i++)
        self->nodes[nodes[i]] = of_node(self, &self->problem->graph.nodes[nodes[i]], is_on_face);
    free(nodes);
    return self->nodes[value];
}

/* Of the cells up to `depth` outside a face. */
static drs_interval of_outside(const bounds *self, const drs_face *face, int depth, drs_interval inside)
{
    switch (face->rule) {
    case DRS_RULE_CONSTANT:
        return of_value(self, face->value, true);
    case DRS_RULE_DIRICHLET:
        return drs_interval_add(of_value(self, face->value, true), drs_interval_negate(inside));
    case DRS_RULE_NEUMANN: {
        const drs_interval factor = drs_interval_join(drs_interval_of(1), drs_interval_of(2 * depth - 1));
        return drs_interval_add(inside, drs_interval_multiply(factor, of_value(self, face->value, true)));
    }
    case DRS_RULE_ODD:
        return drs_interval_negate(inside);
    case DRS_RULE_EVEN:
    case DRS_RULE_FIXED:
        return inside;
    default:
        return (drs_interval){0};
    }
}

static drs_interval with_outside(const bounds *self, const drs_array *array, drs_interval all)
{
    const drs_field *field = &self->problem->fields[array->field];
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_interval inside = all;
        for (int side = 0; side < 2; side++)
            if (array->outside[axis][side] > 0)
                all = drs_interval_join(
                    all, of_outside(self, &field->faces[axis][side], array->outside[axis][side], inside));
    }
    return all;
}

static void narrow(drs_field *field, drs_interval values)
{
    if (field->updated || !field->stored || !values.is_known || !values.is_whole || values.may_be_negative_zero)
        return;
    if (values.low == values.high) /* a constant becomes a profile */
        return;
    if (values.low >= 0 && values.high <= UINT8_MAX)
        field->element = DRS_UINT8;
    else if (values.low >= INT8_MIN && values.high <= INT8_MAX)
        field->element = DRS_INT8;
}

void drs_narrow_masks(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    const drs_program *program = &problem->initial_coefficients;
    const bounds self = {problem, drs_allocate(problem->graph.count, sizeof(drs_interval)),
                         drs_allocate(program->array_count, sizeof(drs_interval))};
    for (int a = 0; a < program->array_count; a++) {
        const drs_array *array = &program->arrays[a];
        self.arrays[a] = of_value(&self, array->value, false);
        if (array->field != DRS_NO_FIELD && drs_is_half(&problem->fields[array->field])) {
            self.arrays[a] = (drs_interval){0}; /* rounding may take it past the bounds */
        } else if (array->field != DRS_NO_FIELD) {
            narrow(&problem->fields[array->field], self.arrays[a]);
            self.arrays[a] = with_outside(&self, array, self.arrays[a]);
        }
    }
    free(self.nodes);
    free(self.arrays);
}
