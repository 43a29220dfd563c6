#include "plan/memory/sizes.h"

#include "plan/memory/lag.h"
#include "plan/memory/spectra.h"
#include "plan/memory/table.h"

#include <math.h>

enum {
    MIB = 1 << 20,
    PAGE_BYTES = 4096,
    /* Staging takes at most this part of a budget, for each of its purposes. */
    STAGING_PART = 48,
    DEEP_STAGING_PART = 8,
    /* Disks reach their speed with requests of 4 MiB at a depth of 8 or more. */
    CHUNK_BYTES = 8 * MIB,
    DISK_STAGING_BYTES = 128 * MIB,
    TRIFLING_PADDING_BYTES = 16 * MIB,
    /* Long enough for a disk to write at full speed. */
    PIECE_BYTES = 16 * MIB,
    /* Uploads follow downloads round a ring at about this distance. */
    CHASE_BYTES = 64 * MIB,
    /* How many levels ahead of the launches carries may be fetched. */
    CARRY_SLACK = 8,
    /* Of sums along axes: enough points to fill a GPU, even with a thread for each. */
    TALLIES_PER_LAUNCH = 2048
};

static int64_t times(int64_t a, int64_t b)
{
    return drs_saturated_product(a, b);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return drs_max(least, drs_min(value, most));
}

/* Of a field of reals that keeps every cell. */
static int64_t whole_plane_bytes(const drs_sketch *sketch)
{
    return times(sketch->plan.layout.plane_cells, sketch->demands->real_bytes);
}

typedef bool kind_filter(const drs_sketch *sketch, const drs_field_kind *kind);

/* Of one plane of all such fields. */
static int64_t plane_bytes(const drs_sketch *sketch, kind_filter *counts)
{
    const drs_demands *demands = sketch->demands;
    int64_t bytes = 0;
    for (const drs_field_kind *kind = demands->kinds; kind < demands->kinds + demands->kind_count; kind++)
        if (counts(sketch, kind))
            bytes = times(
                bytes + times(drs_plan_plane_bytes(&demands->problem->grid, &sketch->plan, kind->field), kind->count),
                1);
    return bytes;
}

static bool is_updated(const drs_sketch *sketch, const drs_field_kind *kind)
{
    (void)sketch;
    return kind->field->updated;
}

static bool is_initialised(const drs_sketch *sketch, const drs_field_kind *kind)
{
    (void)sketch;
    return kind->field->input || kind->field->stored;
}

static bool is_parked_in_slots(const drs_sketch *sketch, const drs_field_kind *kind)
{
    return drs_plan_parks_in_slots(&sketch->demands->problem->grid, &sketch->plan, kind->field);
}

static int64_t host_budget(const drs_plan *plan)
{
    return plan->machine.host_bytes / plan->machine.devices_per_rank;
}

static int64_t device_budget(const drs_plan *plan)
{
    return plan->machine.device_is_host ? host_budget(plan) : plan->machine.device_bytes;
}

static int64_t allowance(const drs_sketch *sketch, int64_t budget)
{
    return sketch->lean ? 0 : budget / STAGING_PART;
}

static bool is_wasteful(double bytes, double useful_bytes)
{
    return bytes > 1.04 * useful_bytes;
}

/* What scratch would take of the largest column's own planes. */
typedef struct {
    double whole, trimmed, owned;
} scratch_forms;

static scratch_forms scratch_bytes(const drs_sketch *sketch, int64_t page_cells)
{
    const drs_demands *demands = sketch->demands;
    const drs_grid *grid = &demands->problem->grid;
    scratch_forms bytes = {0};
    for (const drs_field_kind *kind = demands->kinds; kind < demands->kinds + demands->kind_count; kind++) {
        const drs_field *field = kind->field;
        const double each = field->stored * (double)(kind->count * kind->cell_bytes) *
                            (double)drs_kept_most(grid, field, 2, sketch->extents.most[2]);
        bytes.whole +=
            each * (double)drs_round_up(drs_field_layout(grid, field, &sketch->plan.layout).plane_cells, page_cells);
        bytes.trimmed +=
            each * (double)drs_round_up(drs_sketch_trimmed_cells(sketch, field, !field->updated), page_cells);
        bytes.owned += each * (double)drs_sketch_trimmed_cells(sketch, field, false);
    }
    return bytes;
}

