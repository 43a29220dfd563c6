#include "reference/reference.h"

#include "base/memory.h"
#include "model/lower/operations.h"
#include "model/storage.h"
#include "reference/faces.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct drs_reference {
    const drs_problem *problem;
    drs_operations operations;
    const drs_problem *stepped; /* of the operation that is under way, else NULL */
    drs_evaluator *evaluator;
    drs_box grid;
    drs_block *fields;
    double *workspace;
    drs_block *arrays; /* of the program that ran last, in the workspace */
};

static bool is_held(const drs_field *field)
{
    return field->stored || field->input;
}

static drs_box grid_with_margin(const drs_grid *grid, const int margin[DRS_AXES])
{
    drs_box box;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        box.low[axis] = -margin[axis];
        box.high[axis] = grid->size[axis] + margin[axis];
    }
    return box;
}

static double cells_with_margin(const drs_grid *grid, const int margin[DRS_AXES])
{
    double cells = 1;
    for (int axis = 0; axis < DRS_AXES; axis++)
        cells *= (double)(grid->size[axis] + 2 * (int64_t)margin[axis]);
    return cells;
}

static double program_cells(const drs_grid *grid, const drs_program *program)
{
    double cells = 0;
    for (int array = 0; array < program->array_count; array++)
        cells += cells_with_margin(grid, program->arrays[array].margin);
    return cells;
}

static double workspace_cells(const drs_problem *problem)
{
    const drs_program *programs[] = {&problem->step, &problem->initial, &problem->initial_coefficients,
                                     &problem->state.program, &problem->monitors.view.program};
    double cells = 1;
    for (size_t i = 0; i < sizeof programs / sizeof programs[0]; i++)
        cells = fmax(cells, program_cells(&problem->grid, programs[i]));
    for (int s = 0; s < problem->stage_count; s++)
        cells = fmax(cells, fmax(program_cells(&problem->grid, &problem->stages[s].program),
                                 program_cells(&problem->grid, &problem->stages[s].until.view.program)));
    for (int output = 0; output < problem->output_count; output++)
        cells = fmax(cells, program_cells(&problem->grid, &problem->outputs[output].view.program));
    return cells;
}

double drs_reference_bytes(const drs_problem *problem)
{
    double cells = workspace_cells(problem);
    for (int field = 0; field < problem->field_count; field++)
        if (is_held(&problem->fields[field]))
            cells += cells_with_margin(&problem->grid, (int[DRS_AXES]){0});
    return cells * sizeof(double);
}

drs_status drs_reference_create(const drs_problem *problem, drs_reference **out, drs_error *err)
{
    const double bytes = drs_reference_bytes(problem);
    double *memory = bytes < 0x1p52 ? calloc((size_t)bytes, 1) : NULL;
    *out = NULL;
    if (!memory)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the reference interpreter cannot allocate its %.3g GB", bytes / 1e9);

    drs_reference *reference = drs_allocate(1, sizeof *reference);
    reference->problem = problem;
    reference->operations = drs_operations_of(problem);
    reference->fields = drs_allocate((size_t)problem->field_count, sizeof *reference->fields);
    reference->evaluator = drs_evaluator_create(problem);
    reference->grid = grid_with_margin(&problem->grid, (int[DRS_AXES]){0});
    reference->workspace = memory;
    memory += (int64_t)workspace_cells(problem);
    for (int field = 0; field < problem->field_count; field++)
        if (is_held(&problem->fields[field])) {
            reference->fields[field] = (drs_block){memory, reference->grid};
            memory += drs_box_cells(&reference->grid);
        }
    *out = reference;
    return DRS_OK;
}

void drs_reference_destroy(drs_reference *reference)
{
    if (!reference)
        return;
    drs_evaluator_destroy(reference->evaluator);
    drs_operations_release(&reference->operations);
    free(reference->fields);
    free(reference->workspace);
    free(reference->arrays);
    free(reference);
}

void drs_reference_set(drs_reference *reference, int field, const drs_box *cells, const void *values)
{
    const bool is_single = reference->problem->grid.real == DRS_FLOAT32;
    const drs_field *own = &reference->problem->fields[field];
    int64_t index = 0;
    for (int64_t z = cells->low[2]; z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++)
            for (int64_t x = cells->low[0]; x < cells->high[0]; x++)
                *drs_block_at(&reference->fields[field], x, y, z) =
                    drs_rounded(is_single, drs_field_value(own, values, index++));
}

double drs_reference_get(const drs_reference *reference, int field, const int64_t cell[DRS_AXES])
{
    return *drs_block_at(&reference->fields[field], cell[0], cell[1], cell[2]);
}

