#include "plan/cost/costs.h"

#include "plan/cost/messages.h"
#include "plan/memory/table.h"

#include <math.h>

/* What the scheduler and the queues add to one task, and to one call. */
static const double gpu_task_s = 6e-6, cpu_task_s = 25e-6, call_s = 60e-6;
/* Measured on an H100: copies slow the launches beside them by this share of their own time. */
static const double gpu_interference = 0.05;
static const double host_copy_bytes_per_s = 8e9; /* of one thread */
/* From traces of four processes on an H100: to switch from one to another, and for a small task that holds the GPU. */
static const double context_switch_s = 150e-6, exclusive_task_s = 17e-6;
/* From a request to the disk until its staging is free again, and what sleeping adds at most. */
static const double disk_request_s = 200e-6, longest_pause_s = 1.5e-3;
/* What the system takes to serve a busy disk, fitted to runs on two virtual cores. */
static const double busy_disk_cores = 0.7;
/* On an H100, columns that are cut across x ran as if each row were this much longer. */
static const double cut_row_bytes = 160;

enum {
    STRIPS_PER_LAUNCH = 16,
    TASKS_PER_CHUNK = 3 /* on its way from or to the disk: the request, its checksum and a copy */
};

static double task_s(const drs_plan *plan)
{
    return plan->machine.device.is_gpu ? gpu_task_s : cpu_task_s;
}

static int sides(const drs_sketch *sketch, int axis)
{
    return drs_plan_sides(&sketch->demands->problem->grid, &sketch->plan, axis);
}

/* Columns that share a device add up their times, so there the mean one counts and not the largest. */
static double widened_sides(const drs_sketch *sketch, int axis)
{
    const double cuts = drs_plan_cuts(&sketch->plan, axis);
    const bool adds_up = cuts > 2 && cuts <= sketch->plan.machine.device_sharers;
    return sides(sketch, axis) * (adds_up && !sketch->demands->problem->grid.periodic[axis] ? 1 - 1 / cuts : 1);
}

/* The box that a launch writes, with the cells that are computed again to put off an exchange: that share of the
 * most, but the mean of a streamed column's margins. */
static void computed_extents(const drs_sketch *sketch, double share, int64_t extent[DRS_AXES])
{
    const drs_plan *plan = &sketch->plan;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t ahead =
            drs_max(drs_plan_exchange_steps(plan, axis) - plan->kernel.depth, 0) * sketch->demands->reach[axis];
        extent[axis] = sketch->extents.most[axis] + llround((axis < drs_plan_exchanged_axes(plan) ? share : 0.5) *
                                                            widened_sides(sketch, axis) * (double)ahead);
    }
}

/* With stages, that many mean iterations. */
static double kernels_s(const drs_sketch *sketch, const int64_t tile[DRS_AXES], int steps)
{
    const drs_plan *plan = &sketch->plan;
    const drs_operations *operations = &sketch->demands->operations;
    if (!operations->has_stages)
        return drs_kernel_launch_s(sketch->demands->problem, &plan->machine.device, &plan->kernel, tile, steps);
    double step_s = 0;
    for (int o = 0; o < operations->count; o++) {
        const drs_operation *operation = &operations->items[o];
        const drs_kernel_choice kernel = drs_plan_kernel(plan, o);
        const double each_s =
            drs_kernel_launch_s(operation->problem, &plan->machine.device, &kernel, tile, kernel.depth);
        step_s += drs_operation_frequency(operation) * fmax(each_s, task_s(plan)) / kernel.depth;
    }
    return steps * step_s / plan->iterations_per_step;
}

static double launch_s(const drs_sketch *sketch, const int64_t extent[DRS_AXES], int64_t planes, int steps)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t tile[DRS_AXES] = {extent[0], extent[1], drs_max(planes, 1)};
    const bool has_cut_rows = plan->machine.device.is_gpu && drs_plan_cuts(plan, 0) > 1;
    const double slowdown = 1 + has_cut_rows * cut_row_bytes / (double)(extent[0] * sketch->demands->real_bytes);
    return kernels_s(sketch, tile, steps) * slowdown / plan->machine.kernel_speed;
}