/* No padding is a trifle to a lean plan, whose rings have it too: a short grid would need more than a long one. */
static bool pages_are_wasteful(const drs_sketch *sketch, double paged_bytes, double packed_bytes)
{
    return is_wasteful(paged_bytes, packed_bytes) &&
           (sketch->lean || paged_bytes - packed_bytes > TRIFLING_PADDING_BYTES);
}

/* Trimming costs a copy on the host, and packing does without direct I/O, so neither is done for a trifle. */
static void lay_out_scratch(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    const int64_t page_cells = PAGE_BYTES / sketch->demands->narrowest_bytes;
    const scratch_forms packed = scratch_bytes(sketch, 1), paged = scratch_bytes(sketch, page_cells);
    const bool packs = pages_are_wasteful(sketch, paged.whole, packed.whole) ||
                       pages_are_wasteful(sketch, paged.trimmed, packed.trimmed);
    const scratch_forms *bytes = packs ? &packed : &paged;
    plan->layout.page_cells = packs ? 1 : page_cells;
    plan->layout.plane_cells = drs_round_up(plan->layout.plane_cells, plan->layout.page_cells);
    plan->trims_planes = is_wasteful(bytes->whole, bytes->owned) && bytes->trimmed < bytes->whole;
}

/* A column's own images cost little, and go whole. So do margins on their way to or from scratch, which must all have
 * checksums, and halos that a boundary rule may mirror or that a kernel may sum up in its own way. */
static bool may_narrow_copies(const drs_sketch *sketch, int axis)
{
    const drs_problem *problem = sketch->demands->problem;
    const drs_plan *plan = &sketch->plan;
    return drs_plan_cuts(plan, axis) > 1 && (axis < 2 || plan->tier != DRS_TIER_DISK) &&
           (problem->grid.periodic[axis] || sketch->extents.least[axis] > sketch->demands->reach[axis]) &&
           !problem->machine.may_round_differently;
}

void drs_sketch_lay_out(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    drs_plan *plan = &sketch->plan;
    for (int axis = 0; axis < drs_plan_exchanged_axes(plan); axis++) {
        const int64_t steps = plan->exchange_steps * plan->most_stretch;
        const bool has_halo = drs_plan_sides(&demands->problem->grid, plan, axis) > 0;
        plan->halo[axis] = has_halo ? drs_max(steps * demands->reach[axis], demands->view_reach[axis]) : 0;
    }
    for (int axis = 0; axis < DRS_AXES; axis++)
        plan->narrows_copies[axis] = may_narrow_copies(sketch, axis);
    plan->sends_ahead = plan->tier == DRS_TIER_DEVICE && plan->machine.ranks > 1 &&
                        (demands->problem->monitors.are_held || drs_problem_has_conditions(demands->problem));
    plan->layout = drs_plan_layout(demands->problem, plan);
    if (plan->tier == DRS_TIER_DISK)
        lay_out_scratch(sketch);
}

static void size_home(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_grid *grid = &demands->problem->grid;
    drs_plan *plan = &sketch->plan;
    const int sides = drs_plan_sides(grid, plan, 2);
    if (plan->tier != DRS_TIER_DEVICE)
        plan->halo[2] = sides > 0 ? plan->sweep_steps * demands->reach[2] + demands->view_reach[2] : 0;
    const int64_t planes = sketch->extents.most[2] + sides * plan->halo[2];
    plan->sizes.home_planes = grid->periodic[2] ? planes : drs_min(planes, grid->size[2]);
    if (plan->tier == DRS_TIER_DISK)
        plan->sizes.scratch_planes = plan->margins_on_host ? sketch->extents.most[2] : plan->sizes.home_planes;
}

static int64_t lag_planes(const drs_sketch *sketch, int64_t steps)
{
    return drs_lag_of_sweep(sketch->demands, sketch->plan.kernel.depth, steps);
}

static void size_sliding_column(drs_sketch *sketch, int64_t reach)
{
    drs_plan *plan = &sketch->plan;
    plan->slab_planes = drs_divide_up(plan->sizes.home_planes, plan->parts);
    plan->parts = (int)drs_divide_up(plan->sizes.home_planes, plan->slab_planes);
    plan->sizes.gap_planes = drs_sliding_gap(plan->slab_planes, reach);
}