static void copy_box(const drs_block *to, const drs_block *from, const drs_box *cells)
{
    const size_t row_bytes = (size_t)drs_box_extent(cells, 0) * sizeof(double);
    if (row_bytes == 0)
        return;
    for (int64_t z = cells->low[2]; z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++)
            memcpy(drs_block_at(to, cells->low[0], y, z), drs_block_at(from, cells->low[0], y, z), row_bytes);
}

static void evaluate_box(drs_reference *reference, int node, int64_t step, const drs_block *to, const drs_box *cells)
{
    drs_evaluator_select(reference->evaluator, node, reference->arrays, step);
    for (int64_t z = cells->low[2]; z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++)
            drs_evaluator_row(reference->evaluator, (int64_t[]){cells->low[0], y, z}, drs_box_extent(cells, 0),
                              drs_block_at(to, cells->low[0], y, z));
}

static void restore_fixed_layers(const drs_reference *reference, int field, const drs_block *next)
{
    const drs_field *rules = &reference->problem->fields[field];
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t size = reference->grid.high[axis];
        drs_box low = reference->grid, high = reference->grid;
        low.high[axis] = drs_min(rules->faces[axis][0].fixed_layers, size);
        high.low[axis] = drs_max(size - rules->faces[axis][1].fixed_layers, 0);
        copy_box(next, &reference->fields[field], &low);
        copy_box(next, &reference->fields[field], &high);
    }
}

static void add_sources(const drs_reference *reference, int field, int64_t step, const drs_block *next)
{
    const drs_problem *problem = reference->stepped;
    const bool is_single = problem->grid.real == DRS_FLOAT32;
    int selected = DRS_NO_NODE;
    for (int64_t n = 0; n < problem->source_point_count; n++) {
        const drs_source_point *point = &problem->source_points[n];
        const drs_source *source = &problem->sources[point->source];
        if (source->field != field)
            continue;
        if (source->value != selected)
            drs_evaluator_select(reference->evaluator, source->value, reference->arrays, step);
        selected = source->value;
        const drs_source_traces *traces = &problem->source_traces[point->source];
        const int64_t trace_bytes = traces->length * (int64_t)drs_element_bytes(problem->grid.real);
        if (trace_bytes > 0)
            drs_evaluator_set_trace(reference->evaluator, (const char *)traces->samples + point->number * trace_bytes);
        for (int d = 0; d < drs_point_deposit_count(point); d++) {
            const int width = point->counts[0], i = d % width, j = d / width % point->counts[1],
                      k = d / width / point->counts[1];
            const int64_t at[] = {point->shares[0][i].cell, point->shares[1][j].cell, point->shares[2][k].cell};
            double value, *cell = drs_block_at(next, at[0], at[1], at[2]);
            drs_evaluator_row(reference->evaluator, at, 1, &value);
            *cell = drs_rounded(is_single,
                                *cell + drs_rounded(is_single, drs_deposit_weight(problem, point, i, j, k) * value));
        }
    }
}

static void round_to_half(const drs_reference *reference, const drs_field *field, const drs_block *block)
{
    const int64_t *size = reference->grid.high;
    for (int64_t z = 0; z < size[2]; z++)
        for (int64_t y = 0; y < size[1]; y++)
            for (double *cell = drs_block_at(block, 0, y, z), *end = cell + size[0]; cell < end; cell++)
                *cell = drs_field_rounded(field, *cell);
}

static void compute_array(drs_reference *reference, const drs_program *program, int number, int64_t step)
{
    const drs_problem *problem = reference->stepped ? reference->stepped : reference->problem;
    const drs_array *array = &program->arrays[number];
    const drs_block *block = &reference->arrays[number];
    if (array->field == DRS_NO_FIELD) {
        evaluate_box(reference, array->value, step, block, &block->box);
        return;
    }
    if (array->value == DRS_NO_NODE)
        copy_box(block, &reference->fields[array->field], &reference->grid);
    else
        evaluate_box(reference, array->value, step, block, &reference->grid);

    const bool is_next_value = reference->stepped && array->value != DRS_NO_NODE;
    if (is_next_value) {
        restore_fixed_layers(reference, array->field, block);
        add_sources(reference, array->field, step, block);
    }
    if (array->value != DRS_NO_NODE && drs_is_half(&problem->fields[array->field]))
        round_to_half(reference, &problem->fields[array->field], block);
    drs_faces_fill(reference->evaluator, &problem->grid, &problem->fields[array->field], step + is_next_value, block);
}

static void run_program(drs_reference *reference, const drs_program *program, int64_t step)
{
    drs_evaluator_forget_step(reference->evaluator);
    free(reference->arrays);
    reference->arrays = drs_allocate((size_t)program->array_count, sizeof(drs_block));
    double *unused = reference->workspace;
    for (int number = 0; number < program->array_count; number++) {
        const drs_box box = grid_with_margin(&reference->problem->grid, program->arrays[number].margin);
        reference->arrays[number] = (drs_block){unused, box};
        unused += drs_box_cells(&box);
        compute_array(reference, program, number, step);
    }
}

