#include "kernel/code/code.h"

#include "kernel/kernels.h"
#include "model/storage.h"

#include <stdlib.h>

static int input_of(const drs_program *program, int field)
{
    for (int a = 0; a < program->array_count; a++)
        if (program->arrays[a].value == DRS_NO_NODE && program->arrays[a].field == field)
            return a;
    return DRS_NO_ARRAY;
}

static bool has_fixed_layers(const drs_field *field)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (field->faces[axis][0].fixed_layers || field->faces[axis][1].fixed_layers)
            return true;
    return false;
}

static int copied_by(const drs_problem *problem, const drs_array *line)
{
    const drs_node *value = &problem->graph.nodes[line->value];
    if (value->op != DRS_OP_TAP || value->offset[0] || value->offset[1] || value->offset[2] ||
        has_fixed_layers(&problem->fields[line->field]))
        return DRS_NO_FIELD;
    for (int s = 0; s < problem->source_count; s++)
        if (problem->sources[s].field == line->field)
            return DRS_NO_FIELD;
    const drs_array *read = &problem->step.arrays[value->slot];
    if (read->value != DRS_NO_NODE || !problem->fields[read->field].updated)
        return DRS_NO_FIELD;
    /* A ring can be handed over only with its layout and its storage. */
    const drs_field *from = &problem->fields[read->field], *to = &problem->fields[line->field];
    const bool is_alike = from->element == to->element && (!drs_is_half(from) || from->scale == to->scale);
    return is_alike && drs_keeps_every_cell(from) ? read->field : DRS_NO_FIELD;
}

/* The first field whose line only copies `field`. */
static int copier_of(const drs_problem *problem, int field)
{
    for (int r = 0; r < problem->step.result_count; r++) {
        const drs_array *line = &problem->step.arrays[problem->step.results[r]];
        if (copied_by(problem, line) == field)
            return line->field;
    }
    return DRS_NO_FIELD;
}

int drs_kernel_copied_field(const drs_problem *problem, int field)
{
    for (int r = 0; r < problem->step.result_count; r++) {
        const drs_array *line = &problem->step.arrays[problem->step.results[r]];
        const int copied = line->field == field ? copied_by(problem, line) : DRS_NO_FIELD;
        if (copied != DRS_NO_FIELD && copier_of(problem, copied) == field)
            return copied;
    }
    return DRS_NO_FIELD;
}

int drs_kernel_overwritten_field(const drs_problem *problem, int field)
{
    const int copier = copier_of(problem, field);
    return copier == DRS_NO_FIELD ? field : drs_kernel_overwritten_field(problem, copier);
}

/* Rings drift apart if stages write them at different times, or if they are handed over. */
bool *drs_rings_in_step(const drs_problem *problem)
{
    enum {
        FEWEST = 6 /* to gain anything */
    };
    bool *marks = drs_allocate((size_t)problem->field_count, sizeof *marks);
    int count = 0;
    for (int f = 0; f < problem->field_count && !problem->longest_launch; f++)
        marks[f] = problem->fields[f].updated && problem->fields[f].kept[2].count == 0;
    for (int r = 0; r < problem->step.result_count; r++) {
        const drs_array *line = &problem->step.arrays[problem->step.results[r]];
        const int copied = copied_by(problem, line);
        if (copied != DRS_NO_FIELD)
            marks[copied] = marks[line->field] = false;
    }
    for (int f = 0; f < problem->field_count; f++)
        count += marks[f];
    return count >= FEWEST ? marks : memset(marks, 0, (size_t)problem->field_count * sizeof *marks);
}

static void add_tap(drs_array_code *code, drs_tap tap)
{
    code->taps = drs_grow(code->taps, (size_t)code->tap_count, sizeof tap);
    code->taps[code->tap_count++] = tap;
}

static void add_taps_of(drs_array_code *code, const drs_subgraph *formula)
{
    for (const drs_node *node = formula->nodes; node < formula->nodes + formula->count; node++)
        if (node->op == DRS_OP_TAP)
            add_tap(code, (drs_tap){node->slot, {node->offset[0], node->offset[1], node->offset[2]}});
}

static void add_sources(const drs_problem *problem, const drs_graph *graph, const drs_source *sources, int field,
                        drs_array_code *code, drs_arena *arena)
{
    for (int s = 0; s < problem->source_count; s++) {
        if (sources[s].field != field)
            continue;
        code->sources = drs_grow(code->sources, (size_t)code->source_count, sizeof *code->sources);
        drs_source_code *source = &code->sources[code->source_count++];
        *source = (drs_source_code){s, drs_subgraph_extract(graph, sources[s].value, arena)};
        add_taps_of(code, &source->formula);
    }
    drs_arena_adopt(arena, code->sources);
}

drs_array_code *drs_code_of(const drs_problem *problem, const drs_graph *graph, const drs_program *program,
                            const drs_source *sources, drs_role role, drs_arena *arena)
{
    drs_array_code *codes = drs_arena_allocate(arena, (size_t)program->array_count, sizeof *codes);
    for (int a = 0; a < program->array_count; a++) {
        const drs_array *array = &program->arrays[a];
        drs_array_code *code = &codes[a];
        code->fixed_input = DRS_NO_ARRAY;
        if (array->value == DRS_NO_NODE)
            continue;
        code->formula = drs_subgraph_extract(graph, array->value, arena);
        add_taps_of(code, &code->formula);
        if (role == DRS_ROLE_STEP && array->field != DRS_NO_FIELD) {
            add_sources(problem, graph, sources, array->field, code, arena);
            if (has_fixed_layers(&problem->fields[array->field])) {
                code->fixed_input = input_of(program, array->field);
                add_tap(code, (drs_tap){.array = code->fixed_input});
            }
        }
        drs_arena_adopt(arena, code->taps);
    }
    return codes;
}

drs_box drs_grid_cells_unwrapped(const drs_grid *grid)
{
    drs_box cells;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        cells.low[axis] = grid->periodic[axis] ? -DRS_FAR : 0;
        cells.high[axis] = grid->periodic[axis] ? DRS_FAR : grid->size[axis];
    }
    return cells;
}

drs_box drs_cells_not_fixed(const drs_grid *grid, const drs_field *field)
{
    drs_box cells = drs_grid_cells_unwrapped(grid);
    for (int axis = 0; axis < DRS_AXES; axis++) {
        if (grid->periodic[axis])
            continue;
        cells.low[axis] = drs_min(field->faces[axis][0].fixed_layers, grid->size[axis]);
        cells.high[axis] = drs_max(grid->size[axis] - field->faces[axis][1].fixed_layers, cells.low[axis]);
    }
    return cells;
}
