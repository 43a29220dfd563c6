#include "run/start/origin.h"

#include "base/memory.h"
#include "model/axes.h"
#include "model/lower/region_cells.h"
#include "model/storage.h"

#include <stdlib.h>

/* Collective. */
static drs_element narrowest_element(const drs_comm *comm, drs_input *input, const drs_field *field)
{
    const drs_element element = drs_input_element(input);
    if (!field->stored || drs_element_bytes(element) == 1)
        return element;
    const drs_byte_fit fit = drs_input_fit_bytes(input, drs_comm_rank(comm), drs_comm_size(comm));
    int64_t fits[] = {fit.is_unsigned, fit.is_signed};
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, fits, 2);
    return fits[0] ? DRS_UINT8 : fits[1] ? DRS_INT8 : element;
}

static drs_status open_inputs(const drs_comm *comm, drs_problem *problem, drs_origin *origin, drs_error *err)
{
    drs_status status = DRS_OK;
    origin->inputs = drs_allocate(problem->field_count, sizeof(drs_input *));
    origin->problem = problem;
    origin->landmarks = drs_landmarks_create(problem);
    for (int number = 0; status == DRS_OK && number < problem->field_count; number++) {
        drs_field *field = &problem->fields[number];
        if (!field->input)
            continue;
        status = drs_input_open(field->input, &problem->grid, &origin->inputs[number], err);
    }
    return drs_comm_agree(comm, status, err);
}

drs_status drs_origin_open(const drs_comm *comm, drs_problem *problem, drs_origin *origin, drs_error *err)
{
    const drs_status status = open_inputs(comm, problem, origin, err);
    for (int number = 0; status == DRS_OK && number < problem->field_count; number++) {
        drs_field *field = &problem->fields[number];
        if (field->input && !field->input->given && !field->updated && !drs_is_half(field))
            field->element = narrowest_element(comm, origin->inputs[number], field);
    }
    return status;
}

void drs_origin_close(drs_origin *origin)
{
    for (int field = 0; origin->problem && field < origin->problem->field_count; field++)
        drs_input_close(origin->inputs[field]);
    free(origin->inputs);
    drs_restart_close(origin->restart);
    drs_landmarks_destroy(origin->landmarks);
    *origin = (drs_origin){0};
}

static drs_status read_as(drs_element element, drs_input *input, const drs_field *field, const drs_box *cells,
                          void *values, drs_error *err)
{
    const drs_destination to = drs_destination_packed(values, element, cells);
    const drs_status status = drs_input_read(input, cells, &to, err);
    drs_region_clear_outside(field->region, cells, values, drs_element_bytes(element));
    return status;
}

static drs_status refuse_overflow(const drs_grid *grid, const drs_field *field, const drs_box *cells, const void *reals,
                                  int64_t number, drs_error *err)
{
    const int64_t row = number / drs_box_extent(cells, 0), rows = drs_box_extent(cells, 1);
    const int64_t cell[DRS_AXES] = {cells->low[0] + number % drs_box_extent(cells, 0), cells->low[1] + row % rows,
                                    cells->low[2] + row / rows};
    return DRS_FAIL(err, DRS_BAD_INPUT, "the value %.9g for cell %s is too large for field %s%s",
                    drs_element_at(grid->real, reals, number), drs_grid_cell_phrase(grid, cell).text, field->name,
                    drs_field_range_note(field).text);
}

/* A half is read as reals first, some planes at a time. */
static drs_status read_packed(const drs_grid *grid, drs_input *input, const drs_field *field, const drs_box *cells,
                              void *values, drs_error *err)
{
    if (!drs_is_half(field))
        return read_as(field->element, input, field, cells, values, err);
    const int64_t plane = drs_box_extent(cells, 0) * drs_box_extent(cells, 1),
                  planes = drs_min(drs_divide_up(DRS_INPUT_WALK_CELLS, plane), drs_box_extent(cells, 2));
    void *reals = drs_allocate((size_t)(plane * planes), drs_element_bytes(grid->real));
    drs_status status = DRS_OK;
    for (drs_box part = *cells; part.low[2] < cells->high[2] && status == DRS_OK; part.low[2] += planes) {
        part.high[2] = drs_min(part.low[2] + planes, cells->high[2]);
        const int64_t count = drs_box_cells(&part);
        status = read_as(grid->real, input, field, &part, reals, err);
        const int64_t overflow = drs_field_find_overflow(grid, field, reals, count);
        if (status == DRS_OK && overflow < count)
            status = refuse_overflow(grid, field, &part, reals, overflow, err);
        for (int64_t i = 0; i < count; i++)
            drs_field_set(field, values, (part.low[2] - cells->low[2]) * plane + i,
                          drs_element_at(grid->real, reals, i));
    }
    free(reals);
    return status;
}

