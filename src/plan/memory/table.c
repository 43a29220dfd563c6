#include "plan/memory/table.h"

#include "base/memory.h"
#include "plan/memory/lag.h"

#include <stdlib.h>

enum {
    PAGE_BYTES = 4096
};

int64_t drs_plan_plane_bytes(const drs_grid *grid, const drs_plan *plan, const drs_field *field)
{
    return drs_saturated_product(drs_field_layout(grid, field, &plan->layout).plane_cells,
                                 (int64_t)drs_element_bytes(field->element));
}

int64_t drs_sketch_trimmed_cells(const drs_sketch *sketch, const drs_field *field, bool with_halo)
{
    const drs_grid *grid = &sketch->demands->problem->grid;
    int64_t cells = 1;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t halo = with_halo * sketch->plan.halo[axis] * drs_plan_sides(grid, &sketch->plan, axis);
        cells *= drs_kept_most(grid, field, axis, sketch->extents.most[axis] + halo);
    }
    return cells;
}

/* Halos are exchanged at the start of each sweep, so only coefficients need theirs kept. */
int64_t drs_sketch_scratch_plane_bytes(const drs_sketch *sketch, const drs_field *field)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t whole = drs_plan_plane_bytes(&sketch->demands->problem->grid, plan, field);
    if (!plan->trims_planes)
        return whole;
    const int64_t cells =
        drs_round_up(drs_sketch_trimmed_cells(sketch, field, !field->updated), plan->layout.page_cells);
    return drs_min(drs_saturated_product(cells, (int64_t)drs_element_bytes(field->element)), whole);
}

bool drs_plan_parks_in_slots(const drs_grid *grid, const drs_plan *plan, const drs_field *field)
{
    return plan->parks_carries && field->updated &&
           (field->kept[2].count == 0 ||
            2 * drs_kept_most(grid, field, 2, plan->sizes.home_planes) >= plan->sizes.carry_planes);
}

bool drs_plan_has_spare_ring(const drs_plan *plan, const drs_field_kind *kind)
{
    return kind->field->updated && plan->update == DRS_UPDATE_SPARE_RINGS &&
           !(plan->kernel.depth == 1 && kind->is_copied);
}

static int64_t host_carry_planes(const drs_grid *grid, const drs_plan *plan, const drs_field *field)
{
    if (!field->updated || !plan->parks_carries)
        return 0;
    return drs_plan_parks_in_slots(grid, plan, field) ? drs_plan_host_slots(plan)
                                                      : 2 * drs_kept_most(grid, field, 2, plan->sizes.home_planes);
}

/* A ring without slots behind it cannot grow, so it is long enough for the thickest slab. */
static int64_t ring_planes(const drs_grid *grid, const drs_plan *plan, const drs_field *field)
{
    const drs_sizes *sizes = &plan->sizes;
    const bool has_slots = drs_plan_parks_in_slots(grid, plan, field);
    const drs_ring_shape shape = drs_plan_ring_shape(plan, has_slots ? 0 : sizes->ramp_slab_planes, INT64_MAX);
    return drs_kept_most(grid, field, 2, field->stored * shape.planes) +
           drs_kept_most(grid, field, 2, field->updated * shape.gap) + has_slots * sizes->device_carry_planes;
}

/* Consecutive planes of the grid, that a field of that kind needs room for. */
static int64_t spanned_planes(const drs_sketch *sketch, drs_use use, const drs_field_kind *kind)
{
    const drs_plan *plan = &sketch->plan;
    const drs_sizes *sizes = &plan->sizes;
    const drs_field *field = kind->field;
    const bool is_streamed = field->stored && plan->tier != DRS_TIER_DEVICE;
    switch (use) {
    case DRS_USE_SPARE_RING:
        return drs_plan_has_spare_ring(plan, kind) * sizes->ring_planes;
    case DRS_USE_IDLE_RING:
        return (field->stored && plan->parks_carries && plan->overlaps_slabs) * sizes->ring_planes;
    case DRS_USE_INPUT_RING:
        return kind->is_read_initially *
               (sizes->chunk_planes + 2 * (int64_t)sketch->demands->problem->initial.reach[2]);
    case DRS_USE_INITIAL_RING:
        return (is_streamed && !field->input) * sizes->chunk_planes;
    case DRS_USE_WINDOW:
        return (field->stored && !field->updated) * sizes->window_planes;
    default:
        return is_streamed * (plan->tier == DRS_TIER_DISK ? sizes->scratch_planes : sizes->home_planes);
    }
}