/* One level of a sweep, over the whole column. */
static double widened_level_s(const drs_sketch *sketch, int steps, double share)
{
    const drs_plan *plan = &sketch->plan;
    int64_t extent[DRS_AXES];
    computed_extents(sketch, share, extent);
    const bool resident = plan->tier == DRS_TIER_DEVICE;
    const int64_t tile = drs_min(drs_divide_up(resident ? extent[2] : plan->slab_planes, plan->parts), extent[2]);
    const double tiles = (double)extent[2] / (double)tile;
    /* Skewing cuts one more tile. */
    return tiles * fmax(launch_s(sketch, extent, tile, steps), task_s(plan)) +
           (resident ? 0 : launch_s(sketch, extent, 1, steps));
}

/* Time jumps where a box needs another row of tiles, so the mean box would not do. */
static double level_s(const drs_sketch *sketch, int steps)
{
    const int64_t samples = drs_min(sketch->plan.exchange_steps / sketch->plan.kernel.depth, 4);
    double seconds = 0;
    for (int64_t i = 0; i < samples; i++)
        seconds += widened_level_s(sketch, steps, (double)i / (double)drs_max(samples - 1, 1));
    return seconds / (double)samples;
}

static double monitors_s(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_monitors *monitors = &demands->problem->monitors;
    if (monitors->count == 0)
        return 0;
    const int64_t *most = sketch->extents.most;
    const int64_t every = monitors->every > 0 ? drs_min(monitors->every, demands->halt_steps) : demands->halt_steps;
    const double cell_bytes = 1.5 * demands->updated_bytes;
    return (cell_bytes * (double)(most[0] * most[1] * most[2]) / sketch->plan.machine.device.memory_bytes_per_s +
            3 * task_s(&sketch->plan)) /
           ((double)every * demands->iterations_per_step);
}

/* Launches end at observed steps and with the sweep, so some are shallow. */
static double launches_s(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t run = drs_min(sketch->demands->observe_steps, plan->sweep_steps), full = run / plan->kernel.depth;
    const int rest = (int)(run % plan->kernel.depth);
    const double run_s =
        (full > 0 ? (double)full * level_s(sketch, plan->kernel.depth) : 0) + (rest > 0 ? level_s(sketch, rest) : 0);
    const double sweep_s = (sketch->demands->problem->probe_count > 0 ? 8 : 1) * task_s(plan);
    return (run_s / (double)run + monitors_s(sketch) + sweep_s / (double)plan->sweep_steps) *
           plan->machine.device_sharers;
}

/* Bytes per step that a column gets across an axis. */
static double face_bytes(const drs_sketch *sketch, int axis)
{
    int64_t extent[DRS_AXES];
    computed_extents(sketch, 0.5, extent);
    const int64_t *most = sketch->extents.most;
    const drs_plan *plan = &sketch->plan;
    const double planes = (double)(plan->tier == DRS_TIER_DEVICE ? most[2] : extent[2]);
    const double cells =
        axis == 2 ? (double)plan->layout.plane_cells : planes * (double)(axis == 0 ? most[1] : 2 * extent[0] - most[0]);
    return cells * sides(sketch, axis) * drs_sketch_face_cell_bytes(sketch, axis, drs_plan_exchange_steps(plan, axis));
}

/* Bytes per step that a rank gets from others across an axis. */
static double network_bytes(const drs_sketch *sketch, int axis)
{
    const drs_plan *plan = &sketch->plan;
    if (plan->ranks[axis] == 1 || sides(sketch, axis) == 0)
        return 0;
    const bool one_side = plan->ranks[axis] == 2 && !sketch->demands->problem->grid.periodic[axis];
    return face_bytes(sketch, axis) / sides(sketch, axis) * (one_side ? 1 : 2) * plan->machine.devices_per_rank /
           plan->devices[axis];
}

typedef struct {
    double device_s;                    /* per step, taken from the launches */
    double copies_s, network_s, peer_s; /* per step: through the host, and beside that between GPUs */
    double latency_s;                   /* per exchange */
} exchange_cost;

static double transfer_s(const exchange_cost *cost)
{
    return fmax(cost->copies_s + cost->network_s, cost->peer_s);
}

