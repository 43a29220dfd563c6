#include "plan/buffers.h"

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
    CARRY_SLACK = 8
};

/* Saturates, so that absurd sketches fail to fit and sums of a few products cannot overflow. */
static int64_t times(int64_t a, int64_t b)
{
    const int64_t huge = (int64_t)1 << 54;
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? huge : drs_min(product, huge);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return drs_max(least, drs_min(value, most));
}

static int64_t plane_bytes(const drs_sketch *sketch, int64_t cell_bytes)
{
    return times(sketch->plan.layout.plane_cells, cell_bytes);
}

static int64_t stored_cell_bytes(const drs_sketch *sketch)
{
    return sketch->demands->updated_bytes + sketch->demands->coefficient_bytes;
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

static bool is_wasteful(int64_t cells, int64_t useful_cells)
{
    return cells - useful_cells > useful_cells / 25;
}

/* Of a plane of the largest column. */
static int64_t kept_cells(const drs_sketch *sketch, bool with_halo)
{
    const drs_plan *plan = &sketch->plan;
    int64_t cells = 1;
    for (int axis = 0; axis < 2; axis++)
        cells *= sketch->extents.most[axis] +
                 with_halo * plan->halo[axis] * drs_plan_sides(&sketch->demands->problem->grid, plan, axis);
    return cells;
}

static bool pages_are_wasteful(const drs_sketch *sketch, int64_t cells, int64_t page_cells)
{
    const int64_t padding = drs_round_up(cells, page_cells) - cells;
    return is_wasteful(cells + padding, cells) &&
           times(padding * stored_cell_bytes(sketch), sketch->extents.most[2]) > TRIFLING_PADDING_BYTES;
}

/* Trimming costs a copy on the host, and packing does without direct I/O, so neither is done for a trifle. */
static void lay_out_scratch(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    const int64_t page = PAGE_BYTES / sketch->demands->narrowest_bytes;
    const int64_t whole = plan->layout.plane_cells, owned = kept_cells(sketch, false);
    const bool packs =
        pages_are_wasteful(sketch, whole, page) || pages_are_wasteful(sketch, owned, page) ||
        (sketch->demands->coefficients > 0 && pages_are_wasteful(sketch, kept_cells(sketch, true), page));
    plan->page_cells = packs ? 1 : page;
    plan->layout.plane_cells = drs_round_up(whole, plan->page_cells);
    plan->trims_planes = is_wasteful(plan->layout.plane_cells, owned) &&
                         drs_round_up(owned, plan->page_cells) < plan->layout.plane_cells;
}

void drs_sketch_lay_out(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    drs_plan *plan = &sketch->plan;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t steps = plan->exchange_steps * plan->most_stretch;
        const bool has_halo = drs_plan_sides(&demands->problem->grid, plan, axis) > 0;
        plan->halo[axis] = has_halo ? drs_max(steps * demands->reach[axis], demands->view_reach[axis]) : 0;
    }
    plan->layout = drs_plan_layout(demands->problem, plan);
    if (plan->tier == DRS_TIER_DISK)
        lay_out_scratch(sketch);
}

static int64_t scratch_plane_cells(const drs_sketch *sketch, bool keeps_halo)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t cells = kept_cells(sketch, keeps_halo), whole = plan->layout.plane_cells;
    return plan->trims_planes ? drs_min(drs_round_up(cells, plan->page_cells), whole) : whole;
}

static void size_home(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_grid *grid = &demands->problem->grid;
    drs_plan *plan = &sketch->plan;
    const int sides = drs_plan_sides(grid, plan, 2);
    plan->halo[2] =
        sides > 0 ? drs_plan_longest_sweep(plan, plan->most_stretch) * demands->reach[2] + demands->view_reach[2] : 0;
    const int64_t planes = sketch->extents.most[2] + sides * plan->halo[2];
    plan->buffers.home_planes = grid->periodic[2] ? planes : drs_min(planes, grid->size[2]);
    if (plan->tier != DRS_TIER_DISK)
        return;
    plan->buffers.held_margin_planes = plan->holds_margins ? sides * plan->halo[2] : 0;
    plan->buffers.scratch_planes = plan->holds_margins ? sketch->extents.most[2] : plan->buffers.home_planes;
    plan->buffers.updated_scratch_bytes = times(scratch_plane_cells(sketch, false), demands->updated_bytes);
    plan->buffers.coefficient_scratch_bytes = times(scratch_plane_cells(sketch, true), demands->coefficient_bytes);
    plan->buffers.checksum_bytes = plan->buffers.scratch_planes * (int64_t)sizeof(uint32_t);
}

