#include "kernel/split/margins.h"

#include <stdlib.h>

static void widen(drs_margins *margins, const drs_margins *other)
{
    for (int axis = 0; axis < 2; axis++)
        for (int side = 0; side < 2; side++)
            margins->at[axis][side] = (int)drs_max(margins->at[axis][side], other->at[axis][side]);
}

static void widen_item(const drs_body *body, int array, drs_margins margins, drs_margins *by_node)
{
    const int item = drs_item_of(&body->cut->kernels[body->kernel], array);
    const drs_array_code *code = &body->cut->uncut->code[array];
    for (int c = 0; c < body->width; c++) {
        widen(&by_node[body->items[item].value.at[c]], &margins);
        if (code->fixed_input != DRS_NO_ARRAY)
            widen(&by_node[body->items[item].fixed.at[c]], &margins);
        for (int s = 0; s < code->source_count; s++)
            widen(&by_node[body->items[item].sources[s].at[c]], &margins);
    }
}

drs_margins *drs_margins_of_loads(const drs_body *body, const drs_margins *by_array)
{
    const drs_graph *graph = &body->nodes.graph;
    const drs_cut_kernel *kernel = &body->cut->kernels[body->kernel];
    drs_margins *by_node = drs_allocate((size_t)graph->count, sizeof *by_node);
    drs_margins *by_load = drs_allocate((size_t)body->load_count, sizeof *by_load);
    for (const drs_item *item = kernel->items; item < kernel->items + kernel->count; item++)
        widen_item(body, item->array, by_array[item->array], by_node);
    for (int n = graph->count - 1; n >= 0; n--) { /* a tap of an item comes after that item's nodes */
        const drs_node *node = &graph->nodes[n];
        if (body->load_of[n] != DRS_NO_LOAD)
            widen(&by_load[body->load_of[n]], &by_node[n]);
        else if (node->op == DRS_OP_TAP)
            widen_item(body, node->slot, by_node[n], by_node);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            widen(&by_node[node->arguments[a]], &by_node[n]);
    }
    free(by_node);
    return by_load;
}
