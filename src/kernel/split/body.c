#include "kernel/split/body.h"

#include "kernel/layout.h"

#include <stdlib.h>

typedef struct {
    drs_body *body;
    drs_map helpers; /* a tap of a helper that is not stored, to the node of its value */
} expansion;

static int add_tap(expansion *self, drs_tap tap);

static int add_formula(expansion *self, const drs_subgraph *formula, const int offset[DRS_AXES])
{
    const drs_profile *profiles = self->body->cut->uncut->problem->profiles;
    int *placed = drs_allocate((size_t)formula->count, sizeof *placed), last = 0;
    for (int n = 0; n < formula->count && !self->body->nodes.exhausted; n++) {
        drs_node node = formula->nodes[n];
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
            node.arguments[a] = placed[node.arguments[a]];
        for (int axis = 0; axis < DRS_AXES; axis++)
            if (node.op == DRS_OP_TAP || node.op == DRS_OP_RANDOM ||
                (node.op == DRS_OP_PROFILE && profiles[node.slot].stride[axis]) ||
                ((node.op == DRS_OP_INDEX || node.op == DRS_OP_POSITION) && node.slot == axis))
                node.offset[axis] += offset[axis];
        last = placed[n] = node.op == DRS_OP_TAP
                               ? add_tap(self, (drs_tap){node.slot, {node.offset[0], node.offset[1], node.offset[2]}})
                               : drs_builder_add(&self->body->nodes, node);
    }
    free(placed);
    return last;
}

static int add_tap(expansion *self, drs_tap tap)
{
    const drs_cut *cut = self->body->cut;
    const drs_subgraph *formula = &cut->uncut->code[tap.array].formula;
    if (formula->count == 0 || cut->arrays[tap.array].kernel != DRS_NO_KERNEL) {
        drs_node node = drs_node_leaf(DRS_OP_TAP, tap.array);
        memcpy(node.offset, tap.offset, sizeof node.offset);
        return drs_builder_add(&self->body->nodes, node);
    }
    const int known = drs_map_get(&self->helpers, &tap, sizeof tap);
    if (known != DRS_MAP_ABSENT)
        return known;
    return drs_map_insert(&self->helpers, &tap, sizeof tap, add_formula(self, formula, tap.offset));
}

static drs_body_item add_item(expansion *self, drs_item item)
{
    const drs_array_code *code = &self->body->cut->uncut->code[item.array];
    drs_body_item nodes = {.sources = drs_allocate((size_t)code->source_count, sizeof *nodes.sources)};
    for (int cell = 0; cell < self->body->width; cell++) {
        const int offset[DRS_AXES] = {cell};
        nodes.value.at[cell] = item.sink == DRS_NO_SINK ? add_formula(self, &code->formula, offset)
                                                        : add_tap(self, (drs_tap){item.array, {cell}});
        if (code->fixed_input != DRS_NO_ARRAY)
            nodes.fixed.at[cell] = add_tap(self, (drs_tap){code->fixed_input, {cell}});
        for (int s = 0; s < code->source_count; s++)
            nodes.sources[s].at[cell] = add_formula(self, &code->sources[s].formula, offset);
    }
    return nodes;
}

drs_body drs_body_create(const drs_cut *cut, int kernel, int width)
{
    const drs_cut_kernel *own = &cut->kernels[kernel];
    drs_body body = {.cut = cut, .kernel = kernel, .width = width};
    body.items = drs_allocate((size_t)own->count, sizeof *body.items);
    expansion self = {.body = &body};
    for (int i = 0; i < own->count; i++)
        body.items[i] = add_item(&self, own->items[i]);
    drs_map_release(&self.helpers);
    return body;
}

/* The taps of one line share `place`: the array, the vector along x, and dy. */
typedef struct {
    int place[3], dz, dx, node;
} sorted_tap;

static int compare_taps(const void *left, const void *right)
{
    const sorted_tap *a = left, *b = right;
    for (int key = 0; key < 3; key++)
        if (a->place[key] != b->place[key])
            return a->place[key] - b->place[key];
    return a->dz != b->dz ? a->dz - b->dz : a->dx - b->dx;
}

static void add_load(drs_body *body, const sorted_tap *first, const sorted_tap *end, drs_loading loading)
{
    int low = first->dx, high = first->dx;
    for (const sorted_tap *tap = first; tap < end; tap++) {
        low = (int)drs_min(low, tap->dx);
        high = (int)drs_max(high, tap->dx);
        body->load_of[tap->node] = body->load_count;
    }
    int count = loading == DRS_LOAD_ROWS ? high + 1 - low : 1;
    while (loading != DRS_LOAD_ROWS && drs_round_down(low, count) + count <= high)
        count *= 2;
    low = loading == DRS_LOAD_ROWS ? low : (int)drs_round_down(low, count);
    body->loads[body->load_count++] =
        (drs_load){first->place[0], low, count, first->place[2], first->dz, end[-1].dz, false};
}