static int64_t kept_planes(const drs_sketch *sketch, drs_use use, const drs_field_kind *kind)
{
    const drs_grid *grid = &sketch->demands->problem->grid;
    const drs_plan *plan = &sketch->plan;
    const drs_field *field = kind->field;
    if (use == DRS_USE_RING)
        return ring_planes(grid, plan, field);
    if (use == DRS_USE_HOST_CARRIES)
        return host_carry_planes(grid, plan, field);
    if (use == DRS_USE_MARGINS)
        return field->stored && plan->margins_on_host
                   ? drs_plan_sides(grid, plan, 2) * drs_kept_most(grid, field, 2, plan->halo[2])
                   : 0;
    return drs_kept_most(grid, field, 2, spanned_planes(sketch, use, kind));
}

static int64_t pool_bytes(const drs_plan *plan, drs_use use)
{
    if (use == DRS_USE_PASSING_VALUES)
        return 2 * plan->spectra.passing_planes * plan->spectra.value_plane_bytes;
    if (use >= DRS_USE_DEVICE_SPECTRA)
        return plan->spectra.tier_bytes[use - DRS_USE_DEVICE_SPECTRA];
    const drs_sizes *sizes = &plan->sizes;
    const int64_t bytes[DRS_USES] = {[DRS_USE_INBOUND] = sizes->staging_bytes,
                                     [DRS_USE_OUTBOUND] = sizes->staging_bytes,
                                     [DRS_USE_INBOX] = sizes->mailbox_bytes,
                                     [DRS_USE_OUTBOX] = sizes->mailbox_bytes,
                                     [DRS_USE_DEVICE_INBOX] = sizes->device_mailbox_bytes,
                                     [DRS_USE_DEVICE_OUTBOX] = sizes->device_mailbox_bytes,
                                     [DRS_USE_DEVICE_VIEWS] = sizes->device_view_bytes,
                                     [DRS_USE_HOST_VIEWS] = sizes->host_view_bytes,
                                     [DRS_USE_DEFERRED] = sizes->deferred_bytes,
                                     [DRS_USE_TALLIES] = sizes->host_tally_bytes,
                                     [DRS_USE_DEVICE_SAMPLES] = sizes->sample_bytes,
                                     [DRS_USE_HOST_SAMPLES] = DRS_SAMPLE_SLOTS * sizes->sample_bytes,
                                     [DRS_USE_FLAGS] = (int64_t)DRS_FLAG_SLOTS * DRS_FLAG_BYTES,
                                     [DRS_USE_TOKENS] = DRS_TOKEN_BYTES,
                                     [DRS_USE_WORKSPACE] = sizes->workspace_bytes};
    return bytes[use];
}

typedef struct {
    drs_tier tier;
    drs_lifetime lifetime;
    bool meets_disk;
} use_traits;

static use_traits traits_of(const drs_plan *plan, drs_use use)
{
    static const use_traits traits[DRS_USES] = {[DRS_USE_RING] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_SPARE_RING] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_IDLE_RING] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_INPUT_RING] = {DRS_TIER_DEVICE, DRS_LIVES_LOADING, false},
                                                [DRS_USE_INITIAL_RING] = {DRS_TIER_DEVICE, DRS_LIVES_LOADING, false},
                                                [DRS_USE_HOST_CARRIES] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_MARGINS] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_WINDOW] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_CHECKSUMS] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_INBOUND] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_OUTBOUND] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_INBOX] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_OUTBOX] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, true},
                                                [DRS_USE_DEVICE_INBOX] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_DEVICE_OUTBOX] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_DEVICE_VIEWS] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_HOST_VIEWS] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_DEFERRED] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_TALLIES] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_DEVICE_SAMPLES] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_HOST_SAMPLES] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_FLAGS] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_TOKENS] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_WORKSPACE] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_PASSING_VALUES] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_DEVICE_SPECTRA] = {DRS_TIER_DEVICE, DRS_LIVES_STEPPING, false},
                                                [DRS_USE_HOST_SPECTRA] = {DRS_TIER_HOST, DRS_LIVES_ALWAYS, false},
                                                [DRS_USE_DISK_SPECTRA] = {DRS_TIER_DISK, DRS_LIVES_ALWAYS, false}};
    /* Resident fields may be in their spare rings. */
    if (use == DRS_USE_DEVICE_SPECTRA && plan->tier != DRS_TIER_DEVICE)
        return (use_traits){DRS_TIER_DEVICE, DRS_LIVES_TRANSFORMING, false};
    const bool is_home = use == (plan->tier == DRS_TIER_DEVICE ? DRS_USE_RING : DRS_USE_HOME);
    return is_home ? (use_traits){plan->tier, DRS_LIVES_ALWAYS, false} : traits[use];
}