/* Each face is charged to the link that it crosses. The ranks of a node share its link to the others. */
static void add_messages(const drs_sketch *sketch, int axis, exchange_cost *cost)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    const drs_links *links = &machine->links;
    const drs_crossings *crossings = &plan->crossings;
    const double bytes = face_bytes(sketch, axis), side_bytes = bytes / sides(sketch, axis);
    const double leaving_node = side_bytes * crossings->of_node[axis] * machine->devices_per_rank / plan->devices[axis];
    cost->network_s += leaving_node / (links->network_bytes_per_s * drs_machine_most_node_ranks(machine));
    if (drs_plan_copies_between_peers(plan, axis)) {
        const double leaving = side_bytes * fmin(crossings->of_rank[axis], plan->devices[axis] > 1 ? 1 : 2);
        cost->copies_s += leaving / links->pcie_bytes_per_s;
        cost->peer_s += (bytes - leaving) / links->peer_bytes_per_s;
        return;
    }
    const double staying = fmax(network_bytes(sketch, axis) - leaving_node / crossings->ranks, 0);
    cost->copies_s += bytes / links->pcie_bytes_per_s;
    if (machine->nodes == 1)
        cost->network_s += staying / links->network_bytes_per_s;
    else
        cost->copies_s += staying / host_copy_bytes_per_s;
}

static void add_axis(const drs_sketch *sketch, int axis, exchange_cost *cost)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    const double bytes = face_bytes(sketch, axis), sent = network_bytes(sketch, axis);
    if (bytes == 0)
        return;
    /* Strips across x use a small part of each cache line, and those that are sent are copied twice. */
    const double waste = axis == 0 ? 1 + 128 / (double)(plan->halo[0] * sketch->demands->real_bytes) : 1;
    const double copies = sent > 0 && axis < 2 ? 2 : 1;
    cost->device_s += 2 * copies * bytes * waste * machine->device_sharers / machine->device.memory_bytes_per_s;
    if (sent > 0) {
        add_messages(sketch, axis, cost);
    } else if (axis == 2 && plan->tier != DRS_TIER_DEVICE) {
        cost->copies_s += bytes * machine->devices_per_rank / host_copy_bytes_per_s;
    } else if (plan->devices[axis] > 1 && machine->device.is_gpu && machine->device_sharers == 1) {
        const drs_links *links = &machine->links;
        cost->peer_s += bytes / (links->peer_bytes_per_s > 0 ? links->peer_bytes_per_s : links->pcie_bytes_per_s);
    }
    const double hops = sent > 0 ? 6 : drs_plan_cuts(plan, axis) > 1 ? 4 : 1;
    cost->latency_s = fmax(cost->latency_s, hops * task_s(plan) + (sent > 0 ? machine->links.network_latency_s : 0));
}

/* What it takes from the device to send and take a part's planes, however few. */
static double handling_s(const drs_plan *plan, int tasks)
{
    const drs_machine *machine = &plan->machine;
    return machine->device_sharers *
           (machine->ranks_take_turns ? context_switch_s + tasks * exclusive_task_s : tasks * task_s(plan) / 2);
}

/* The share of a column's launches that run between the end of a part and the next launch that needs its halos. Parts
 * that lean need only their own, but grow and shrink at the column's ends. When they start upright again with a new
 * sweep, and always in a sliding column, each needs those of the next part too. */
static double hiding_share(const drs_sketch *sketch, bool needs_next_part)
{
    const drs_plan *plan = &sketch->plan;
    const double others = fmax(1 - (1.0 + needs_next_part) / plan->parts, 0);
    if (plan->update == DRS_UPDATE_SLIDING) /* it takes all its slabs through one launch at a time */
        return others * plan->kernel.depth / (double)plan->exchange_steps;
    if (plan->tier != DRS_TIER_DEVICE || needs_next_part)
        return others;
    const double drift = (double)(plan->sweep_steps * sketch->demands->reach[2]) / (double)sketch->extents.least[2];
    return fmax(others - drift / 4, 0);
}

/* Messages vary in their time, so some are late even when the mean has room to spare. The other columns that share the
 * device are advanced meanwhile too. */
static double late_s(const drs_plan *plan, double message_s, double share)
{
    const double hidden_s = plan->costs.launches_s * (1 - (1 - share) / plan->machine.device_sharers);
    return fmax(fmax(0, message_s - hidden_s), (message_s - hidden_s / 2) / 4);
}

