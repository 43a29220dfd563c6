#include "sweep/carve.h"

static int64_t real_plane_bytes(const drs_column *column)
{
    return column->plan->layout.plane_cells * (int64_t)drs_element_bytes(column->problem->grid.real);
}

static drs_area *add_area(drs_column *column, drs_area description)
{
    drs_area *area = drs_allocate(1, sizeof *area);
    *area = description;
    column->areas = drs_grow(column->areas, column->area_count, sizeof(drs_area *));
    return column->areas[column->area_count++] = area;
}

/* From device or host memory. */
static drs_area *carve(drs_column *column, drs_tier tier, int64_t bytes, int64_t alignment)
{
    const drs_buffers *buffers = &column->plan->buffers;
    int64_t *used = tier == DRS_TIER_DEVICE ? &column->device_used : &column->host_used;
    char *data = (tier == DRS_TIER_DEVICE ? column->device_memory : (char *)column->host_memory.data) + *used;
    *used += drs_round_up(bytes, alignment);
    assert(column->device_used <= buffers->device_bytes && column->host_used <= buffers->host_bytes);
    return add_area(column, (drs_area){.tier = tier, .data = data, .bytes = bytes});
}

static drs_area *carve_ring(drs_column *column, int64_t plane_bytes)
{
    drs_area *area =
        carve(column, DRS_TIER_DEVICE, plane_bytes * column->plan->buffers.ring_planes, DRS_DEVICE_ALIGNMENT);
    column->device_used += DRS_RING_STAGGER_BYTES;
    return area;
}

/* The rings are the first areas, in the order of their slots. */
static void carve_rings(drs_column *column)
{
    const drs_problem *problem = column->problem;
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored)
            (void)carve_ring(column, drs_column_plane_bytes(column, f));
    column->resident_bytes = column->plan->tier == DRS_TIER_DEVICE ? column->device_used : 0;
    for (int i = 0; i < column->plan->buffers.spare_rings; i++)
        (void)carve_ring(column, real_plane_bytes(column));
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored && column->plan->parks_carries)
            (void)carve_ring(column, drs_column_plane_bytes(column, f));
    drs_carve_reset_slots(column);
}

void drs_carve_reset_slots(drs_column *column)
{
    const drs_problem *problem = column->problem;
    drs_area **ring = column->areas;
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored)
            column->slots[f] = *ring++;
    for (int i = 0; i < column->plan->buffers.spare_rings; i++)
        column->slots[DRS_MAX_FIELDS + i] = *ring++;
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored && column->plan->parks_carries)
            column->idle[f] = *ring++;
    column->shift = -column->site.held.low[2];
}

/* Halos are exchanged at the start of each sweep, so only coefficients need theirs kept. */
static drs_trim trim_of(const drs_column *column, int field)
{
    const drs_plan *plan = column->plan;
    if (!plan->trims_planes)
        return (drs_trim){.plane_bytes = drs_column_plane_bytes(column, field)};
    const drs_site *site = &column->site;
    const drs_box *kept = column->problem->fields[field].updated ? &site->owned : &site->held;
    const int64_t cell_bytes = (int64_t)drs_element_bytes(column->problem->fields[field].element);
    const int64_t rows = drs_box_extent(kept, 1), row_cells = drs_box_extent(kept, 0);
    const int64_t first_cell =
        (kept->low[1] - site->stored.low[1]) * plan->layout.pitch + kept->low[0] - site->stored.low[0];
    return (drs_trim){.rows = rows,
                      .row_bytes = row_cells * cell_bytes,
                      .first_byte = first_cell * cell_bytes,
                      .pitch_bytes = plan->layout.pitch * cell_bytes,
                      .plane_bytes = drs_round_up(rows * row_cells, plan->page_cells) * cell_bytes};
}

static int64_t home_plane_count(const drs_column *column)
{
    const drs_planes home = drs_column_home_planes(column);
    return home.high - home.low;
}

int64_t drs_carve_scratch_bytes(const drs_column *column)
{
    int64_t plane_bytes = 0;
    for (int f = 0; f < column->problem->field_count; f++)
        plane_bytes += column->problem->fields[f].stored ? trim_of(column, f).plane_bytes : 0;
    return plane_bytes * home_plane_count(column);
}

static drs_area *carve_scratch(drs_column *column, int field)
{
    const int64_t plane_bytes = drs_column_plane_bytes(column, field);
    drs_area *area = add_area(column, (drs_area){.tier = DRS_TIER_DISK,
                                                 .bytes = plane_bytes * home_plane_count(column),
                                                 .disk_offset = column->scratch_used,
                                                 .plane_bytes = plane_bytes,
                                                 .trim = trim_of(column, field)});
    column->scratch_used += drs_slice_trimmed(drs_area_whole(area)).bytes;
    return area;
}

