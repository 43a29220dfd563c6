#include "plan/decompose/depths.h"

#include "stencil/builder.h"

#include <stdlib.h>

drs_depth drs_depth_of(const int64_t cells[DRS_AXES])
{
    drs_depth depth = {.corners = cells[0] > 0 && cells[1] > 0};
    for (int axis = 0; axis < DRS_AXES; axis++)
        depth.cells[axis][0] = depth.cells[axis][1] = (int)cells[axis];
    return depth;
}

bool drs_depth_is_none(const drs_depth *depth)
{
    return memcmp(depth, &(drs_depth){0}, sizeof *depth) == 0;
}

void drs_depth_include(drs_depth *depth, const drs_depth *least)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            depth->cells[axis][side] = (int)drs_max(depth->cells[axis][side], least->cells[axis][side]);
    depth->corners |= least->corners;
}

bool drs_depth_covers(const drs_depth *depth, const drs_depth *other)
{
    drs_depth both = *depth;
    drs_depth_include(&both, other);
    return memcmp(depth, &both, sizeof both) == 0;
}

static void add_tap(drs_reads *reads, int reader, int array, const int offset[DRS_AXES])
{
    drs_read tap = {reader, array, {.corners = offset[0] != 0 && offset[1] != 0}};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        tap.offsets.cells[axis][0] = -offset[axis];
        tap.offsets.cells[axis][1] = offset[axis];
    }
    for (int i = reads->count - 1; i >= 0 && reads->items[i].reader == reader; i--)
        if (reads->items[i].array == array) {
            drs_depth_include(&reads->items[i].offsets, &tap.offsets);
            return;
        }
    reads->items = drs_grow(reads->items, (size_t)reads->count, sizeof tap);
    reads->items[reads->count++] = tap;
}

static void add_taps(drs_reads *reads, int reader, const drs_graph *graph, int root)
{
    int count = 0;
    int *nodes = drs_graph_collect(graph, root, &count);
    for (int n = 0; n < count; n++) {
        const drs_node *node = &graph->nodes[nodes[n]];
        if (node->op == DRS_OP_TAP)
            add_tap(reads, reader, node->slot, node->offset);
    }
    free(nodes);
}

static bool has_fixed_layers(const drs_field *field)
{
    bool any = false;
    for (int face = 0; face < 2 * DRS_AXES; face++)
        any |= field->faces[face / 2][face % 2].fixed_layers > 0;
    return any;
}

/* Beside its line, a field's next value reads what its sources do, and in fixed layers the last value. */
static void add_hidden_taps(drs_reads *reads, int reader, const drs_problem *problem)
{
    const drs_array *arrays = problem->step.arrays;
    const int field = arrays[reader].field;
    for (const drs_source *source = problem->sources; source < problem->sources + problem->source_count; source++)
        if (source->field == field)
            add_taps(reads, reader, &problem->graph, source->value);
    for (int a = 0; has_fixed_layers(&problem->fields[field]) && arrays[a].value == DRS_NO_NODE; a++)
        if (arrays[a].field == field)
            add_tap(reads, reader, a, (int[DRS_AXES]){0});
}

drs_reads drs_reads_of(const drs_problem *problem)
{
    const drs_program *step = &problem->step;
    drs_reads reads = {.step = step, .arrays = drs_allocate((size_t)step->array_count + 1, sizeof *reads.arrays)};
    for (int a = step->array_count - 1; a >= 0 && step->arrays[a].value != DRS_NO_NODE; a--) {
        add_taps(&reads, a, &problem->graph, step->arrays[a].value);
        if (step->arrays[a].field != DRS_NO_FIELD)
            add_hidden_taps(&reads, a, problem);
    }
    return reads;
}

void drs_reads_release(drs_reads *reads)
{
    free(reads->items);
    free(reads->arrays);
}

static bool passes(const drs_depth *depth, int axis)
{
    return depth->cells[axis][0] > 0 || depth->cells[axis][1] > 0;
}

/* How far those taps reach from cells that are needed to that depth. */
static drs_depth reached_from(const drs_depth *needed, drs_depth taps)
{
    taps.corners |=
        needed->corners || (passes(needed, 0) && passes(&taps, 1)) || (passes(needed, 1) && passes(&taps, 0));
    for (int face = 0; face < 2 * DRS_AXES; face++)
        taps.cells[face / 2][face % 2] += needed->cells[face / 2][face % 2];
    return taps;
}

void drs_reads_step_back(const drs_reads *reads, drs_depth *fields)
{
    const drs_program *step = reads->step;
    drs_depth *arrays = memset(reads->arrays, 0, (size_t)step->array_count * sizeof *arrays);
    for (const int *result = step->results; result < step->results + step->result_count; result++) {
        arrays[*result] = fields[step->arrays[*result].field];
        fields[step->arrays[*result].field] = (drs_depth){0};
    }
    for (int i = 0; i < reads->count; i++) {
        const drs_read *read = &reads->items[i];
        const drs_depth reached = reached_from(&arrays[read->reader], read->offsets);
        drs_depth_include(&arrays[read->array], &reached);
    }
    for (int a = 0; a < step->array_count && step->arrays[a].value == DRS_NO_NODE; a++)
        drs_depth_include(&fields[step->arrays[a].field], &arrays[a]);
}