/* Per step, for a part's halos. A sliding column's last may have had to queue behind the others. */
static double halos_late_s(const drs_sketch *sketch, double part_s, double all_parts_s)
{
    const drs_plan *plan = &sketch->plan;
    if (plan->update == DRS_UPDATE_SLIDING) {
        const double launch_s =
            plan->costs.launches_s / plan->machine.device_sharers * plan->kernel.depth / (double)plan->exchange_steps;
        const double queued_s = fmax(all_parts_s - launch_s, 0) * (1 - 1.0 / plan->parts);
        return late_s(plan, part_s + queued_s, hiding_share(sketch, true));
    }
    const double usual_s = late_s(plan, part_s, hiding_share(sketch, false));
    const double first_s = late_s(plan, part_s, hiding_share(sketch, plan->tier == DRS_TIER_DEVICE));
    return usual_s + fmin((double)plan->exchange_steps / (double)plan->sweep_steps, 1) * (first_s - usual_s);
}

/* Whether each margin of a resident column leaves as soon as the part at its end is made: see drs_site_descends. */
static bool hides_margins(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t reach = sketch->demands->reach[2], cuts = drs_plan_cuts(plan, 2);
    const bool is_periodic = sketch->demands->problem->grid.periodic[2];
    const int64_t lost = plan->update == DRS_UPDATE_SLIDING ? plan->halo[2] : plan->sweep_steps * reach / 2;
    const int64_t needed = drs_max(plan->exchange_steps, 2 * (int64_t)plan->kernel.depth) * reach;
    return (cuts == 2 && !is_periodic) ||
           (!(is_periodic && cuts % 2) && sketch->extents.least[2] / plan->parts - lost >= needed);
}

/* Of a part's halos: a launch to pack and one to unpack, and a copy for each neighbour. Those within a rank take two
 * launches each, and a column that is its own neighbour copies its strips in a few. */
static int halo_tasks(const drs_sketch *sketch)
{
    const int neighbours = (sides(sketch, 0) + 1) * (sides(sketch, 1) + 1) - 1;
    if (!drs_sketch_trades_halos(sketch))
        return 1 + neighbours * sketch->demands->updated / STRIPS_PER_LAUNCH;
    return sketch->plan.devices[0] * sketch->plan.devices[1] > 1 ? 2 * neighbours + 1 : neighbours + 2;
}

/* A streamed column waits for its margins before each sweep. */
static double streamed_margins_s(const drs_sketch *sketch, const exchange_cost *margins)
{
    const drs_plan *plan = &sketch->plan;
    double wait_s = margins->latency_s / (double)plan->sweep_steps + transfer_s(margins);
    if (plan->tier == DRS_TIER_DISK) /* they are read, and unless they stay on the host, written */
        wait_s += (plan->margins_on_host ? 1 : 2) * face_bytes(sketch, 2) * plan->machine.devices_per_rank /
                  plan->machine.links.disk_bytes_per_s;
    return wait_s;
}

static void cost_exchanges(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_costs *costs = &sketch->plan.costs;
    exchange_cost halos = {0}, margins = {0};
    add_axis(sketch, 0, &halos);
    add_axis(sketch, 1, &halos);
    add_axis(sketch, 2, &margins);
    const bool resident = plan->tier == DRS_TIER_DEVICE;
    const double slabs = resident ? 1 : fmax(1, (double)sketch->extents.most[2] / (double)plan->slab_planes);
    const double exchanges = slabs / (double)drs_plan_exchange_steps(plan, 0);
    const double part_s = exchanges * halos.latency_s + transfer_s(&halos) / plan->parts;
    double wait_s = 0, end_s = part_s;
    if (halos.device_s > 0) {
        wait_s = halos_late_s(sketch, part_s, transfer_s(&halos));
        costs->halo_wait_s += exchanges * plan->parts * handling_s(plan, halo_tasks(sketch)) +
                              costs->interference * (halos.copies_s + halos.peer_s);
    }
    if (margins.device_s > 0 && resident) {
        /* A margin follows the halos of the part at its end. With one part, both go at once. */
        const bool hides = hides_margins(sketch);
        end_s +=
            exchanges * margins.latency_s + transfer_s(&margins) / (hides && plan->parts > 1 ? sides(sketch, 2) : 1);
        wait_s = fmax(wait_s, late_s(plan, end_s, hides ? hiding_share(sketch, false) : 0));
        costs->halo_wait_s += costs->interference * (margins.copies_s + margins.peer_s);
    } else if (margins.device_s > 0) {
        wait_s += streamed_margins_s(sketch, &margins);
    }
    if (margins.device_s > 0)
        costs->halo_wait_s += handling_s(plan, 2) / (double)drs_plan_exchange_steps(plan, 2);
    costs->halo_wait_s += wait_s + halos.device_s + margins.device_s;
    costs->network_s = halos.network_s + margins.network_s;
    costs->halo_copies_s = fmax(halos.copies_s + margins.copies_s, halos.peer_s + margins.peer_s);
    /* What is sent ahead travels while the monitors are taken. */
    const drs_monitors *monitors = &sketch->demands->problem->monitors;
    const double tallies_s = monitors_s(sketch) * (double)monitors->every * sketch->demands->iterations_per_step;
    costs->start_s += fmax(end_s / exchanges - (plan->sends_ahead && monitors->are_held ? tallies_s : 0), 0);
}