static void size_rings(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    const int64_t launch_reach = plan->kernel.depth * demands->reach[2], view = demands->view_reach[2];
    const int64_t slab = plan->slab_planes;
    sizes->trail_planes = lag_planes(sketch, plan->sweep_steps) + drs_max(launch_reach, 2 * view);
    sizes->widest_carry_planes = 2 * drs_max(launch_reach, view);

    if (plan->tier == DRS_TIER_DEVICE) {
        sizes->ring_planes = sizes->home_planes;
        if (plan->update == DRS_UPDATE_SLIDING)
            size_sliding_column(sketch, drs_max(launch_reach, view));
    } else if (plan->parks_carries && plan->update == DRS_UPDATE_SLIDING) {
        sizes->ring_planes = slab + drs_max(launch_reach, view) + sizes->widest_carry_planes;
        sizes->gap_planes = drs_sliding_gap(drs_divide_up(slab, plan->parts), drs_max(launch_reach, view));
        if (plan->ramp_slabs > 0)
            sizes->ramp_slab_planes =
                drs_divide_up(lag_planes(sketch, plan->sweep_steps) + view + slab, plan->ramp_slabs);
    } else if (plan->parks_carries) {
        sizes->spread_planes = plan->parts > 1 ? lag_planes(sketch, plan->exchange_steps * plan->most_stretch) : 0;
        sizes->ring_planes =
            slab + sizes->spread_planes + sizes->widest_carry_planes + drs_min(slab / 4, CARRY_SLACK * launch_reach);
    } else {
        const int64_t chase = drs_min(drs_divide_up(slab, 8), drs_divide_up(CHASE_BYTES, whole_plane_bytes(sketch)));
        sizes->ring_planes = sizes->trail_planes + slab + (plan->overlaps_slabs ? slab + chase : 0);
    }
    sizes->window_planes = plan->parks_carries ? sizes->trail_planes + 2 * slab : 0;
}

/* For the longest launch. The bounds between the parts of a resident column drift, so one may come to have most of it.
 */
static void size_workspace(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    const int64_t thickest = drs_max(plan->slab_planes, plan->sizes.ramp_slab_planes);
    const int64_t planes = plan->tier != DRS_TIER_DEVICE        ? drs_divide_up(thickest, plan->parts)
                           : plan->update == DRS_UPDATE_SLIDING ? plan->slab_planes
                                                                : plan->sizes.home_planes;
    const drs_operations *operations = &sketch->demands->operations;
    for (int o = 0; o < operations->count; o++) {
        const drs_kernel_choice kernel = drs_plan_kernel(plan, o);
        const int64_t bytes = drs_kernel_workspace_bytes(operations->items[o].problem, &kernel, &plan->layout, planes);
        plan->sizes.workspace_bytes = drs_max(plan->sizes.workspace_bytes, bytes);
    }
}

bool drs_sketch_may_deepen_staging(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    return plan->tier == DRS_TIER_DISK && !sketch->lean &&
           allowance(sketch, host_budget(plan)) < DISK_STAGING_BYTES / 2;
}

static void size_staging(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    const int64_t plane = whole_plane_bytes(sketch);
    const int64_t room =
        sketch->has_deep_staging ? host_budget(plan) / DEEP_STAGING_PART : allowance(sketch, host_budget(plan));
    /* Initialisation passes a chunk of every field through the device. */
    const int64_t all_fields = plane_bytes(sketch, is_initialised);
    const int64_t device_planes = allowance(sketch, device_budget(plan)) / drs_max(all_fields, 1);
    const int64_t planes = drs_min(drs_min(CHUNK_BYTES, room / 4) / plane, device_planes);
    sizes->chunk_planes = clamp(planes, 1, sizes->home_planes);
    sizes->chunk_bytes = times(sizes->chunk_planes, plane);

    const int64_t chunk = drs_round_up(sizes->chunk_bytes, sizes->alignment);
    const int64_t wanted = plan->tier == DRS_TIER_DISK ? drs_max(4, DISK_STAGING_BYTES / chunk) : 2;
    const int64_t useful = drs_divide_up(sizes->home_planes, sizes->chunk_planes);
    sizes->staging_bytes = chunk * clamp(room / chunk, sketch->lean ? 1 : 2, drs_min(wanted, useful));
}