/* A bound on how far the last level of a sweep lags the first, by the rule of sweep/levels.c. */
static int64_t lag_planes(const drs_sketch *sketch, int64_t steps)
{
    const drs_demands *demands = sketch->demands;
    const int64_t reach = demands->reach[2], view = demands->view_reach[2], depth = sketch->plan.kernel.depth;
    const int64_t observed = drs_min(steps, (int64_t)ceil((double)steps * demands->observed_share) + 1);
    const int64_t launches = drs_min(steps, drs_divide_up(steps, depth) + observed - 1);
    const int64_t per_observation = 2 * drs_max(view - reach, 0) + (depth - 1) * reach;
    return drs_min(steps * reach + observed * per_observation, launches * drs_max(depth * reach, view));
}

static void size_rings(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &sketch->plan.buffers;
    const int64_t launch_reach = plan->kernel.depth * demands->reach[2], view = demands->view_reach[2];
    const int64_t slab = plan->slab_planes;
    buffers->spare_rings = demands->updated - (plan->kernel.depth == 1 ? demands->copied : 0);
    buffers->trail_planes = lag_planes(sketch, plan->sweep_steps) + drs_max(launch_reach, 2 * view);
    buffers->widest_carry_planes = 2 * drs_max(launch_reach, view);

    if (plan->tier == DRS_TIER_DEVICE) {
        buffers->ring_planes = buffers->home_planes;
    } else if (plan->parks_carries) {
        buffers->spread_planes = plan->parts > 1 ? lag_planes(sketch, plan->exchange_steps * plan->most_stretch) : 0;
        buffers->ring_planes = slab + buffers->spread_planes + buffers->widest_carry_planes +
                               drs_min(slab / 4, CARRY_SLACK * launch_reach);
        buffers->window_planes = buffers->trail_planes + 2 * slab;
    } else {
        const int64_t chase =
            drs_min(drs_divide_up(slab, 8), drs_divide_up(CHASE_BYTES, plane_bytes(sketch, demands->real_bytes)));
        buffers->ring_planes = buffers->trail_planes + slab + (plan->overlaps_slabs ? slab + chase : 0);
    }
}

bool drs_sketch_may_stage_deeply(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    return plan->tier == DRS_TIER_DISK && !sketch->lean &&
           allowance(sketch, host_budget(plan)) < DISK_STAGING_BYTES / 2;
}

static void size_staging(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &sketch->plan.buffers;
    const int64_t plane = plane_bytes(sketch, sketch->demands->real_bytes);
    const int64_t room =
        sketch->stages_deeply ? host_budget(plan) / DEEP_STAGING_PART : allowance(sketch, host_budget(plan));
    /* Initialisation passes a chunk of every field through the device. */
    const int64_t all_fields = plane_bytes(sketch, sketch->demands->input_bytes + sketch->demands->initial_bytes);
    const int64_t device_planes = allowance(sketch, device_budget(plan)) / drs_max(all_fields, 1);
    const int64_t planes = drs_min(drs_min(CHUNK_BYTES, room / 4) / plane, device_planes);
    buffers->chunk_planes = clamp(planes, 1, buffers->home_planes);
    buffers->chunk_bytes = times(buffers->chunk_planes, plane);

    const int64_t chunk = drs_round_up(buffers->chunk_bytes, buffers->alignment);
    const int64_t wanted = plan->tier == DRS_TIER_DISK ? drs_max(4, DISK_STAGING_BYTES / chunk) : 2;
    const int64_t useful = drs_divide_up(buffers->home_planes, buffers->chunk_planes);
    buffers->staging_bytes = chunk * clamp(room / chunk, sketch->lean ? 1 : 2, drs_min(wanted, useful));
}