/* Bytes that one column moves. */
typedef struct {
    double in, out, read, written;        /* per sweep: to and from the device, and from and to scratch */
    double unread, unwritten;             /* of the last two, since they stay in host memory between rounds */
    double carried_in, carried_on_device; /* per step */
} stream_bytes;

static void add_streamed(const drs_sketch *sketch, const drs_field_kind *kind, stream_bytes *bytes)
{
    const drs_grid *grid = &sketch->demands->problem->grid;
    const drs_plan *plan = &sketch->plan;
    const drs_sizes *sizes = &plan->sizes;
    const drs_field *field = kind->field;
    const double plane_bytes = kind->count * (double)drs_plan_plane_bytes(grid, plan, field);
    const double planes = (double)drs_kept_most(grid, field, 2, sketch->extents.most[2]);
    bytes->in += plane_bytes * (double)drs_kept_most(grid, field, 2, sizes->home_planes);
    bytes->out += field->updated * plane_bytes * planes;
    if (field->updated && plan->tier == DRS_TIER_DISK)
        bytes->written += kind->count * (double)drs_sketch_scratch_plane_bytes(sketch, field) * planes;
    if (!plan->parks_carries)
        return;
    const double scratch_bytes = kind->count * (double)drs_sketch_scratch_plane_bytes(sketch, field);
    if (drs_plan_retains(plan, field)) {
        bytes->unread += scratch_bytes * (double)sizes->retained_planes;
        bytes->unwritten += scratch_bytes * (double)sizes->retained_planes;
    } else if (!field->updated && sizes->retained_planes > 0) {
        bytes->unread += scratch_bytes * planes * fmin((double)sizes->window_planes / (double)sizes->home_planes, 1);
    }
    const double reach_bytes = plane_bytes * (double)sketch->demands->reach[2] * planes / (double)plan->slab_planes;
    const double on_device = !field->updated || drs_plan_parks_by_parity(grid, plan, field)
                                 ? 0
                                 : (double)sizes->device_carry_planes /
                                       (double)drs_max(1, sizes->device_carry_planes + sizes->host_carry_planes);
    bytes->carried_in += (field->updated ? 2 : 1) * reach_bytes * (1 - on_device);
    bytes->carried_on_device += 2 * reach_bytes * on_device;
}

static stream_bytes streamed(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    stream_bytes bytes = {.read = (double)sketch->plan.sizes.tier_bytes[DRS_TIER_DISK]};
    for (const drs_field_kind *kind = demands->kinds; kind < demands->kinds + demands->kind_count; kind++)
        if (kind->field->stored)
            add_streamed(sketch, kind, &bytes);
    return bytes;
}

/* Of one column. Staging is refilled only once a request is noticed to be done, which beside a long kernel on the CPU
 * takes a while (task/pump.c). */
static double disk_bytes_per_s(const drs_sketch *sketch, double slab_bytes, double slab_launch_s)
{
    const drs_machine *machine = &sketch->plan.machine;
    const double delay_s = disk_request_s + (machine->device.is_gpu ? 0 : fmin(slab_launch_s, longest_pause_s));
    const double in_flight = 2 * fmin((double)sketch->plan.sizes.staging_bytes, slab_bytes) + 1;
    return 1 / (machine->devices_per_rank / machine->links.disk_bytes_per_s + delay_s / in_flight);
}

