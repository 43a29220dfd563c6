#include "run/check/window.h"

#include "model/lower/operations.h"
#include "stencil/builder.h"

#include <stdlib.h>

/* Of any one iteration. */
static int reach_of(const drs_problem *problem, int axis)
{
    int reach = problem->step.reach[axis];
    for (const drs_stage *stage = problem->stages; stage < problem->stages + problem->stage_count; stage++)
        if (stage->way != DRS_WAY_BACK)
            reach = (int)drs_max(reach, stage->program.reach[axis]);
    return reach;
}

static drs_box box_of(const drs_problem *problem, const drs_window_bounds *bounds, int64_t side)
{
    drs_box box;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t size = problem->grid.size[axis], reach = reach_of(problem, axis);
        const int64_t least = bounds->least_inside > 0 ? bounds->least_inside + 2 * reach : reach + 1;
        const int64_t extent = drs_min(drs_max(side, least), size);
        box.low[axis] = drs_min(drs_max(bounds->middle[axis] - extent / 2, 0), size - extent);
        box.high[axis] = box.low[axis] + extent;
    }
    return box;
}

typedef struct {
    const drs_array *array;
    int node_count;
    double frequency; /* in a step */
} array_cost;

static array_cost *list_costs(const drs_problem *problem, int *count)
{
    drs_operations operations = drs_operations_of(problem);
    array_cost *costs = NULL;
    *count = 0;
    for (const drs_operation *operation = operations.items; operation < operations.items + operations.count;
         operation++) {
        const drs_program *step = &operation->problem->step;
        for (int i = 0; i < step->array_count && operation->stage->way != DRS_WAY_BACK; i++) {
            costs = drs_grow(costs, (size_t)*count, sizeof *costs);
            array_cost *cost = &costs[(*count)++];
            *cost = (array_cost){&step->arrays[i], 0, drs_operation_frequency(operation)};
            if (cost->array->value != DRS_NO_NODE)
                free(drs_graph_collect(&problem->graph, cost->array->value, &cost->node_count));
        }
    }
    drs_operations_release(&operations);
    return costs;
}

static drs_window_place place_of(drs_box box, const array_cost *costs, int count)
{
    const double inside = (double)drs_box_cells(&box);
    double work = 0;
    for (const array_cost *cost = costs; cost < costs + count; cost++) {
        double cells = 1;
        for (int axis = 0; axis < DRS_AXES; axis++)
            cells *= (double)drs_box_extent(&box, axis) + 2.0 * cost->array->margin[axis];
        /* Rules fill the cells outside one at a time, and selecting a node passes all those before it. */
        const double evaluating = cost->array->field == DRS_NO_FIELD
                                      ? cells * cost->node_count
                                      : inside * (cost->node_count + 2) + (cells - inside) * 10;
        work += cost->frequency * (evaluating + 100 + cost->array->value);
    }
    return (drs_window_place){box, work};
}

drs_window_place drs_window_choose(const drs_problem *problem, drs_window_bounds bounds)
{
    int count = 0;
    array_cost *costs = list_costs(problem, &count);
    drs_window_place place = place_of(box_of(problem, &bounds, 4), costs, count);
    for (int64_t side = 6; side <= bounds.most_cells; side += 1 + side / 16) {
        const drs_window_place larger = place_of(box_of(problem, &bounds, side), costs, count);
        if (drs_box_cells(&larger.box) > bounds.most_cells || larger.work > bounds.most_work)
            break;
        place = larger;
    }
    free(costs);
    return place;
}

static void cut_faces(drs_field *field, const drs_problem *whole, const drs_box *box, drs_cut kind)
{
    const drs_grid *grid = &whole->grid;
    const drs_face cut = field->updated && kind == DRS_CUT_ZERO
                             ? (drs_face){.rule = DRS_RULE_CONSTANT, .value = whole->graph.count}
                             : (drs_face){.rule = DRS_RULE_FIXED, .value = DRS_NO_NODE};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t beyond[2] = {box->low[axis], grid->size[axis] - box->high[axis]};
        const int held = field->updated && kind == DRS_CUT_HELD ? reach_of(whole, axis) : 0;
        for (int side = 0; side < 2; side++) {
            drs_face *face = &field->faces[axis][side];
            const int layers = (int)drs_max(face->fixed_layers - beyond[side], 0);
            const bool is_cut = beyond[side] > 0 || (grid->periodic[axis] && beyond[!side] > 0);
            if (is_cut)
                *face = cut;
            face->fixed_layers = (int)drs_max(layers, is_cut ? held : 0);
        }
    }
}

/* It has fields and nodes of its own, with a 0 after the last, and shares the rest. */
static drs_problem cut_out(const drs_problem *whole, const drs_box *box, drs_cut cut, drs_arena *arena)
{
    drs_problem part = *whole;
    part.state.program = part.initial = (drs_program){0};
    part.graph.nodes = drs_arena_allocate(arena, ++part.graph.count, sizeof(drs_node));
    part.graph.nodes[whole->graph.count] = drs_node_leaf(DRS_OP_CONSTANT, 0);
    for (int n = 0; n < whole->graph.count; n++) {
        part.graph.nodes[n] = whole->graph.nodes[n];
        for (int axis = 0; axis < DRS_AXES && part.graph.nodes[n].op != DRS_OP_TAP; axis++)
            part.graph.nodes[n].offset[axis] += (int)box->low[axis];
    }
    for (int axis = 0; axis < DRS_AXES; axis++) {
        part.grid.size[axis] = drs_box_extent(box, axis);
        part.grid.periodic[axis] &= part.grid.size[axis] == whole->grid.size[axis];
    }
    part.fields = drs_arena_allocate(arena, whole->field_count, sizeof(drs_field));
    for (int field = 0; field < whole->field_count; field++) {
        part.fields[field] = whole->fields[field];
        part.fields[field].stored = false;
        part.fields[field].input = NULL;
        cut_faces(&part.fields[field], whole, box, cut);
    }
    drs_problem_store_fields_of(&part, &part.step);
    for (int s = 0; s < part.stage_count; s++)
        drs_problem_store_fields_of(&part, &part.stages[s].program);
    drs_problem_store_fields_of(&part, &part.initial_coefficients);
    return part;
}

bool drs_window_open(drs_window *window, const drs_problem *problem, const drs_box *box, drs_cut cut)
{
    *window = (drs_window){0};
    window->problem = cut_out(problem, box, cut, &window->arena);
    memcpy(window->cells.high, window->problem.grid.size, sizeof window->cells.high);
    return drs_reference_create(&window->problem, &window->reference, &(drs_error){0}) == DRS_OK;
}

void drs_window_close(drs_window *window)
{
    drs_reference_destroy(window->reference);
    drs_arena_release(&window->arena);
}

void drs_window_get(const drs_window *window, int field, double *values)
{
    const int64_t *size = window->cells.high;
    for (int64_t z = 0; z < size[2]; z++)
        for (int64_t y = 0; y < size[1]; y++)
            for (int64_t x = 0; x < size[0]; x++)
                *values++ = drs_reference_get(window->reference, field, (int64_t[]){x, y, z});
}