/* Mailboxes hold, where memory allows, all that one slab exchanges at once. */
static void size_mailboxes(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    int64_t least = 0, wanted = 0;
    if (drs_sketch_trades_halos(sketch)) {
        const int64_t cells = drs_plan_halo_cells(&demands->problem->grid, plan, &sketch->extents, plan->halo);
        least = times(cells, demands->updated * demands->real_bytes);
        wanted = times(least, plan->tier == DRS_TIER_DEVICE ? sizes->home_planes : plan->slab_planes);
    }
    if (drs_sketch_trades_margins(sketch)) {
        least = drs_max(least, whole_plane_bytes(sketch));
        const int64_t margins = times(plane_bytes(sketch, is_updated), 2 * plan->halo[2]);
        wanted +=
            plan->tier == DRS_TIER_DEVICE ? margins : drs_min(margins, drs_max(4 * least, (int64_t)4 * CHUNK_BYTES));
    }
    if (least == 0)
        return;
    /* A kernel that packed straight into host memory would hold a GPU for as long as PCIe takes. */
    const bool packs_on_device =
        plan->machine.device.is_gpu && plan->machine.ranks > 1 && drs_sketch_trades_halos(sketch);
    const int64_t host_room = times(host_budget(plan), 4);
    const int64_t budget = packs_on_device ? drs_min(host_room, device_budget(plan)) : host_room;
    const int64_t room = drs_min(wanted, allowance(sketch, budget));
    sizes->message_bytes = drs_round_up(
        drs_max(least, room / drs_max(plan->parts, drs_sketch_trades_margins(sketch) ? 4 : 1)), sizes->alignment);
    sizes->mailbox_bytes = sizes->message_bytes * (drs_divide_up(room, sizes->message_bytes) + 1);
    sizes->device_mailbox_bytes = packs_on_device ? sizes->mailbox_bytes : 0;
}

int64_t drs_sketch_sampled_steps(const drs_sketch *sketch)
{
    const drs_problem *problem = sketch->demands->problem;
    if (problem->probe_count == 0)
        return DRS_STEPS_PER_CHECK;
    return times(drs_max(PIECE_BYTES / (problem->probe_count * sketch->demands->real_bytes), 1), problem->probe_every);
}

static void size_observers(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_problem *problem = demands->problem;
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    const int64_t plane = whole_plane_bytes(sketch), slots = sketch->lean ? 1 : 2;
    const int64_t whole = times(times(plane, sketch->extents.most[2]), demands->most_results);
    const int64_t room = allowance(sketch, drs_min(device_budget(plan), host_budget(plan)));
    const int64_t piece = drs_min(clamp(room / slots, plane, whole), PIECE_BYTES);
    sizes->piece_bytes = drs_round_up(drs_max(piece, demands->most_results * demands->real_bytes), sizes->alignment);
    sizes->device_view_bytes = slots * sizes->piece_bytes;
    sizes->host_view_bytes = slots * sizes->piece_bytes;

    if (demands->most_tallies > 0) {
        const int64_t each = sizeof(drs_tally), wanted = drs_min(demands->most_reduced_values, TALLIES_PER_LAUNCH);
        const int64_t bytes = each * clamp(room / slots / each, demands->most_tallies, wanted);
        sizes->tally_bytes = drs_round_up(bytes, DRS_DEVICE_ALIGNMENT);
        sizes->host_tally_bytes = sizes->tally_bytes * clamp(room / drs_max(sizes->tally_bytes, 1), slots, 64);
    }
    if (problem->probe_count > 0) {
        const int64_t row_bytes = problem->probe_count * demands->real_bytes;
        const int64_t rows = drs_plan_longest_sweep(plan, plan->most_stretch) / problem->probe_every + 1;
        sizes->sample_bytes = drs_round_up(rows * row_bytes, DRS_DEVICE_ALIGNMENT);
    }
}

/* Carries stay on the device as far as it has room, unless that would make passes longer than was asked. */
static void size_carries(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    const int64_t planes = sizes->carry_planes = 2 * lag_planes(sketch, plan->sweep_steps) + 2 * demands->view_reach[2];
    const int64_t cap = demands->problem->machine.pass_steps;
    drs_buffer_table_add_up(sketch, sizes->tier_bytes);
    const int64_t left =
        device_budget(plan) - sizes->tier_bytes[DRS_TIER_DEVICE] - (int64_t)demands->updated * DRS_DEVICE_ALIGNMENT;
    const int64_t room = left / drs_max(plane_bytes(sketch, is_parked_in_slots), 1);
    if (cap == 0 || cap >= plan->sweep_steps)
        sizes->device_carry_planes = clamp(room, 0, planes);
    sizes->host_carry_planes = planes - sizes->device_carry_planes;
}