static drs_status read_input(void *context, int field, const drs_box *cells, void *values, drs_error *err)
{
    drs_origin *origin = context;
    const drs_status status =
        read_packed(&origin->problem->grid, origin->inputs[field], &origin->problem->fields[field], cells, values, err);
    if (status == DRS_OK && !origin->problem->fields[field].updated)
        drs_landmarks_note(origin->landmarks, field, cells, values);
    return status;
}

static drs_status read_saved(const drs_origin *origin, int field, const drs_box *cells, void *values, drs_error *err)
{
    return read_packed(&origin->problem->grid, drs_restart_field(origin->restart, field),
                       &origin->problem->fields[field], cells, values, err);
}

/* A field that holds an earlier step of another moves to the new dt, so that the rate of change stays. */
static drs_status read_state(void *context, int field, const drs_box *cells, void *values, drs_error *err)
{
    const drs_origin *origin = context;
    const drs_problem *problem = origin->problem;
    const drs_saved_time saved = drs_restart_time(origin->restart);
    const double ratio = drs_problem_dt_ratio(problem, &saved);
    const int latest = ratio == 1 ? field : drs_problem_latest_field(problem, field);
    drs_status status = read_saved(origin, field, cells, values, err);
    if (status != DRS_OK || latest == field)
        return status;
    const drs_field *own = &problem->fields[field], *other = &problem->fields[latest];
    void *present = drs_allocate((size_t)drs_box_cells(cells), drs_element_bytes(other->element));
    status = read_saved(origin, latest, cells, present, err);
    for (int64_t i = 0; i < drs_box_cells(cells); i++) {
        const double now = drs_field_value(other, present, i);
        drs_field_set(own, values, i, now + ratio * (drs_field_value(own, values, i) - now));
    }
    free(present);
    return status;
}

drs_field_reader drs_origin_loader(drs_origin *origin)
{
    return (drs_field_reader){origin, read_input, origin->restart ? read_state : NULL};
}

static drs_status scan_input(const drs_comm *comm, drs_origin *origin, int field, void *values, drs_error *err)
{
    drs_status status = DRS_OK;
    const drs_box cells = drs_input_distinct_cells(&origin->problem->grid, &origin->problem->fields[field]);
    for (drs_input_walk walk =
             drs_input_walk_begin(origin->inputs[field], &cells, drs_comm_rank(comm), drs_comm_size(comm));
         status == DRS_OK && drs_input_walk_next(&walk);)
        status = read_input(origin, field, &walk.cells, values, err);
    return status;
}

drs_status drs_origin_scan(const drs_comm *comm, drs_origin *origin, drs_error *err)
{
    void *values = drs_allocate(DRS_INPUT_WALK_CELLS, sizeof(double));
    drs_status status = DRS_OK;
    for (int field = 0; status == DRS_OK && field < origin->problem->field_count; field++)
        if (origin->inputs[field])
            status = scan_input(comm, origin, field, values, err);
    free(values);
    return drs_comm_agree(comm, status, err);
}

/* No load reads an input that has become a profile, but the stability check needs its landmarks. */
drs_status drs_origin_reopen(const drs_comm *comm, drs_problem *problem, const drs_problem *stored, drs_origin *origin,
                             drs_error *err)
{
    drs_status status = open_inputs(comm, problem, origin, err);
    void *values = drs_allocate(DRS_INPUT_WALK_CELLS, sizeof(double));
    for (int field = 0; status == DRS_OK && field < problem->field_count; field++)
        if (origin->inputs[field] && !stored->fields[field].stored)
            status = scan_input(comm, origin, field, values, err);
    free(values);
    return drs_comm_agree(comm, status, err);
}
