#include "kernel/split/emit_items.h"

#include "kernel/code/emit.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_LANES = 16 /* of a CPU's vector, which may pass the end of a short row */
};

static void write_tap(FILE *out, const drs_node *tap, const void *context)
{
    const drs_writer *self = context;
    const int number = self->body->load_of[tap - self->body->nodes.graph.nodes];
    if (number == DRS_NO_LOAD) {
        fprintf(out, "item%d_%d", drs_item_of(self->kernel, tap->slot), tap->offset[0]);
        return;
    }
    const drs_load *load = &self->body->loads[number];
    if (self->is_for_cpu) {
        fprintf(out, "DRS_LOADED(%d, %d)", number, tap->offset[0] - load->dx);
    } else if (self->station->loads_first) {
        fprintf(out, "load%d[%d].at[%d]", number, tap->offset[2] - load->dz_low, tap->offset[0] - load->dx);
    } else {
        drs_write_load(self, load, load->dz_low);
        fputs("::load(t).at[0]", out);
    }
}

static void mark_arguments(const drs_writer *self, bool *marked)
{
    const drs_graph *graph = &self->body->nodes.graph;
    for (int n = graph->count - 1; n >= 0; n--) {
        marked[n] &= !self->is_written[n];
        for (int a = 0; marked[n] && a < DRS_NODE_ARGUMENTS && graph->nodes[n].arguments[a] != DRS_NO_NODE; a++)
            marked[graph->nodes[n].arguments[a]] = true;
    }
}

/* On a GPU these have a rare path, and the compiler moves nothing across its branch. */
static bool branches(const drs_node *node)
{
    return node->op == DRS_OP_DIVIDE || node->op == DRS_OP_SQRT;
}

/* Nodes that branch take the odd rounds, so that the work of a thread's cells in between can overlap. */
static int number_rounds(const drs_writer *self, int *rounds)
{
    const drs_graph *graph = &self->body->nodes.graph;
    int last = 0;
    for (int n = 0; n < graph->count && self->body->width > 1; n++) {
        if (!self->marked[n])
            continue;
        const drs_node *node = &graph->nodes[n];
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            rounds[n] = (int)drs_max(rounds[n], rounds[node->arguments[a]]);
        rounds[n] += rounds[n] % 2 != branches(node);
        last = (int)drs_max(last, rounds[n]);
    }
    return last + 1;
}

static void emit_quick_quotient(const drs_writer *self, const int *first, const int *division)
{
    const drs_node *nodes = self->body->nodes.graph.nodes;
    const int a = nodes[*division].arguments[0], b = nodes[*division].arguments[1], *owner = first;
    while (nodes[*owner].arguments[1] != b)
        owner++;
    if (owner == division)
        fprintf(self->out, "    const float inverse%d = drs_quick_reciprocal(v%d, &doubt%d);\n", *owner, b, *first);
    fprintf(self->out, "    float v%d = drs_quick_quotient(v%d, v%d, inverse%d, &doubt%d);\n", *division, a, b, *owner,
            *first);
}

/* Those of a round in single precision share one rare path. They are then no longer due. */
static void emit_divisions(const drs_writer *self, bool *is_due)
{
    const drs_graph *graph = &self->body->nodes.graph;
    int *divisions = drs_allocate((size_t)graph->count, sizeof *divisions), *end = divisions;
    for (int n = 0; n < graph->count; n++)
        if (is_due[n] && graph->nodes[n].op == DRS_OP_DIVIDE && !graph->nodes[n].is_wide) {
            *end++ = n;
            is_due[n] = false;
        }
    if (end > divisions) {
        fprintf(self->out, "    bool doubt%d = false;\n", *divisions);
        for (const int *n = divisions; n < end; n++)
            emit_quick_quotient(self, divisions, n);
        fprintf(self->out, "    if (doubt%d) {\n", *divisions);
        for (const int *n = divisions; n < end; n++)
            fprintf(self->out, "        v%d = drs_slow_quotient(v%d, v%d);\n", *n, graph->nodes[*n].arguments[0],
                    graph->nodes[*n].arguments[1]);
        fputs("    }\n", self->out);
    }
    free(divisions);
}