static void cost_disk(drs_sketch *sketch, const stream_bytes *bytes, double slabs)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    drs_costs *costs = &sketch->plan.costs;
    const double rate = disk_bytes_per_s(sketch, bytes->out / slabs, costs->launches_s * plan->kernel.depth / slabs);
    costs->read_s = bytes->read / rate;
    costs->write_s = bytes->written / rate;
    costs->retained_reads = bytes->unread / fmax(bytes->read, 1);
    costs->retained_writes = bytes->unwritten / fmax(bytes->written, 1);
    if (plan->parks_carries && !plan->overlaps_slabs)
        costs->early_reads =
            fmin((double)(plan->sizes.staging_bytes + plan->sizes.read_ahead_bytes) * slabs / bytes->in, 1);
    if (machine->device.is_gpu)
        return;
    /* A CPU serves the disk with the cores that run its launches. */
    const double byte_s = TASKS_PER_CHUNK * cpu_task_s / (double)plan->sizes.chunk_bytes +
                          (1 + plan->trims_planes) / host_copy_bytes_per_s;
    const double node_threads =
        machine->device.processors * machine->devices_per_rank * (double)machine->ranks / machine->nodes;
    costs->disk_contention = busy_disk_cores / node_threads;
    costs->chores_s = machine->device_sharers * byte_s * (bytes->read + bytes->written) / 2;
}

static void cost_streaming(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    drs_costs *costs = &sketch->plan.costs;
    const stream_bytes bytes = streamed(sketch);
    const double planes = (double)sketch->extents.most[2], slabs = fmax(1, planes / (double)plan->slab_planes);
    costs->upload_s = bytes.in / machine->links.pcie_bytes_per_s + slabs * task_s(plan);
    costs->download_s = bytes.out / machine->links.pcie_bytes_per_s + slabs * task_s(plan);
    if (plan->parks_carries) {
        costs->carries_s =
            bytes.carried_in / machine->links.pcie_bytes_per_s + slabs * task_s(plan) / plan->kernel.depth;
        costs->launches_s += 4 * bytes.carried_on_device / machine->device.memory_bytes_per_s;
    }
    if (plan->tier == DRS_TIER_DISK)
        cost_disk(sketch, &bytes, slabs);
    costs->lag_share = (double)sketch->demands->reach[2] / planes;
    costs->start_s += (fmax(costs->upload_s, costs->read_s) + fmax(costs->download_s, costs->write_s)) / slabs;
}

void drs_sketch_cost(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    plan->costs =
        (drs_costs){.launches_s = launches_s(sketch),
                    .interference = plan->machine.device.is_gpu ? gpu_interference : 1,
                    .start_s = call_s + 2 * log2(plan->machine.ranks) * plan->machine.links.network_latency_s};
    cost_exchanges(sketch);
    if (plan->tier != DRS_TIER_DEVICE)
        cost_streaming(sketch);
    plan->stepping_s = drs_plan_halting_seconds(plan, plan->steps, sketch->demands->halt_steps);
}

static int64_t whole_bytes(double bytes)
{
    return (int64_t)fmin(bytes, 9e18);
}

drs_traffic drs_sketch_traffic(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t halt = plan->halt_steps, runs = plan->steps / halt;
    const double steps = (double)drs_plan_iterations(plan, plan->steps);
    const double columns = (double)plan->machine.ranks * plan->machine.devices_per_rank;
    const double sweeps = (double)(runs * drs_divide_up(drs_plan_iterations(plan, halt), plan->sweep_steps) +
                                   drs_divide_up(drs_plan_iterations(plan, plan->steps % halt), plan->sweep_steps));
    const drs_message_bytes sent = drs_sketch_messages(sketch);
    const stream_bytes bytes = plan->tier == DRS_TIER_DEVICE ? (stream_bytes){0} : streamed(sketch);
    const double carried = columns * steps * bytes.carried_in;
    return (drs_traffic){.to_device = whole_bytes(columns * sweeps * bytes.in + carried + sent.through_host),
                         .from_device = whole_bytes(columns * sweeps * bytes.out + carried + sent.through_host),
                         .disk_read = whole_bytes(columns * sweeps * (bytes.read - bytes.unread)),
                         .disk_written = whole_bytes(columns * sweeps * (bytes.written - bytes.unwritten)),
                         .network = whole_bytes(sent.between_ranks),
                         .between_nodes = whole_bytes(sent.between_nodes)};
}