/* Mailboxes hold, where memory allows, all that one slab exchanges at once. */
static void size_mailboxes(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &sketch->plan.buffers;
    int64_t least = 0, wanted = 0;
    if (drs_sketch_trades_halos(sketch)) {
        const int64_t cells = drs_plan_halo_cells(&demands->problem->grid, plan, &sketch->extents, plan->halo);
        least = times(cells, demands->updated_bytes);
        wanted = times(least, plan->tier == DRS_TIER_DEVICE ? buffers->home_planes : plan->slab_planes);
    }
    if (drs_sketch_trades_margins(sketch)) {
        least = drs_max(least, plane_bytes(sketch, demands->real_bytes));
        const int64_t margins = times(plane_bytes(sketch, demands->updated_bytes), 2 * plan->halo[2]);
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
    buffers->message_bytes = drs_round_up(
        drs_max(least, room / drs_max(plan->parts, drs_sketch_trades_margins(sketch) ? 4 : 1)), buffers->alignment);
    buffers->mailbox_bytes = buffers->message_bytes * (drs_divide_up(room, buffers->message_bytes) + 1);
    buffers->device_mailbox_bytes = packs_on_device ? buffers->mailbox_bytes : 0;
}

static void size_observers(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_problem *problem = demands->problem;
    const drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &sketch->plan.buffers;
    const int64_t plane = plane_bytes(sketch, demands->real_bytes), slots = sketch->lean ? 1 : 2;
    const int64_t whole = times(times(plane, sketch->extents.most[2]), demands->most_results);
    const int64_t room = allowance(sketch, drs_min(device_budget(plan), host_budget(plan)));
    const int64_t piece = drs_min(clamp(room / slots, plane, whole), PIECE_BYTES);
    buffers->piece_bytes =
        drs_round_up(drs_max(piece, demands->most_results * demands->real_bytes), buffers->alignment);
    buffers->device_view_bytes = slots * buffers->piece_bytes;
    buffers->host_view_bytes = slots * buffers->piece_bytes;

    if (problem->monitors.count > 0) {
        const int64_t bytes = problem->monitors.view.program.result_count * (int64_t)sizeof(drs_tally);
        buffers->tally_bytes = drs_round_up(bytes, DRS_DEVICE_ALIGNMENT);
        buffers->host_tally_bytes = buffers->tally_bytes * clamp(room / drs_max(buffers->tally_bytes, 1), slots, 64);
    }
    if (problem->probe_count > 0) {
        const int64_t rows = drs_plan_longest_sweep(plan, plan->most_stretch) / problem->probe_every + 1;
        buffers->sample_bytes = drs_round_up(rows * problem->probe_count * demands->real_bytes, DRS_DEVICE_ALIGNMENT);
    }
}

/* Of `count` rings of that many planes, whose cells together have `cell_bytes`. */
static int64_t rings_bytes(const drs_sketch *sketch, int count, int64_t cell_bytes, int64_t planes)
{
    return times(plane_bytes(sketch, cell_bytes), planes) +
           (int64_t)count * (DRS_DEVICE_ALIGNMENT + DRS_RING_STAGGER_BYTES);
}

static int64_t device_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    const drs_buffers *buffers = &plan->buffers;
    const int fields = demands->updated + demands->coefficients;
    const bool resident = plan->tier == DRS_TIER_DEVICE;
    const int64_t set = rings_bytes(sketch, fields, stored_cell_bytes(sketch), buffers->ring_planes);
    const int64_t spares =
        rings_bytes(sketch, buffers->spare_rings, buffers->spare_rings * demands->real_bytes, buffers->ring_planes);
    const int64_t stepping = spares + (resident ? 0 : set) + (plan->parks_carries ? set : 0) +
                             2 * buffers->device_mailbox_bytes + buffers->device_view_bytes + buffers->sample_bytes +
                             rings_bytes(sketch, 1, demands->updated_bytes, buffers->device_carry_planes);

    /* Initialisation borrows all but the home. */
    const int64_t input_planes = buffers->chunk_planes + 2 * (int64_t)demands->problem->initial.reach[2];
    const int64_t loading = rings_bytes(sketch, demands->problem->field_count, demands->input_bytes, input_planes) +
                            (resident ? 0 : rings_bytes(sketch, 0, demands->initial_bytes, buffers->chunk_planes));
    return (resident ? set : 0) + drs_max(stepping, loading);
}

/* Of `count` buffers of that many planes, whose cells together have `cell_bytes`. Each is aligned. */
static int64_t host_planes_bytes(const drs_sketch *sketch, int count, int64_t cell_bytes, int64_t planes)
{
    const int64_t padding =
        planes == 0 || drs_plan_pads_to_pages(&sketch->plan) ? 0 : count * sketch->plan.buffers.alignment;
    return times(plane_bytes(sketch, cell_bytes), planes) + padding;
}