static drs_buffer_row field_row(const drs_sketch *sketch, drs_use use, const drs_field_kind *kind)
{
    const drs_plan *plan = &sketch->plan;
    drs_buffer_row row = {.planes = kept_planes(sketch, use, kind)};
    if (row.planes == 0)
        return row;
    const bool on_disk = plan->tier == DRS_TIER_DISK;
    const int64_t plane_bytes = use == DRS_USE_CHECKSUMS ? on_disk * (int64_t)sizeof(uint32_t)
                                : use == DRS_USE_HOME && on_disk
                                    ? drs_sketch_scratch_plane_bytes(sketch, kind->field)
                                    : drs_plan_plane_bytes(&sketch->demands->problem->grid, plan, kind->field);
    row.bytes = drs_saturated_product(row.planes, plane_bytes);
    return row;
}

/* Places the rows of one use from `*end` on. */
static void place_use(const drs_sketch *sketch, drs_use use, int64_t *end, drs_buffer_row *rows)
{
    const drs_demands *demands = sketch->demands;
    const use_traits traits = traits_of(&sketch->plan, use);
    const bool is_pool = use >= DRS_FIELD_USES;
    const int64_t alignment = use == DRS_USE_HOST_SPECTRA    ? PAGE_BYTES
                              : traits.tier == DRS_TIER_DISK ? 1
                              : traits.meets_disk            ? sketch->plan.sizes.alignment
                                                             : DRS_DEVICE_ALIGNMENT;
    for (int k = 0; k < (is_pool ? 1 : demands->kind_count); k++) {
        drs_buffer_row row = is_pool ? (drs_buffer_row){.bytes = pool_bytes(&sketch->plan, use)}
                                     : field_row(sketch, use, &demands->kinds[k]);
        row.tier = traits.tier;
        row.lifetime = traits.lifetime;
        if (row.bytes > 0) {
            row.offset = drs_round_up(*end, alignment);
            row.stride = drs_round_up(row.bytes, alignment) + (use <= DRS_USE_IDLE_RING ? DRS_RING_STAGGER_BYTES : 0);
            *end = drs_saturated_product(
                row.offset + drs_saturated_product(row.stride, is_pool ? 1 : demands->kinds[k].count), 1);
        }
        if (rows)
            rows[(int)use * demands->kind_count + k] = row;
    }
}

/* `rows` may be NULL. */
static void lay_out(const drs_sketch *sketch, int64_t tier_bytes[DRS_TIERS], drs_buffer_row *rows)
{
    int64_t ends[DRS_LIFETIMES][DRS_TIERS] = {{0}};
    for (drs_lifetime lifetime = 0; lifetime < DRS_LIFETIMES; lifetime++) {
        for (int tier = 0; tier < DRS_TIERS; tier++)
            ends[lifetime][tier] = ends[DRS_LIVES_ALWAYS][tier];
        for (drs_use use = 0; use < DRS_USES; use++) {
            const use_traits traits = traits_of(&sketch->plan, use);
            if (traits.lifetime == lifetime)
                place_use(sketch, use, &ends[lifetime][traits.tier], rows);
        }
    }
    for (int tier = 0; tier < DRS_TIERS; tier++)
        tier_bytes[tier] = drs_max(ends[DRS_LIVES_LOADING][tier],
                                   drs_max(ends[DRS_LIVES_STEPPING][tier], ends[DRS_LIVES_TRANSFORMING][tier]));
    tier_bytes[DRS_TIER_HOST] = drs_round_up(tier_bytes[DRS_TIER_HOST], PAGE_BYTES);
}

void drs_buffer_table_add_up(const drs_sketch *sketch, int64_t tier_bytes[DRS_TIERS])
{
    lay_out(sketch, tier_bytes, NULL);
}

drs_buffer_table drs_buffer_table_make(const drs_demands *demands, const drs_plan *plan)
{
    const drs_sketch sketch = {
        .demands = demands, .extents = drs_plan_extents(&demands->problem->grid, plan), .plan = *plan};
    const drs_buffer_table table = {demands,
                                    drs_allocate((size_t)DRS_USES * (size_t)demands->kind_count, sizeof *table.rows)};
    int64_t tier_bytes[DRS_TIERS];
    lay_out(&sketch, tier_bytes, table.rows);
    return table;
}

void drs_buffer_table_release(drs_buffer_table *table)
{
    free(table->rows);
}

drs_buffer_row drs_buffer_table_find(const drs_buffer_table *table, drs_use use, int field)
{
    const drs_field_role role = use < DRS_FIELD_USES ? table->demands->roles[field] : (drs_field_role){0};
    drs_buffer_row row = table->rows[(int)use * table->demands->kind_count + role.kind];
    row.offset += role.number * row.stride;
    return row;
}
