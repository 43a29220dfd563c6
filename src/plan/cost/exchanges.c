#include "plan/cost/exchanges.h"

#include "plan/cost/launches.h"
#include "plan/cost/messages.h"

#include <math.h>

/* From traces of four processes on an H100: to switch from one to another, and for a small task that holds the GPU. */
static const double context_switch_s = 150e-6, exclusive_task_s = 17e-6;

enum {
    STRIPS_PER_LAUNCH = 16
};

/* Bytes per step that a column gets across an axis. */
static double face_bytes(const drs_sketch *sketch, int axis)
{
    int64_t extent[DRS_AXES];
    drs_sketch_computed_extents(sketch, 0.5, extent);
    const int64_t *most = sketch->extents.most;
    const drs_plan *plan = &sketch->plan;
    const double planes = (double)(plan->tier == DRS_TIER_DEVICE ? most[2] : extent[2]);
    const double cells =
        axis == 2 ? (double)plan->layout.plane_cells : planes * (double)(axis == 0 ? most[1] : 2 * extent[0] - most[0]);
    return cells * drs_sketch_sides(sketch, axis) *
           drs_sketch_face_cell_bytes(sketch, axis, drs_plan_exchange_steps(plan, axis));
}

/* Bytes per step that a rank gets from others across an axis. */
static double network_bytes(const drs_sketch *sketch, int axis)
{
    const drs_plan *plan = &sketch->plan;
    if (plan->ranks[axis] == 1 || drs_sketch_sides(sketch, axis) == 0)
        return 0;
    const bool one_side = plan->ranks[axis] == 2 && !sketch->demands->problem->grid.periodic[axis];
    return face_bytes(sketch, axis) / drs_sketch_sides(sketch, axis) * (one_side ? 1 : 2) *
           plan->machine.devices_per_rank / plan->devices[axis];
}

typedef struct {
    bool exists;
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
    const double bytes = face_bytes(sketch, axis), side_bytes = bytes / drs_sketch_sides(sketch, axis);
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
        cost->copies_s += staying / drs_host_copy_bytes_per_s;
}

/* Their share, in a streamed column: see drs_plan_wraps_margin. */
static double copied_margins(const drs_plan *plan)
{
    return drs_plan_cuts(plan, 2) == 1 ? 0.5 : 1;
}

static void add_axis(const drs_sketch *sketch, int axis, exchange_cost *cost)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    const double bytes = face_bytes(sketch, axis), sent = network_bytes(sketch, axis);
    if (bytes == 0)
        return;
    /* Strips across x use a small part of each cache line, and those that are sent are copied twice. Room to
     * stretch makes them no wider. */
    const double strip_bytes = (double)(plan->halo[0] * sketch->demands->real_bytes) / fmax(plan->most_stretch, 1);
    const double waste = axis == 0 ? 1 + 128 / strip_bytes : 1;
    /* Margins that a GPU of its own sends are only copied beside its launches, which `interference` allows for. */
    const bool needs_no_launch = sent > 0 && axis == 2 && machine->device.is_gpu && machine->device_sharers == 1;
    const double copies = needs_no_launch ? 0 : sent > 0 && axis < 2 ? 2 : 1;
    cost->exists = true;
    cost->device_s += 2 * copies * bytes * waste * machine->device_sharers / machine->device.memory_bytes_per_s;
    if (sent > 0) {
        add_messages(sketch, axis, cost);
    } else if (axis == 2 && plan->tier != DRS_TIER_DEVICE) {
        cost->copies_s += bytes * copied_margins(plan) * machine->devices_per_rank / drs_host_copy_bytes_per_s;
    } else if (plan->devices[axis] > 1 && machine->device.is_gpu && machine->device_sharers == 1) {
        const drs_links *links = &machine->links;
        cost->peer_s += bytes / (links->peer_bytes_per_s > 0 ? links->peer_bytes_per_s : links->pcie_bytes_per_s);
    }
    const double hops = sent > 0 ? 6 : drs_plan_cuts(plan, axis) > 1 ? 4 : 1;
    cost->latency_s =
        fmax(cost->latency_s, hops * drs_task_s(plan) + (sent > 0 ? machine->links.network_latency_s : 0));
}

