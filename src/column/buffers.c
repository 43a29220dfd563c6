#include "column/buffers.h"

#include "column/cells.h"
#include "column/slots.h"

#include <stdlib.h>
#include <string.h>

static size_t area_count(const drs_column *column)
{
    return (size_t)DRS_FIELD_USES * (size_t)column->problem->field_count + DRS_USES - DRS_FIELD_USES;
}

static drs_area *area_of(const drs_column *column, drs_use use, int field)
{
    const int count = column->problem->field_count;
    return &column->areas[use < DRS_FIELD_USES ? (int)use * count + field : DRS_FIELD_USES * (count - 1) + (int)use];
}

/* A column that keeps none of a field's cells still stores one. */
static drs_trim trim_of(const drs_column *column, int number)
{
    const drs_plan *plan = column->plan;
    if (!plan->trims_planes)
        return (drs_trim){.plane_bytes = drs_column_plane_bytes(column, number)};
    const drs_grid *grid = &column->problem->grid;
    const drs_field *field = &column->problem->fields[number];
    const drs_box *cells = field->updated ? &column->site.owned : &column->site.held;
    const drs_box kept = drs_kept_box(grid, field, cells);
    const bool is_empty = drs_box_extent(&kept, 0) == 0 || drs_box_extent(&kept, 1) == 0;
    const int64_t cell_bytes = (int64_t)drs_element_bytes(field->element);
    const int64_t rows = is_empty ? 1 : drs_box_extent(&kept, 1), row_cells = is_empty ? 1 : drs_box_extent(&kept, 0);
    return (drs_trim){.rows = rows,
                      .row_bytes = row_cells * cell_bytes,
                      .first_byte = is_empty ? 0 : drs_column_cell_number(column, number, cells->low) * cell_bytes,
                      .pitch_bytes = drs_field_layout(grid, field, &plan->layout).pitch * cell_bytes,
                      .plane_bytes = drs_round_up(rows * row_cells, plan->layout.page_cells) * cell_bytes};
}

static drs_area cut_area(const drs_column *column, drs_use use, int field, int64_t scratch_offset)
{
    const drs_buffer_row row = drs_buffer_table_find(column->rank->table, use, field);
    if (row.tier != DRS_TIER_DISK || row.bytes == 0) {
        char *memory = row.tier == DRS_TIER_DEVICE ? column->device_memory : column->host_memory.data;
        return (drs_area){.tier = row.tier, .data = memory + row.offset, .bytes = row.bytes};
    }
    if (use >= DRS_FIELD_USES)
        return (drs_area){.tier = DRS_TIER_DISK, .bytes = row.bytes, .disk_offset = scratch_offset + row.offset};
    const int64_t plane_bytes = drs_column_plane_bytes(column, field);
    const drs_trim trim = trim_of(column, field);
    assert(trim.plane_bytes * row.planes <= row.bytes);
    return (drs_area){.tier = DRS_TIER_DISK,
                      .bytes = plane_bytes * row.planes,
                      .disk_offset = scratch_offset + row.offset,
                      .plane_bytes = plane_bytes,
                      .trim = trim,
                      .checksums = area_of(column, DRS_USE_CHECKSUMS, field)};
}

void drs_column_cut_buffers(drs_column *column, int64_t scratch_offset)
{
    const int count = column->problem->field_count;
    column->areas = drs_allocate(area_count(column), sizeof *column->areas);
    column->rings = drs_allocate(4 * (size_t)count, sizeof *column->rings);
    for (drs_use use = 0; use < DRS_USES; use++)
        for (int f = 0; f < (use < DRS_FIELD_USES ? count : 1); f++)
            *area_of(column, use, f) = cut_area(column, use, f, scratch_offset);
    drs_column_reset_rings(column);
}

void drs_column_release_buffers(drs_column *column)
{
    for (size_t i = 0; column->areas && i < area_count(column); i++)
        drs_tracker_release(&column->areas[i].tracker);
    free(column->areas);
    free(column->rings);
    drs_slots_release(column);
}

int64_t drs_column_ring_planes(const drs_column *column, int field)
{
    const drs_grid *grid = &column->problem->grid;
    const drs_field *own = &column->problem->fields[field];
    return drs_kept_most(grid, own, 2, column->ring_planes) + drs_kept_most(grid, own, 2, column->gap_planes);
}

void drs_column_reset_rings(drs_column *column)
{
    drs_plane_ring *ring = column->rings;
    for (drs_use use = DRS_USE_RING; use <= DRS_USE_IDLE_RING; use++)
        for (int f = 0; f < column->problem->field_count; f++)
            *ring++ = drs_column_buffer(column, use, f, column->site.held.low[2]);
    column->ring_planes = column->plan->sizes.ring_planes;
    column->gap_planes = column->plan->sizes.gap_planes;
    for (int f = 0; f < column->problem->field_count; f++)
        if (column->plan->parks_carries && column->problem->fields[f].updated)
            column->rings[f].planes = drs_column_ring_planes(column, f);
    column->descends = drs_site_descends(column->plan, &column->site);
    column->windowed_planes = 0;
    drs_slots_reset(column);
}