static void carve_home(drs_column *column, int field)
{
    const drs_plan *plan = column->plan;
    const int64_t plane = drs_column_plane_bytes(column, field), alignment = plan->buffers.alignment;
    column->homes[field] = plan->tier == DRS_TIER_DISK
                               ? carve_scratch(column, field)
                               : carve(column, DRS_TIER_HOST, plane * home_plane_count(column), alignment);
    for (int side = 0; side < 2 && plan->holds_margins; side++) {
        const drs_planes margin = drs_column_margin_planes(column, side);
        column->margins[field][side] = carve(column, DRS_TIER_HOST, plane * (margin.high - margin.low), alignment);
    }
}

static void carve_fields(drs_column *column)
{
    const drs_plan *plan = column->plan;
    const drs_buffers *buffers = &plan->buffers;
    int64_t updated_bytes = 0;
    for (int f = 0; f < column->problem->field_count; f++) {
        const drs_field *field = &column->problem->fields[f];
        const int64_t plane = drs_column_plane_bytes(column, f);
        if (field->stored && plan->tier != DRS_TIER_DEVICE)
            carve_home(column, f);
        if (field->updated)
            updated_bytes += plane;
        else if (field->stored)
            column->windows[f] = carve(column, DRS_TIER_HOST, plane * buffers->window_planes, buffers->alignment);
    }
    column->carries[DRS_TIER_DEVICE] =
        carve(column, DRS_TIER_DEVICE, updated_bytes * buffers->device_carry_planes, DRS_DEVICE_ALIGNMENT);
    column->carries[DRS_TIER_HOST] =
        carve(column, DRS_TIER_HOST, updated_bytes * buffers->host_carry_planes, buffers->alignment);
}

/* Those that the disk reaches come before those that are less strictly aligned. */
static void carve_pools(drs_column *column)
{
    const drs_buffers *buffers = &column->plan->buffers;
    column->inbound = carve(column, DRS_TIER_HOST, buffers->staging_bytes, buffers->alignment);
    column->outbound = carve(column, DRS_TIER_HOST, buffers->staging_bytes, buffers->alignment);
    column->inbox = carve(column, DRS_TIER_HOST, buffers->mailbox_bytes, buffers->alignment);
    column->outbox = carve(column, DRS_TIER_HOST, buffers->mailbox_bytes, buffers->alignment);
    column->host_views = carve(column, DRS_TIER_HOST, buffers->host_view_bytes, DRS_DEVICE_ALIGNMENT);
    column->held = carve(column, DRS_TIER_HOST, buffers->held_bytes, DRS_DEVICE_ALIGNMENT);
    column->host_tallies = carve(column, DRS_TIER_HOST, buffers->host_tally_bytes, DRS_DEVICE_ALIGNMENT);
    column->host_samples = carve(column, DRS_TIER_HOST, DRS_SAMPLE_SLOTS * buffers->sample_bytes, DRS_DEVICE_ALIGNMENT);
    column->flags = carve(column, DRS_TIER_HOST, (int64_t)DRS_FLAG_SLOTS * DRS_FLAG_BYTES, DRS_DEVICE_ALIGNMENT);
    column->tokens = carve(column, DRS_TIER_HOST, DRS_TOKEN_BYTES, DRS_DEVICE_ALIGNMENT);
    column->device_inbox = carve(column, DRS_TIER_DEVICE, buffers->device_mailbox_bytes, DRS_DEVICE_ALIGNMENT);
    column->device_outbox = carve(column, DRS_TIER_DEVICE, buffers->device_mailbox_bytes, DRS_DEVICE_ALIGNMENT);
    column->device_views = carve(column, DRS_TIER_DEVICE, buffers->device_view_bytes, DRS_DEVICE_ALIGNMENT);
    column->device_samples = carve(column, DRS_TIER_DEVICE, buffers->sample_bytes, DRS_DEVICE_ALIGNMENT);
}

static void carve_checksums(drs_column *column)
{
    for (int f = 0; f < column->problem->field_count; f++)
        if (column->homes[f] && column->plan->tier == DRS_TIER_DISK)
            column->homes[f]->checksums =
                carve(column, DRS_TIER_HOST, column->plan->buffers.checksum_bytes, sizeof(uint32_t));
}

void drs_carve_areas(drs_column *column, int64_t scratch_offset)
{
    column->scratch_used = scratch_offset;
    carve_rings(column);
    carve_fields(column);
    carve_pools(column);
    carve_checksums(column);
}
