#include "model/lower/specks.h"

#include "model/loader.h"

#include <stdlib.h>

enum {
    ANYTHING = (1 << DRS_AXES) - 1,
    WORK = 10000000 /* in evaluated nodes */
};

/* A bit for each axis that it reads. What is not known from the cell's place sets them all. */
static unsigned own_axes(const drs_problem *problem, const drs_node *node)
{
    unsigned axes = 0;
    for (int axis = 0; axis < DRS_AXES && node->op == DRS_OP_PROFILE; axis++)
        axes |= problem->profiles[node->slot].stride[axis] ? 1U << axis : 0;
    if (node->op == DRS_OP_INDEX || node->op == DRS_OP_POSITION)
        return 1U << node->slot;
    const bool is_unknown = node->op == DRS_OP_TAP || node->op == DRS_OP_RANDOM || node->op == DRS_OP_TRACE ||
                            node->op == DRS_OP_STEP || node->op == DRS_OP_UNIFORM;
    return is_unknown ? ANYTHING : axes;
}

static drs_value value_at(const drs_problem *problem, const drs_node *node, const drs_value *values, int axis,
                          int64_t index)
{
    if (node->op == DRS_OP_INDEX)
        return drs_value_whole(index);
    if (node->op == DRS_OP_POSITION)
        return (drs_value){.real = problem->grid.origin[axis] + (double)index * problem->grid.spacing[axis]};
    if (node->op == DRS_OP_PROFILE)
        return (drs_value){.real = drs_profile_at(&problem->profiles[node->slot], (int64_t[]){index, index, index})};
    return drs_evaluate_node(&problem->graph, node, values, &problem->host->lookups);
}

static void add_index(drs_specks *specks, int axis, int64_t index)
{
    for (int n = 0; n < specks->counts[axis]; n++)
        if (specks->indices[axis][n] == index)
            return;
    if (specks->counts[axis] < DRS_MOST_SPECK_INDICES)
        specks->indices[axis][specks->counts[axis]++] = index;
}

/* Returns the work that it took. */
static int64_t add_extremes(drs_specks *specks, const drs_problem *problem, int root, int axis, drs_value *values)
{
    int count = 0;
    int *nodes = drs_graph_collect(&problem->graph, root, &count);
    const int64_t size = drs_min(problem->grid.size[axis], WORK / count);
    double least = INFINITY, greatest = 0;
    int64_t least_at = 0, greatest_at = 0;
    for (int64_t index = 0; index < size; index++) {
        for (int i = 0; i < count; i++)
            values[nodes[i]] = value_at(problem, &problem->graph.nodes[nodes[i]], values, axis, index);
        const double magnitude = fabs(values[root].real);
        least_at = magnitude < least ? index : least_at;
        greatest_at = magnitude > greatest ? index : greatest_at;
        least = fmin(least, magnitude);
        greatest = fmax(greatest, magnitude);
    }
    add_index(specks, axis, greatest_at);
    add_index(specks, axis, least_at);
    free(nodes);
    return size * count + root;
}

static void mark_values(const drs_program *program, bool *is_needed)
{
    for (int a = 0; a < program->array_count; a++)
        if (program->arrays[a].value != DRS_NO_NODE)
            is_needed[program->arrays[a].value] = true;
}

/* Marks the largest expressions that the programs need and that read one axis. */
static bool *find_parts(const drs_problem *problem, const unsigned *axes)
{
    const drs_graph *graph = &problem->graph;
    bool *is_part = drs_allocate(graph->count, sizeof *is_part);
    mark_values(&problem->step, is_part);
    mark_values(&problem->initial_coefficients, is_part);
    for (int n = graph->count - 1; n >= 0; n--) {
        const bool has_several = axes[n] & (axes[n] - 1);
        for (int a = 0; is_part[n] && has_several && a < DRS_NODE_ARGUMENTS; a++)
            if (graph->nodes[n].arguments[a] != DRS_NO_NODE)
                is_part[graph->nodes[n].arguments[a]] = true;
        is_part[n] &= axes[n] && !has_several;
    }
    return is_part;
}

drs_specks drs_specks_find(const drs_problem *problem)
{
    const drs_graph *graph = &problem->graph;
    unsigned *axes = drs_allocate(graph->count, sizeof *axes);
    for (int n = 0; n < graph->count; n++) {
        axes[n] = own_axes(problem, &graph->nodes[n]);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && graph->nodes[n].arguments[a] != DRS_NO_NODE; a++)
            axes[n] |= axes[graph->nodes[n].arguments[a]];
    }
    bool *is_part = find_parts(problem, axes);
    drs_value *values = drs_allocate(graph->count, sizeof *values);
    drs_specks specks = {0};
    for (int64_t n = 0, work = 0; n < graph->count && work < WORK; n++)
        if (is_part[n])
            work += add_extremes(&specks, problem, (int)n, __builtin_ctz(axes[n]), values);
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (specks.counts[axis] == 0)
            add_index(&specks, axis, problem->grid.size[axis] / 2);
    free(values);
    free(is_part);
    free(axes);
    return specks;
}

void drs_specks_place(const drs_specks *specks, int number, int64_t cell[DRS_AXES])
{
    for (int axis = 0; axis < DRS_AXES; number /= specks->counts[axis++])
        cell[axis] = specks->indices[axis][number % specks->counts[axis]];
}