drs_area *drs_column_pool(const drs_column *column, drs_use use)
{
    return area_of(column, use, 0);
}

int64_t drs_column_plane_bytes(const drs_column *column, int field)
{
    return drs_plan_plane_bytes(&column->problem->grid, column->plan, &column->problem->fields[field]);
}

drs_planes drs_column_kept(const drs_column *column, int field, drs_planes planes)
{
    const drs_problem *problem = column->problem;
    return (drs_planes){drs_kept_index(&problem->grid, &problem->fields[field], 2, planes.low),
                        drs_kept_index(&problem->grid, &problem->fields[field], 2, planes.high)};
}

drs_plane_ring drs_column_buffer(const drs_column *column, drs_use use, int field, int64_t first_plane)
{
    drs_area *area = area_of(column, use, field);
    if (area->bytes == 0)
        return (drs_plane_ring){0};
    const int64_t plane_bytes = drs_column_plane_bytes(column, field);
    return (drs_plane_ring){.area = area,
                            .plane_bytes = plane_bytes,
                            .planes = area->bytes / plane_bytes,
                            .shift = -drs_column_kept(column, field, (drs_planes){first_plane, first_plane}).low};
}

static drs_plane_ring ring_at(const drs_column *column, drs_place place, int field)
{
    drs_plane_ring ring = column->rings[place.ring];
    if (place.slides > 0) {
        const int64_t gap =
            drs_kept_most(&column->problem->grid, &column->problem->fields[field], 2, column->gap_planes);
        ring.shift = drs_wrap(ring.shift + place.slides * (column->descends ? gap : -gap), ring.planes);
    }
    return ring;
}

drs_plane_ring drs_column_ring(const drs_column *column, const drs_place *places, int field)
{
    return places ? ring_at(column, places[field], field) : column->rings[field];
}

void drs_column_set_ring(drs_column *column, drs_place place, int field, drs_plane_ring ring)
{
    column->rings[place.ring] = ring;
    column->rings[place.ring].shift = drs_wrap(2 * ring.shift - ring_at(column, place, field).shift, ring.planes);
}

drs_field_ring drs_kernel_ring(const drs_plane_ring *ring)
{
    return (drs_field_ring){ring->area ? ring->area->data + ring->offset : NULL, ring->planes, ring->shift};
}

void drs_column_kernel_rings(const drs_column *column, const drs_place *places, drs_field_ring *rings)
{
    for (int f = 0; f < column->problem->field_count; f++) {
        const drs_plane_ring ring = drs_column_ring(column, places, f);
        rings[f] = drs_kernel_ring(&ring);
    }
}

void drs_column_settle(drs_column *column, const drs_place *places, const drs_place *spares)
{
    const int count = column->problem->field_count;
    drs_plane_ring *settled = drs_allocate(2 * (size_t)count, sizeof *settled);
    for (int f = 0; f < count; f++) {
        settled[f] = ring_at(column, places[f], f);
        settled[count + f] = ring_at(column, spares[f], f);
    }
    memcpy(column->rings, settled, 2 * (size_t)count * sizeof *settled);
    free(settled);
}

drs_planes drs_column_home_planes(const drs_column *column)
{
    return drs_planes_of(column->plan->margins_on_host ? &column->site.owned : &column->site.held);
}

drs_plane_ring drs_column_home(const drs_column *column, int field)
{
    return column->plan->tier == DRS_TIER_DEVICE
               ? column->rings[field]
               : drs_column_buffer(column, DRS_USE_HOME, field, drs_column_home_planes(column).low);
}

drs_plane_ring drs_column_keeper(const drs_column *column, int field, drs_planes *planes)
{
    const drs_plane_ring retained = drs_slots_of_planes(column, field, planes);
    if (retained.area)
        return retained;
    const drs_planes home = drs_column_home_planes(column), held = drs_planes_of(&column->site.held);
    assert(planes->low >= held.low && planes->low < held.high);
    if (planes->low >= home.low && planes->low < home.high) {
        *planes = drs_planes_clip(*planes, home);
        return drs_column_home(column, field);
    }
    drs_plane_ring margins = drs_column_buffer(column, DRS_USE_MARGINS, field, held.low);
    if (planes->low < home.low) {
        planes->high = drs_min(planes->high, home.low);
    } else { /* the high one follows the low one */
        const drs_planes between = drs_column_kept(column, field, home);
        margins.shift -= between.high - between.low;
    }
    return margins;
}

void drs_column_touch(const drs_column *column, int field, drs_plane_ring ring, drs_planes planes, drs_access access)
{
    drs_scheduler_touch_planes(column->rank->scheduler, &ring, drs_column_kept(column, field, planes), access);
}