/* Holding pays only if most of the planes in between are read too. */
static void add_line(drs_body *body, const sorted_tap *first, const sorted_tap *end, drs_loading loading)
{
    int planes = 1;
    for (const sorted_tap *tap = first + 1; tap < end; tap++)
        planes += tap->dz != tap[-1].dz;
    const bool holds = loading == DRS_LOAD_COLUMNS && 2 * planes > end[-1].dz + 1 - first->dz;
    for (const sorted_tap *next = first + 1; first < end; next++)
        if (next == end || (!holds && next->dz != first->dz)) {
            add_load(body, first, next, loading);
            first = next;
        }
}

void drs_body_plan_loads(drs_body *body, drs_loading loading, const bool *is_on_chip)
{
    const drs_graph *graph = &body->nodes.graph;
    sorted_tap *taps = drs_allocate((size_t)graph->count, sizeof *taps), *end = taps;
    free(body->load_of);
    body->load_of = drs_allocate((size_t)graph->count, sizeof *body->load_of);
    for (int n = 0; n < graph->count; n++) {
        const drs_node *node = &graph->nodes[n];
        const int vector = loading == DRS_LOAD_ROWS ? 0 : (int)drs_round_down(node->offset[0], body->width);
        body->load_of[n] = DRS_NO_LOAD;
        if (node->op == DRS_OP_TAP && body->cut->arrays[node->slot].kernel != body->kernel)
            *end++ = (sorted_tap){{node->slot, vector, node->offset[1]}, node->offset[2], node->offset[0], n};
    }
    qsort(taps, (size_t)(end - taps), sizeof *taps, compare_taps);
    free(body->loads);
    body->loads = drs_allocate((size_t)(end - taps), sizeof *body->loads);
    body->load_count = 0;
    for (const sorted_tap *first = taps, *next = taps + 1; first < end; next++)
        if (next == end || memcmp(next->place, first->place, sizeof next->place) != 0) {
            add_line(body, first, next, is_on_chip && is_on_chip[first->place[0]] ? DRS_LOAD_VECTORS : loading);
            first = next;
        }
    for (int l = 0; l < body->load_count; l++) {
        drs_load *load = &body->loads[l];
        load->is_only = (l == 0 || load[-1].array != load->array) &&
                        (l + 1 == body->load_count || load[1].array != load->array) && load->dx == 0 &&
                        load->count == body->width && load->dz_low == load->dz_high;
    }
    free(taps);
}

void drs_body_release(drs_body *body)
{
    for (int i = 0; i < body->cut->kernels[body->kernel].count; i++)
        free(body->items[i].sources);
    free(body->items);
    free(body->loads);
    free(body->load_of);
    drs_builder_release(&body->nodes);
}

double drs_access_bytes(const drs_problem *problem, const drs_access *access)
{
    const double share =
        access->field == DRS_NO_FIELD ? 1 : drs_kept_share(&problem->grid, &problem->fields[access->field]);
    return (double)drs_element_bytes(access->element) * share;
}

static drs_access with_element(const drs_problem *problem, drs_access access)
{
    access.element = access.field == DRS_NO_FIELD ? problem->grid.real : problem->fields[access.field].element;
    access.scale = access.element == DRS_FLOAT16 ? problem->fields[access.field].scale : 1;
    return access;
}

drs_access drs_body_read(const drs_body *body, int array)
{
    const drs_uncut *uncut = body->cut->uncut;
    const drs_array *own = &uncut->program->arrays[array];
    const bool is_input = own->value == DRS_NO_NODE;
    drs_access access = {.array = array,
                         .sink = DRS_NO_SINK,
                         .field = is_input || uncut->is_result[array] ? own->field : DRS_NO_FIELD,
                         .is_new = !is_input,
                         .is_in_memory = true};
    if (is_input || body->cut->arrays[array].is_read_later)
        memcpy(access.margin, is_input ? uncut->program->reach : own->margin, sizeof access.margin);
    access.has_rim = uncut->is_result[array] && access.margin[2] > 0;
    return with_element(uncut->problem, access);
}

bool drs_body_write(const drs_body *body, int item, drs_access *out)
{
    const drs_uncut *uncut = body->cut->uncut;
    const drs_item *own = &body->cut->kernels[body->kernel].items[item];
    if (own->sink == DRS_NO_SINK) {
        *out = drs_body_read(body, own->array);
        return uncut->is_result[own->array] || body->cut->arrays[own->array].is_read_later;
    }
    const int field = uncut->role == DRS_ROLE_INITIAL ? uncut->program->arrays[own->array].field : DRS_NO_FIELD;
    *out = with_element(
        uncut->problem,
        (drs_access){.array = own->array, .sink = own->sink, .field = field, .is_new = true, .is_in_memory = true});
    return true;
}

bool drs_body_takes_vectors(const drs_body *body)
{
    const drs_problem *problem = body->cut->uncut->problem;
    for (int n = 0; n < body->load_count + body->cut->kernels[body->kernel].count; n++) {
        drs_access access = {.field = DRS_NO_FIELD};
        if (n < body->load_count)
            access = drs_body_read(body, body->loads[n].array);
        else
            (void)drs_body_write(body, n - body->load_count, &access);
        if (access.field != DRS_NO_FIELD && !drs_is_aligned(&problem->grid, &problem->fields[access.field]))
            return false;
    }
    return true;
}