static int64_t host_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_buffers *buffers = &sketch->plan.buffers;
    const int fields = demands->updated + demands->coefficients;
    const int64_t home_planes = sketch->plan.tier == DRS_TIER_HOST ? buffers->home_planes : 0;
    const int64_t bytes =
        2 * buffers->staging_bytes + 2 * buffers->mailbox_bytes + buffers->host_view_bytes + buffers->held_bytes +
        buffers->host_tally_bytes + DRS_SAMPLE_SLOTS * buffers->sample_bytes +
        (int64_t)DRS_FLAG_SLOTS * DRS_FLAG_BYTES + DRS_TOKEN_BYTES + fields * buffers->checksum_bytes +
        host_planes_bytes(sketch, 1, demands->updated_bytes, buffers->host_carry_planes) +
        host_planes_bytes(sketch, demands->coefficients, demands->coefficient_bytes, buffers->window_planes) +
        host_planes_bytes(sketch, fields, stored_cell_bytes(sketch), home_planes) +
        host_planes_bytes(sketch, 2 * fields, stored_cell_bytes(sketch), buffers->held_margin_planes);
    return drs_round_up(bytes, PAGE_BYTES);
}

/* Carries stay on the device as far as it has room, unless that would make passes longer than was asked. */
static void size_carries(drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &sketch->plan.buffers;
    const int64_t planes = 2 * lag_planes(sketch, plan->sweep_steps) + 2 * demands->view_reach[2];
    const int64_t cap = demands->problem->machine.pass_steps;
    const int64_t room =
        (device_budget(plan) - device_bytes(sketch)) / plane_bytes(sketch, drs_max(demands->updated_bytes, 1));
    if (room > 2 * buffers->widest_carry_planes && (cap == 0 || cap >= plan->sweep_steps))
        buffers->device_carry_planes = drs_min(room, planes);
    if (buffers->device_carry_planes < planes)
        buffers->host_carry_planes = planes - buffers->device_carry_planes + buffers->widest_carry_planes;
}

static bool add_up(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    drs_buffers *buffers = &plan->buffers;
    buffers->device_bytes = device_bytes(sketch);
    buffers->host_bytes = host_bytes(sketch);
    buffers->scratch_bytes =
        times(buffers->updated_scratch_bytes + buffers->coefficient_scratch_bytes, buffers->scratch_planes);

    plan->device_bytes = buffers->device_bytes;
    plan->host_bytes =
        times(buffers->host_bytes + (machine->device_is_host ? buffers->device_bytes : 0), machine->devices_per_rank);
    plan->scratch_bytes = times(buffers->scratch_bytes, machine->devices_per_rank);
    return plan->device_bytes <= device_budget(plan) && plan->host_bytes <= machine->host_bytes &&
           plan->scratch_bytes <= machine->scratch_bytes;
}

bool drs_sketch_size(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    plan->buffers = (drs_buffers){.alignment = plan->tier == DRS_TIER_DISK ? PAGE_BYTES : DRS_DEVICE_ALIGNMENT};
    size_home(sketch);
    size_rings(sketch);
    size_staging(sketch);
    size_mailboxes(sketch);
    size_observers(sketch);
    if (plan->parks_carries)
        size_carries(sketch);
    return add_up(sketch);
}

/* A resident run holds all that it writes at one step, in pieces that are each aligned. */
static int64_t held_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const int64_t *most = sketch->extents.most;
    const double share = (double)most[0] * (double)most[1] * (double)most[2] / (double)demands->cells;
    const int64_t bytes = times((int64_t)ceil((double)demands->recurring_points * share), demands->real_bytes);
    return bytes == 0 ? 0 : bytes + bytes / 64 + sketch->plan.buffers.piece_bytes + PAGE_BYTES;
}

/* A streamed sweep yields an output a slab at a time. */
static int64_t passing_bytes(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    const int64_t columns = (int64_t)plan->machine.ranks * plan->machine.devices_per_rank;
    const int64_t at_once = times(plane_bytes(sketch, demands->updated_bytes), 2 * plan->slab_planes);
    return drs_min(times(demands->passing_points / columns, demands->real_bytes), at_once) +
           2 * plan->buffers.piece_bytes;
}

void drs_sketch_buffer_outputs(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    drs_buffers *buffers = &plan->buffers;
    const int64_t left = (plan->machine.host_bytes - plan->host_bytes) / plan->machine.devices_per_rank / 2;
    if (plan->tier == DRS_TIER_DEVICE) {
        buffers->held_bytes = drs_round_down(drs_min(left, held_bytes(sketch)), PAGE_BYTES);
    } else {
        const int64_t pieces = drs_min(left, passing_bytes(sketch)) / buffers->piece_bytes;
        buffers->host_view_bytes += drs_round_down(pieces * buffers->piece_bytes, PAGE_BYTES);
    }
    (void)add_up(sketch);
}
