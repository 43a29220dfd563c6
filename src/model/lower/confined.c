#include "model/lower/confined.h"

#include "model/lower/region_cells.h"

static int count_boxes(const drs_ranges region[DRS_AXES])
{
    return (int)(drs_max(region[0].count, 1) * drs_max(region[1].count, 1) * drs_max(region[2].count, 1));
}

const drs_field *drs_confined_field(const drs_problem *problem, const drs_view *view, int result)
{
    const drs_array *array = &view->program.arrays[view->program.results[result]];
    const drs_field *field = array->value == DRS_NO_NODE ? &problem->fields[array->field] : NULL;
    return field && !drs_region_is_whole(field->region) && count_boxes(field->region) <= DRS_MOST_CONFINED_BOXES ? field
                                                                                                                 : NULL;
}

int drs_confined_boxes(const drs_grid *grid, const drs_field *field, const drs_lattice *lattice,
                       drs_box boxes[DRS_MOST_CONFINED_BOXES])
{
    int count = 0;
    for (int number = 0; number < count_boxes(field->region); number++) {
        drs_box cells = {.high = {grid->size[0], grid->size[1], grid->size[2]}};
        for (int axis = 0, rest = number; axis < DRS_AXES; axis++) {
            const drs_ranges *ranges = &field->region[axis];
            if (ranges->count == 0)
                continue;
            cells.low[axis] = ranges->items[rest % ranges->count].low;
            cells.high[axis] = ranges->items[rest % ranges->count].high;
            rest /= ranges->count;
        }
        boxes[count] = drs_lattice_within(lattice, &cells);
        count += drs_box_cells(&boxes[count]) > 0;
    }
    return count;
}

int64_t drs_confined_values(const drs_problem *problem, const drs_view *view)
{
    const int64_t *size = view->region.count;
    int64_t values = 0;
    for (int result = 0; result < view->program.result_count; result++) {
        const drs_field *field = drs_confined_field(problem, view, result);
        drs_box boxes[DRS_MOST_CONFINED_BOXES];
        for (int n = field ? drs_confined_boxes(&problem->grid, field, &view->region, boxes) : 0; n > 0; n--)
            values += drs_box_cells(&boxes[n - 1]);
        values += field ? 0 : size[0] * size[1] * size[2];
    }
    return values;
}

int64_t drs_output_values(const drs_problem *problem, const drs_output *output)
{
    return drs_output_is_confined(output) ? drs_confined_values(problem, &output->view)
                                          : drs_view_values(drs_output_file_view(output));
}