static void emit_marked(const drs_writer *self, bool in_branch)
{
    const drs_graph *graph = &self->body->nodes.graph;
    int *rounds = drs_allocate((size_t)graph->count, sizeof *rounds);
    bool *is_due = drs_allocate((size_t)graph->count, sizeof *is_due);
    const drs_range row = {self->kernel->cells.low[0] + 1 - self->body->width,
                           self->kernel->cells.high[0] + MOST_LANES};
    const drs_emit_scope scope = {
        .write_tap = write_tap, .context = self, .marked = is_due, .row = &row, .indent = in_branch ? 12 : 4};
    for (int round = 0, count = number_rounds(self, rounds); round < count; round++) {
        for (int n = 0; n < graph->count; n++)
            is_due[n] = self->marked[n] && rounds[n] == round;
        if (round % 2 && self->uncut->problem->grid.real == DRS_FLOAT32)
            emit_divisions(self, is_due);
        drs_emit_formula(self->out, self->uncut->problem, &(drs_subgraph){graph->nodes, graph->count}, &scope);
    }
    for (int n = 0; n < graph->count && !in_branch; n++)
        self->is_written[n] |= self->marked[n];
    free(is_due);
    free(rounds);
}

/* Evaluates what these nodes need, unless that has been done. Within a branch they do not count as done after it. */
static void emit_nodes(const drs_writer *self, const drs_cell_nodes *roots, bool in_branch)
{
    memset(self->marked, 0, (size_t)self->body->nodes.graph.count * sizeof *self->marked);
    for (int c = 0; c < self->body->width; c++)
        self->marked[roots->at[c]] = true;
    mark_arguments(self, self->marked);
    emit_marked(self, in_branch);
}

static void emit_deposits(const drs_writer *self, int item, const drs_array_code *code, int field)
{
    fprintf(self->out, "    DRS_EACH_DEPOSIT (point, %d) {\n", field);
    for (int s = 0; s < code->source_count; s++) {
        const drs_cell_nodes *values = &self->body->items[item].sources[s];
        fprintf(self->out, "        if (point->source == %d) {\n", code->sources[s].number);
        emit_nodes(self, values, true);
        for (int c = 0; c < self->body->width; c++)
            fprintf(self->out,
                    "            if (point->x == cell.at[0] + %d)\n                item%d_%d += "
                    "(drs_real)point->weight * v%d;\n",
                    c, item, c, values->at[c]);
        fputs("        }\n", self->out);
    }
    fputs("    }\n", self->out);
}

static void emit_rounding(const drs_writer *self, int item, double scale)
{
    if (self->is_for_cpu) {
        fprintf(self->out, "    item%d_0 = drs_rounded_to_half(item%d_0, %a);\n", item, item, scale);
        return;
    }
    fprintf(self->out, "    halves%d = pack<Half>(", item);
    drs_write_cells(self, item);
    fprintf(self->out, ", %a);\n", scale);
    for (int c = 0; c < self->body->width; c++)
        fprintf(self->out, "    item%d_%d = unpack<Half, %d>(halves%d, %a);\n", item, c, c, item, scale);
}

static void emit_item(const drs_writer *self, int item)
{
    const drs_problem *problem = self->uncut->problem;
    const int array = self->kernel->items[item].array, field = self->uncut->program->arrays[array].field;
    const drs_array_code *code = &self->uncut->code[array];
    const drs_body_item *nodes = &self->body->items[item];
    emit_nodes(self, &nodes->value, false);
    if (code->fixed_input != DRS_NO_ARRAY) {
        const drs_box cells = drs_cells_not_fixed(&problem->grid, &problem->fields[field]);
        emit_nodes(self, &nodes->fixed, false);
        fprintf(self->out, "    const drs_cells free%d = ", item);
        drs_emit_cells(self->out, &cells);
        fputs(";\n", self->out);
    }
    for (int c = 0; c < self->body->width; c++) {
        fprintf(self->out, "    item%d_%d = ", item, c);
        if (code->fixed_input == DRS_NO_ARRAY)
            fprintf(self->out, "v%d;\n", nodes->value.at[c]);
        else
            fprintf(self->out, "DRS_SELECT(DRS_IS_FIXED(free%d, cell, %d), v%d, v%d);\n", item, c, nodes->fixed.at[c],
                    nodes->value.at[c]);
    }
    if (code->source_count > 0)
        emit_deposits(self, item, code, field);
    if (drs_half_field(self, item))
        emit_rounding(self, item, drs_half_field(self, item)->scale);
}

static int region_of_item(const drs_writer *self, int item)
{
    for (int a = self->station->reads; a < self->station->access_count; a++)
        if (self->station->accesses[a].array == self->kernel->items[item].array)
            return self->regions[a];
    return DRS_EVERYWHERE;
}

/* A bit for each of the kernel's items. */
typedef uint64_t item_set;

static bool has_item(item_set items, int item)
{
    return items >> item & 1;
}

