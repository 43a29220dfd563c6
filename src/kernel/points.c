#include "kernel/points.h"

#include "base/memory.h"
#include "base/sort.h"
#include "kernel/deposit_list.h"

#include <stdlib.h>

/* The numbers of those in the box, in the order of a list. Release with free(). */
static int64_t *order_probes(const drs_problem *problem, const drs_box *box, int64_t *count)
{
    const int64_t *size = problem->grid.size;
    drs_keyed *items = drs_allocate(2 * (size_t)problem->probe_count, sizeof *items);
    *count = 0;
    for (int64_t p = 0; p < problem->probe_count; p++) {
        const int64_t *cell = problem->probes[p].cell,
                      layer = cell[2] * problem->field_count + problem->probes[p].field;
        if (drs_box_contains(box, cell))
            items[(*count)++] = (drs_keyed){(uint64_t)((layer * size[1] + cell[1]) * size[0] + cell[0]), p};
    }
    const drs_keyed *sorted = drs_sort_keyed(items, items + *count, (size_t)*count);
    int64_t *numbers = drs_allocate((size_t)*count, sizeof *numbers);
    for (int64_t n = 0; n < *count; n++)
        numbers[n] = sorted[n].value;
    free(items);
    return numbers;
}

int64_t *drs_points_probe_order(const drs_problem *problem)
{
    const int64_t *size = problem->grid.size;
    return order_probes(problem, &(drs_box){.high = {size[0], size[1], size[2]}}, &(int64_t){0});
}

static drs_status place_probes(const drs_problem *problem, const drs_kernel_column *column, drs_device *device,
                               drs_points *out, drs_error *err)
{
    drs_probe_place *places = drs_allocate((size_t)out->probe_count, sizeof *places);
    bool *is_probed = drs_allocate((size_t)problem->field_count, sizeof *is_probed);
    out->probed_fields = drs_allocate((size_t)problem->field_count, sizeof *out->probed_fields);
    drs_box stored = {0};
    int64_t pitch = 0;
    for (int64_t n = 0, last = DRS_NO_FIELD; n < out->probe_count; n++) {
        const drs_probe *probe = &problem->probes[out->probe_numbers[n]];
        const drs_field *field = &problem->fields[probe->field];
        if (probe->field != last) {
            stored = drs_kept_box(&problem->grid, field, &column->stored);
            pitch = drs_field_layout(&problem->grid, field, &column->layout).pitch;
            last = probe->field;
        }
        const int64_t *at = probe->cell;
        const drs_box kept =
            drs_kept_box(&problem->grid, field, &(drs_box){{at[0], at[1], at[2]}, {at[0] + 1, at[1] + 1, at[2] + 1}});
        const int64_t offset = (kept.low[1] - stored.low[1]) * pitch + kept.low[0] - stored.low[0];
        places[n] =
            (drs_probe_place){field->stored && drs_box_cells(&kept) ? offset : -1, (int)kept.low[2], probe->field};
        if (!is_probed[probe->field])
            out->probed_fields[out->probed_count++] = probe->field;
        is_probed[probe->field] = true;
    }
    const drs_status status =
        drs_upload(device, places, (size_t)out->probe_count * sizeof *places, (const void **)&out->probe_places, err);
    free(is_probed);
    free(places);
    return status;
}

static drs_status list_probes(const drs_problem *problem, drs_device *device, drs_points *out, drs_error *err)
{
    drs_point_list *list = &out->probes;
    list->count = (int)out->probe_count;
    list->first_plane = (int)problem->probes[out->probe_numbers[0]].cell[2];
    list->planes = (int)problem->probes[out->probe_numbers[list->count - 1]].cell[2] + 1 - list->first_plane;
    drs_point *points = drs_allocate((size_t)list->count, sizeof *points);
    for (int n = 0; n < list->count; n++) {
        const drs_probe *probe = &problem->probes[out->probe_numbers[n]];
        const int64_t *at = probe->cell;
        points[n] = (drs_point){.x = (int)at[0], .y = (int)at[1], .z = (int)at[2], .field = probe->field};
    }
    drs_list_writer writer = drs_list_begin(device, list, err);
    drs_list_append(&writer, points, list->count);
    free(points);
    return drs_list_end(&writer, &out->probe_starts);
}

drs_status drs_points_create(const drs_problem *problem, const drs_kernel_column *column, drs_device *device,
                             drs_points *out, drs_error *err)
{
    *out = (drs_points){0};
    out->probe_numbers = order_probes(problem, &column->owned, &out->probe_count);
    /* With stages, each has a problem of its own for its steps. */
    const bool adds_sources = problem->stage_count == 0 && drs_box_cells(&column->owned) > 0;
    drs_status status =
        adds_sources ? drs_deposit_list_create(problem, &column->stored, device, &out->deposits, err) : DRS_OK;
    if (status == DRS_OK && out->probe_count > 0)
        status = place_probes(problem, column, device, out, err);
    return status == DRS_OK && out->probe_count > 0 ? list_probes(problem, device, out, err) : status;
}

void drs_points_release(drs_points *points, drs_device *device)
{
    drs_list_release(&points->deposits, device);
    drs_list_release(&points->probes, device);
    drs_device_free(device, (void *)points->deposits.traces);
    drs_device_free(device, (void *)points->probe_places);
    free(points->probed_fields);
    free(points->probe_starts);
    free(points->probe_numbers);
    *points = (drs_points){0};
}

int drs_points_probes_before(const drs_points *points, int64_t z)
{
    const drs_point_list *list = &points->probes;
    return list->planes ? points->probe_starts[drs_max(0, drs_min(z - list->first_plane, list->planes))] : 0;
}