static void store_results(drs_reference *reference, const drs_program *program)
{
    for (int result = 0; result < program->result_count; result++) {
        const int array = program->results[result];
        copy_box(&reference->fields[program->arrays[array].field], &reference->arrays[array], &reference->grid);
    }
}

void drs_reference_initialise(drs_reference *reference, const drs_program *program)
{
    run_program(reference, program, 0);
    store_results(reference, program);
}

static bool condition_holds(drs_reference *reference, const drs_stage *stage, int64_t step, int64_t iterations)
{
    const drs_view *view = &stage->until.view;
    drs_tally *tallies = drs_allocate((size_t)view->program.result_count, sizeof *tallies);
    drs_reference_observe(reference, view, step * stage->stride + iterations);
    drs_reference_tally(reference, view, tallies);
    const bool holds = drs_condition_holds(reference->problem, stage, step, iterations, tallies);
    free(tallies);
    return holds;
}

drs_stage_outcome drs_reference_run_stage(drs_reference *reference, int number, int64_t step, int64_t first,
                                          int64_t end)
{
    const drs_operation *operation = &reference->operations.items[number];
    const drs_stage *stage = operation->stage;
    drs_stage_outcome outcome = {.program = &operation->problem->step, .iterations = first};
    reference->stepped = operation->problem;
    while (outcome.iterations < drs_min(end, stage->iterations) && !outcome.holds) {
        const int64_t count = step * stage->stride + outcome.iterations++;
        drs_evaluator_shift_draws(reference->evaluator, drs_problem_draw_step(operation->problem, count) - count);
        run_program(reference, outcome.program, count);
        drs_evaluator_shift_draws(reference->evaluator, 0);
        store_results(reference, outcome.program);
        if (!stage->until.text ||
            (outcome.iterations % stage->until.every != 0 && outcome.iterations < stage->iterations))
            continue;
        if (drs_reference_find_not_finite(reference, outcome.program, (int64_t[DRS_AXES]){0}) != DRS_NO_FIELD)
            break;
        outcome.holds = condition_holds(reference, stage, step, outcome.iterations);
    }
    reference->stepped = NULL;
    return outcome;
}

void drs_reference_step(drs_reference *reference, int64_t step)
{
    for (int number = 0; number < reference->operations.count; number++)
        if (drs_stage_runs_in(reference->operations.items[number].stage, step))
            (void)drs_reference_run_stage(reference, number, step, 0, INT64_MAX);
}

int drs_reference_find_not_finite(const drs_reference *reference, const drs_program *program, int64_t cell[DRS_AXES])
{
    const int64_t *size = reference->grid.high;
    const int64_t cells = drs_box_cells(&reference->grid);
    for (int result = 0; result < program->result_count; result++) {
        const int field = program->arrays[program->results[result]].field;
        for (int64_t index = 0; index < cells; index++)
            if (!isfinite(reference->fields[field].cells[index])) {
                cell[0] = index % size[0];
                cell[1] = index / size[0] % size[1];
                cell[2] = index / size[0] / size[1];
                return field;
            }
    }
    return DRS_NO_FIELD;
}

void drs_reference_observe(drs_reference *reference, const drs_view *view, int64_t step)
{
    run_program(reference, &view->program, step);
}

void drs_reference_read(const drs_reference *reference, const drs_view *view, const drs_box *points, void *values)
{
    const int64_t *first = view->region.first, *stride = view->region.stride;
    int64_t index = 0;
    for (int result = 0; result < view->program.result_count; result++)
        for (int64_t k = points->low[2]; k < points->high[2]; k++)
            for (int64_t j = points->low[1]; j < points->high[1]; j++)
                for (int64_t i = points->low[0]; i < points->high[0]; i++) {
                    const double value =
                        *drs_block_at(&reference->arrays[view->program.results[result]], first[0] + i * stride[0],
                                      first[1] + j * stride[1], first[2] + k * stride[2]);
                    drs_real_set(reference->problem->grid.real, values, index++, value);
                }
}

void drs_reference_tally(const drs_reference *reference, const drs_view *view, drs_tally *tallies)
{
    const int64_t *size = reference->grid.high;
    for (int result = 0; result < view->program.result_count; result++) {
        const drs_block *array = &reference->arrays[view->program.results[result]];
        for (int64_t z = 0; z < size[2]; z++)
            for (int64_t y = 0; y < size[1]; y++)
                for (int64_t x = 0; x < size[0]; x++)
                    drs_tally_add(&tallies[result], *drs_block_at(array, x, y, z));
    }
}