/* As a round ends, its last planes take the slots of the carries that are done with. Margins would have to find them
 * there, so a column with neighbours along z retains none. */
static void size_retained(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &sketch->plan.sizes;
    if (drs_plan_sides(&sketch->demands->problem->grid, plan, 2) > 0)
        return;
    /* The last slab to arrive is half full on average, and so are the spare slots that it leaves. */
    const int64_t planes = plan->sweep_steps * sketch->demands->reach[2] + plan->spare_slots * 3 / 4;
    sizes->retained_planes = drs_min(drs_min(planes, drs_plan_host_slots(plan)), sizes->home_planes);
}

static bool add_up(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    drs_buffer_table_add_up(sketch, plan->sizes.tier_bytes);
    const int64_t *bytes = plan->sizes.tier_bytes;
    plan->device_bytes = bytes[DRS_TIER_DEVICE];
    plan->host_bytes =
        times(bytes[DRS_TIER_HOST] + (machine->device_is_host ? plan->device_bytes : 0), machine->devices_per_rank);
    plan->scratch_bytes = times(bytes[DRS_TIER_DISK], machine->devices_per_rank);
    return plan->device_bytes <= device_budget(plan) && plan->host_bytes <= machine->host_bytes &&
           plan->scratch_bytes <= machine->scratch_bytes;
}

bool drs_sketch_size(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    drs_sketch_size_spectra(sketch, false);
    plan->sizes = (drs_sizes){.alignment = plan->tier == DRS_TIER_DISK ? PAGE_BYTES : DRS_DEVICE_ALIGNMENT};
    size_home(sketch);
    size_rings(sketch);
    size_workspace(sketch);
    size_staging(sketch);
    size_mailboxes(sketch);
    size_observers(sketch);
    if (plan->parks_carries) {
        size_carries(sketch);
        size_retained(sketch);
    }
    const drs_ring_shape thickest = drs_plan_ring_shape(plan, plan->sizes.ramp_slab_planes, INT64_MAX);
    return add_up(sketch) && drs_ring_growth(plan, thickest) <= plan->sizes.device_carry_planes;
}

/* A resident run holds all that it writes at one step, in pieces that are each aligned. */
static int64_t deferred_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const int64_t *most = sketch->extents.most;
    const double share = (double)most[0] * (double)most[1] * (double)most[2] / (double)demands->cells;
    const int64_t bytes = times((int64_t)ceil((double)demands->recurring_points * share), demands->real_bytes);
    return bytes == 0 ? 0 : bytes + bytes / 64 + sketch->plan.sizes.piece_bytes + PAGE_BYTES;
}

/* A streamed sweep yields an output a slab at a time. */
static int64_t passing_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    const int64_t columns = (int64_t)plan->machine.ranks * plan->machine.devices_per_rank;
    const int64_t at_once = times(plane_bytes(sketch, is_updated), 2 * plan->slab_planes);
    return drs_min(times(demands->passing_points / columns, demands->real_bytes), at_once) +
           2 * plan->sizes.piece_bytes;
}

/* Larger chunks and blocks make for far fewer and larger messages. */
static void widen_spectra(drs_sketch *sketch)
{
    drs_sketch wide = *sketch;
    drs_sketch_size_spectra(&wide, true);
    if (add_up(&wide))
        *sketch = wide;
}

void drs_sketch_buffer_outputs(drs_sketch *sketch)
{
    widen_spectra(sketch);
    drs_plan *plan = &sketch->plan;
    drs_sizes *sizes = &plan->sizes;
    const int64_t left = (plan->machine.host_bytes - plan->host_bytes) / plan->machine.devices_per_rank / 2;
    if (plan->tier == DRS_TIER_DEVICE) {
        sizes->deferred_bytes = drs_round_down(drs_min(left, deferred_bytes(sketch)), PAGE_BYTES);
    } else {
        const int64_t pieces = drs_min(left, passing_bytes(sketch)) / sizes->piece_bytes;
        sizes->host_view_bytes += drs_round_down(pieces * sizes->piece_bytes, PAGE_BYTES);
    }
    (void)add_up(sketch);
}