/* What it takes from the device to send and take a part's planes, however few. */
static double handling_s(const drs_plan *plan, int tasks)
{
    const drs_machine *machine = &plan->machine;
    return machine->device_sharers *
           (machine->ranks_take_turns ? context_switch_s + tasks * exclusive_task_s : tasks * drs_task_s(plan) / 2);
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
    const int corners = drs_sketch_sends_corners(sketch, drs_plan_exchange_steps(&sketch->plan, 0)) *
                        drs_sketch_sides(sketch, 0) * drs_sketch_sides(sketch, 1);
    const int neighbours = drs_sketch_sides(sketch, 0) + drs_sketch_sides(sketch, 1) + corners;
    if (!drs_sketch_trades_halos(sketch))
        return 1 + neighbours * sketch->demands->updated / STRIPS_PER_LAUNCH;
    return sketch->plan.devices[0] * sketch->plan.devices[1] > 1 ? 2 * neighbours + 1 : neighbours + 2;
}

/* A streamed column waits for its margins before each sweep, but not for one that it gives itself for the sweep's end.
 */
static double streamed_margins_s(const drs_sketch *sketch, const exchange_cost *margins)
{
    const drs_plan *plan = &sketch->plan;
    double wait_s = margins->latency_s / (double)plan->sweep_steps + (drs_plan_cuts(plan, 2) > 1) * transfer_s(margins);
    if (plan->tier == DRS_TIER_DISK) /* they are read, and unless they stay on the host, written */
        wait_s += (plan->margins_on_host ? 1 : 2 * copied_margins(plan)) * face_bytes(sketch, 2) *
                  plan->machine.devices_per_rank / plan->machine.links.disk_bytes_per_s;
    return wait_s;
}

void drs_sketch_cost_exchanges(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_costs *costs = &sketch->plan.costs;
    drs_overheads *overheads = &costs->overheads;
    exchange_cost halos = {0}, margins = {0};
    add_axis(sketch, 0, &halos);
    add_axis(sketch, 1, &halos);
    add_axis(sketch, 2, &margins);
    const bool resident = plan->tier == DRS_TIER_DEVICE;
    const double slabs = resident ? 1 : fmax(1, (double)sketch->extents.most[2] / (double)plan->slab_planes);
    const double exchanges = slabs / (double)drs_plan_exchange_steps(plan, 0);
    const double part_s = exchanges * halos.latency_s + transfer_s(&halos) / plan->parts;
    double wait_s = 0, end_s = part_s;
    if (halos.exists) {
        wait_s = halos_late_s(sketch, part_s, transfer_s(&halos));
        overheads->handling_s = exchanges * plan->parts * handling_s(plan, halo_tasks(sketch));
        overheads->slowed_s = costs->interference * (halos.copies_s + halos.peer_s);
    }
    if (margins.exists && resident) {
        /* A margin follows the halos of the part at its end. With one part, both go at once. */
        const bool hides = hides_margins(sketch);
        end_s += exchanges * margins.latency_s +
                 transfer_s(&margins) / (hides && plan->parts > 1 ? drs_sketch_sides(sketch, 2) : 1);
        wait_s = fmax(wait_s, late_s(plan, end_s, hides ? hiding_share(sketch, false) : 0));
        overheads->slowed_s += costs->interference * (margins.copies_s + margins.peer_s);
    } else if (margins.exists) {
        wait_s += streamed_margins_s(sketch, &margins);
    }
    if (margins.exists)
        overheads->handling_s += handling_s(plan, 2) / (double)drs_plan_exchange_steps(plan, 2);
    overheads->packing_s = halos.device_s + margins.device_s;
    costs->halo_wait_s = overheads->packing_s + overheads->slowed_s + overheads->handling_s + wait_s;
    costs->network_s = halos.network_s + margins.network_s;
    costs->halo_copies_s = fmax(halos.copies_s + margins.copies_s, halos.peer_s + margins.peer_s);
    /* What is sent ahead travels while the monitors are taken. */
    const drs_monitors *monitors = &sketch->demands->problem->monitors;
    const double tallies_s =
        drs_sketch_monitors_s(sketch) * (double)monitors->every * sketch->demands->iterations_per_step;
    costs->start_s += fmax(end_s / exchanges - (plan->sends_ahead && monitors->are_held ? tallies_s : 0), 0);
}
