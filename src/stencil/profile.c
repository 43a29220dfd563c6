#include "stencil/profile.h"

#include "base/element.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOAD_COST = 3,
    /* A leaf's offset of up to this much is left to the reader, so that all shifts of a formula share one table. */
    SHARED_OFFSETS = 256,
    /* No budget counts the tables, and loading must stay quick. */
    LONGEST_AXIS = 1 << 17,
    MOST_ENTRIES = 1 << 22,
    MOST_WORK = 1 << 25
};

int drs_profiles_add(drs_profiles *profiles, const drs_box *cells, void *values, bool is_single)
{
    drs_profile profile = {.values = values, .holder = profiles->count, .cells = *cells, .is_single = is_single};
    const int64_t bytes = drs_profile_bytes(&profile);
    for (int slot = 0; slot < profiles->count; slot++) {
        const drs_profile *known = &profiles->items[slot];
        if (known->is_single != is_single || drs_profile_bytes(known) != bytes)
            continue;
        if (profile.holder == profiles->count && memcmp(known->values, values, (size_t)bytes) == 0) {
            free(values);
            profile.values = known->values;
            profile.holder = slot;
        }
        if (known->holder == profile.holder && memcmp(&known->cells, cells, sizeof *cells) == 0)
            return slot;
    }
    int64_t stride = 1;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        profile.stride[axis] = drs_box_extent(cells, axis) > 1 ? stride : 0;
        stride *= drs_box_extent(cells, axis);
    }
    profiles->items = drs_grow(profiles->items, profiles->count, sizeof profile);
    profiles->items[profiles->count] = profile;
    return profiles->count++;
}

static bool is_coordinate(const drs_node *node)
{
    return node->op == DRS_OP_INDEX || node->op == DRS_OP_POSITION;
}

static int cost_of(const drs_graph *graph, const drs_node *node)
{
    if (node->op == DRS_OP_CONSTANT || node->op == DRS_OP_INDEX)
        return 0;
    return node->is_whole && graph->nodes[node->arguments[0]].is_whole ? 1 : 2;
}

typedef struct {
    const drs_formulas *flat;
    int *nodes;
    int count;
    const drs_node *coordinate; /* the one with the least offset */
} one_axis_formula;

/* Whether a table saves work. Conditions on indices alone stay as they are, in whole numbers. */
static bool survey(one_axis_formula *self)
{
    const drs_graph *graph = &self->flat->builder.graph;
    int cost = 0;
    bool has_reals = false;
    for (int i = 0; i < self->count; i++) {
        const drs_node *node = &graph->nodes[self->nodes[i]];
        cost += cost_of(graph, node);
        has_reals |= !node->is_whole;
        if (is_coordinate(node) &&
            (!self->coordinate || node->offset[node->slot] < self->coordinate->offset[node->slot]))
            self->coordinate = node;
    }
    return self->coordinate && has_reals && cost > LOAD_COST;
}

/* `values` is scratch space, by node. */
static double value_at(const one_axis_formula *self, const drs_profile_axis *axis, int64_t cell, drs_value *values)
{
    const drs_graph *graph = &self->flat->builder.graph;
    for (int i = 0; i < self->count; i++) {
        const drs_node *node = &graph->nodes[self->nodes[i]];
        drs_value *value = &values[self->nodes[i]];
        if (!is_coordinate(node)) {
            *value = drs_evaluate_node(graph, node, values, self->flat->lookups);
            continue;
        }
        const int64_t index = cell + node->offset[node->slot];
        *value = drs_value_whole(axis->is_periodic ? drs_wrap(index, axis->size) : index);
        if (node->op == DRS_OP_POSITION)
            value->real = axis->origin + value->real * axis->spacing;
    }
    return values[self->nodes[self->count - 1]].real;
}

static bool make_table(drs_profiles *profiles, const one_axis_formula *self, bool is_single, drs_node *leaf)
{
    const int along = self->coordinate->slot, least = self->coordinate->offset[along];
    const int offset = abs(least) <= SHARED_OFFSETS ? least : 0;
    const drs_profile_axis *axis = &profiles->axes[along];
    const int64_t rim = axis->is_periodic ? 0 : DRS_PROFILE_RIM + SHARED_OFFSETS, length = axis->size + 2 * rim;
    if (axis->size > LONGEST_AXIS || profiles->entries + length > MOST_ENTRIES ||
        profiles->work + length * self->count > MOST_WORK)
        return false;

    drs_box cells = {.high = {1, 1, 1}};
    cells.low[along] = -rim;
    cells.high[along] = axis->size + rim;
    const drs_element real = is_single ? DRS_FLOAT32 : DRS_FLOAT64;
    void *table = drs_allocate((size_t)length, drs_element_bytes(real));
    drs_value *values = drs_allocate((size_t)self->nodes[self->count - 1] + 1, sizeof *values);
    for (int64_t n = 0; n < length; n++)
        drs_real_set(real, table, n, value_at(self, axis, n - rim - offset, values));
    const int known = profiles->count;
    *leaf = drs_node_leaf(DRS_OP_PROFILE, drs_profiles_add(profiles, &cells, table, is_single));
    leaf->offset[along] = offset;
    profiles->entries += leaf->slot == known ? length : 0;
    profiles->work += length * self->count;
    free(values);
    return true;
}

bool drs_profiles_tabulate(drs_profiles *profiles, const drs_formulas *flat, int formula, bool is_single,
                           drs_node *leaf)
{
    if (profiles->work > MOST_WORK)
        return false;
    profiles->work += formula / 16; /* for finding its nodes */
    one_axis_formula self = {.flat = flat};
    self.nodes = drs_graph_collect(&flat->builder.graph, formula, &self.count);
    const bool is_made = survey(&self) && make_table(profiles, &self, is_single, leaf);
    free(self.nodes);
    return is_made;
}

void drs_profiles_release(drs_profiles *profiles)
{
    for (int slot = 0; slot < profiles->count; slot++)
        if (profiles->items[slot].holder == slot)
            free(profiles->items[slot].values);
    free(profiles->items);
}
