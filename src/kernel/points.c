#include "kernel/points.h"

#include "base/memory.h"
#include "kernel/deposit_list.h"

#include <stdlib.h>

/* The numbers of those in the box. Release with free(). */
static int64_t *select_probes(const drs_problem *problem, const drs_box *box, int64_t *count)
{
    const size_t room = drs_box_cells(box) > 0 ? (size_t)problem->probe_count : 0;
    int64_t *numbers = drs_allocate(room, sizeof *numbers);
    drs_prefer_huge_pages(numbers, room * sizeof *numbers);
    *count = 0;
    for (int64_t p = 0; p < problem->probe_count; p++)
        if (drs_box_contains(box, problem->probes[p].cell))
            numbers[(*count)++] = p;
    return numbers;
}

static drs_status place_probes(const drs_problem *problem, const drs_kernel_column *column, drs_device *device,
                               drs_points *out, drs_error *err)
{
    drs_probe_place *places = drs_allocate((size_t)out->probe_count, sizeof *places);
    drs_prefer_huge_pages(places, (size_t)out->probe_count * sizeof *places);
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

typedef struct {
    const drs_probe *probes;
    const int64_t *numbers, *firsts;
} probe_pieces;

static void fill_piece(const void *context, size_t piece, drs_point *out)
{
    const probe_pieces *self = context;
    for (int64_t n = self->firsts[piece]; n < self->firsts[piece + 1]; n++) {
        const drs_probe *probe = &self->probes[self->numbers[n]];
        const int64_t *at = probe->cell;
        *out++ = (drs_point){.x = (int)at[0], .y = (int)at[1], .z = (int)at[2], .field = probe->field};
    }
}

static drs_status list_probes(const drs_problem *problem, drs_device *device, drs_points *out, drs_error *err)
{
    drs_point_list *list = &out->probes;
    list->count = (int)out->probe_count;
    list->first_plane = (int)problem->probes[out->probe_numbers[0]].cell[2];
    list->planes = (int)problem->probes[out->probe_numbers[list->count - 1]].cell[2] + 1 - list->first_plane;
    const size_t count = (size_t)drs_divide_up(list->count, DRS_PIECE_POINTS);
    int64_t *firsts = drs_allocate(count + 1, sizeof *firsts);
    for (size_t piece = 0; piece <= count; piece++)
        firsts[piece] = drs_min((int64_t)piece * DRS_PIECE_POINTS, list->count);
    const drs_list_pieces pieces = {firsts, count, fill_piece,
                                    &(probe_pieces){problem->probes, out->probe_numbers, firsts}};
    const drs_status status = drs_list_write(device, &pieces, list, &out->probe_starts, err);
    free(firsts);
    return status;
}

drs_status drs_points_create(const drs_problem *problem, const drs_kernel_column *column, drs_device *device,
                             drs_points *out, drs_error *err)
{
    *out = (drs_points){0};
    out->probe_numbers = select_probes(problem, &column->owned, &out->probe_count);
    const bool adds_sources = !column->takes_no_steps && drs_box_cells(&column->owned) > 0;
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