/* By node: the items that it reads, however indirectly. */
static item_set *find_needs(const drs_writer *self)
{
    const drs_graph *graph = &self->body->nodes.graph;
    item_set *needs = drs_allocate((size_t)graph->count, sizeof *needs);
    for (int n = 0; n < graph->count; n++) {
        const drs_node *node = &graph->nodes[n];
        if (node->op == DRS_OP_TAP && self->body->load_of[n] == DRS_NO_LOAD)
            needs[n] = (item_set)1 << drs_item_of(self->kernel, node->slot);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            needs[n] |= needs[node->arguments[a]];
    }
    return needs;
}

/* Marks the nodes that give the item, unless `marked` is NULL. Returns the items that they read. */
static item_set visit_roots(const drs_writer *self, int item, const item_set *needs, bool *marked)
{
    const drs_array_code *code = &self->uncut->code[self->kernel->items[item].array];
    const drs_body_item *nodes = &self->body->items[item];
    item_set needed = 0;
    for (int r = code->fixed_input != DRS_NO_ARRAY ? -2 : -1; r < code->source_count; r++) {
        const drs_cell_nodes *roots = r == -2 ? &nodes->fixed : r == -1 ? &nodes->value : &nodes->sources[r];
        for (int c = 0; c < self->body->width; c++) {
            needed |= needs[roots->at[c]];
            if (marked)
                marked[roots->at[c]] = true;
        }
    }
    return needed;
}

/* One branch takes all the items of a region that are ready, since each branch waits for its own loads. What later
 * items need too comes before it. Returns those items. */
static item_set emit_region(const drs_writer *self, int region, const item_set *needs, item_set done)
{
    const size_t nodes = (size_t)self->body->nodes.graph.count;
    bool *inside = drs_allocate(2 * nodes, sizeof *inside), *later = inside + nodes;
    item_set members = 0;
    for (int i = 0; i < self->kernel->count; i++) {
        if (has_item(done, i))
            continue;
        if (region_of_item(self, i) == region && !(visit_roots(self, i, needs, NULL) & ~(done | members)))
            members |= (item_set)1 << i;
        visit_roots(self, i, needs, has_item(members, i) ? inside : later);
    }
    mark_arguments(self, inside);
    mark_arguments(self, later);
    for (size_t n = 0; n < nodes; n++)
        self->marked[n] = inside[n] && later[n] && !(needs[n] & ~done);
    emit_marked(self, false);
    bool *written_before = memcpy(later, self->is_written, nodes * sizeof *later);
    int current = DRS_EVERYWHERE;
    drs_enter_region(self, &current, region);
    for (int i = 0; i < self->kernel->count; i++)
        if (has_item(members, i))
            emit_item(self, i);
    drs_enter_region(self, &current, DRS_EVERYWHERE);
    memcpy(self->is_written, written_before, nodes * sizeof *later);
    free(inside);
    return members;
}

static bool varies_along_x(const drs_problem *problem, const drs_node *node)
{
    return node->op == DRS_OP_TAP || node->op == DRS_OP_RANDOM || node->op == DRS_OP_TRACE ||
           (node->op == DRS_OP_PROFILE && problem->profiles[node->slot].stride[0]) ||
           ((node->op == DRS_OP_INDEX || node->op == DRS_OP_POSITION) && node->slot == 0);
}

void drs_emit_row_values(const drs_writer *self)
{
    const drs_graph *graph = &self->body->nodes.graph;
    bool *varies = drs_allocate((size_t)graph->count, sizeof *varies);
    for (int i = 0; i < self->kernel->count; i++)
        self->marked[self->body->items[i].value.at[0]] = true;
    mark_arguments(self, self->marked);
    for (int n = 0; n < graph->count; n++) {
        const drs_node *node = &graph->nodes[n];
        varies[n] = varies_along_x(self->uncut->problem, node);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            varies[n] |= varies[node->arguments[a]];
        self->marked[n] &= !varies[n];
    }
    emit_marked(self, false);
    free(varies);
}

void drs_emit_items(const drs_writer *self)
{
    assert(self->kernel->count <= DRS_MOST_ITEMS);
    item_set *needs = find_needs(self), done = 0;
    for (int i = 0; i < self->kernel->count; i++) {
        for (int c = 0; c < self->body->width; c++)
            fprintf(self->out, "    drs_real item%d_%d = 0;\n", i, c);
        if (!self->is_for_cpu && drs_half_field(self, i))
            fprintf(self->out, "    Bits<2 * DRS_WIDTH> halves%d = {};\n", i);
    }
    for (int i = 0; i < self->kernel->count; i++) {
        if (has_item(done, i))
            continue;
        if (region_of_item(self, i) == DRS_EVERYWHERE)
            emit_item(self, i);
        else
            done |= emit_region(self, region_of_item(self, i), needs, done);
        done |= (item_set)1 << i;
    }
    free(needs);
}
