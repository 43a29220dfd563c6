#include "plan/cost/costs.h"

#include "plan/cost/exchanges.h"
#include "plan/cost/launches.h"
#include "plan/cost/messages.h"
#include "plan/memory/table.h"

#include <math.h>

/* What the scheduler and the queues add to one call. */
static const double call_s = 60e-6;
/* Measured on an H100: copies slow the launches beside them by this share of their own time. */
static const double gpu_interference = 0.05;
/* From a request to the disk until its staging is free again, and what sleeping adds at most. */
static const double disk_request_s = 200e-6, longest_pause_s = 1.5e-3;
/* What the system takes to serve a busy disk, fitted to runs on two virtual cores. */
static const double busy_disk_cores = 0.7;

enum {
    TASKS_PER_CHUNK = 3 /* on its way from or to the disk: the request, its checksum and a copy */
};

/* Bytes that one column moves. */
typedef struct {
    double in, out, read, written;        /* per sweep: to and from the device, and from and to scratch */
    double unread, unwritten;             /* of the last two, since they stay in host memory between rounds */
    double carried_in, carried_on_device; /* per step */
    double carried_on_ramps;              /* likewise, all of it over PCIe */
    double buffered;                      /* on the way from and to scratch, at most */
} stream_bytes;

/* Of the slabs on ramps. */
static double thickening(const drs_plan *plan)
{
    return fmax((double)plan->sizes.ramp_slab_planes / (double)plan->slab_planes, 1);
}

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
    if (drs_field_may_be_retained(field)) {
        bytes->unread += scratch_bytes * (double)sizes->retained_planes;
        bytes->unwritten += scratch_bytes * (double)sizes->retained_planes;
        bytes->buffered += scratch_bytes * (double)plan->spare_slots;
    } else if (!field->updated && sizes->retained_planes > 0) {
        bytes->unread += scratch_bytes * planes * fmin((double)sizes->window_planes / (double)sizes->home_planes, 1);
    }
    const double reach_bytes = plane_bytes * (double)sketch->demands->reach[2] * planes / (double)plan->slab_planes;
    const double on_device = drs_plan_parks_in_slots(grid, plan, field)
                                 ? (double)sizes->device_carry_planes / (double)drs_max(sizes->carry_planes, 1)
                                 : 0;
    bytes->carried_in += (field->updated ? 2 : 1) * reach_bytes * (1 - on_device);
    bytes->carried_on_device += 2 * reach_bytes * on_device;
    /* The first thick slab fetches all carries, which is twice their mean over a ramp. */
    if (plan->ramp_slabs > 0)
        bytes->carried_on_ramps +=
            (field->updated ? 2 : 1) * reach_bytes * (1 + 1.0 / plan->ramp_slabs) / thickening(plan);
}

static stream_bytes streamed(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    stream_bytes bytes = {.read = (double)sketch->plan.sizes.tier_bytes[DRS_TIER_DISK],
                          .buffered = (double)sketch->plan.sizes.staging_bytes};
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
    costs->early_s = plan->parks_carries ? bytes->buffered * slabs / rate : 0;
    if (machine->device.is_gpu)
        return;
    /* A CPU serves the disk with the cores that run its launches. */
    const double byte_s = TASKS_PER_CHUNK * drs_task_s(plan) / (double)plan->sizes.chunk_bytes +
                          (1 + plan->trims_planes) / drs_host_copy_bytes_per_s;
    const double node_threads =
        machine->device.processors * machine->devices_per_rank * (double)machine->ranks / machine->nodes;
    costs->disk_contention = busy_disk_cores / node_threads;
    costs->chores_s = machine->device_sharers * byte_s * (bytes->read + bytes->written) / 2;
}

static double carries_s(const drs_plan *plan, double bytes, double slabs)
{
    return bytes / plan->machine.links.pcie_bytes_per_s + slabs * drs_task_s(plan) / plan->kernel.depth;
}

static void cost_ramps(drs_sketch *sketch, const stream_bytes *bytes, double slabs)
{
    const drs_plan *plan = &sketch->plan;
    drs_costs *costs = &sketch->plan.costs;
    costs->ramp_launches_s = costs->launches_s;
    costs->ramp_carries_s = costs->carries_s;
    costs->ramp_early_s = costs->early_s / thickening(plan);
    if (plan->ramp_slabs == 0)
        return;
    drs_sketch thick = *sketch;
    thick.plan.slab_planes = drs_max(plan->sizes.ramp_slab_planes, plan->slab_planes);
    costs->ramp_launches_s = drs_sketch_launches_s(&thick);
    costs->ramp_carries_s = carries_s(plan, bytes->carried_on_ramps, slabs / thickening(plan));
}

static void cost_streaming(drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const drs_machine *machine = &plan->machine;
    drs_costs *costs = &sketch->plan.costs;
    const stream_bytes bytes = streamed(sketch);
    const double planes = (double)sketch->extents.most[2], slabs = fmax(1, planes / (double)plan->slab_planes);
    costs->upload_s = bytes.in / machine->links.pcie_bytes_per_s + slabs * drs_task_s(plan);
    costs->download_s = bytes.out / machine->links.pcie_bytes_per_s + slabs * drs_task_s(plan);
    if (plan->parks_carries) {
        costs->carries_s = carries_s(plan, bytes.carried_in, slabs);
        costs->launches_s += 4 * bytes.carried_on_device / machine->device.memory_bytes_per_s;
    }
    if (plan->tier == DRS_TIER_DISK)
        cost_disk(sketch, &bytes, slabs);
    cost_ramps(sketch, &bytes, slabs);
    costs->lag_share = (double)sketch->demands->reach[2] / planes;
    const double fill_s = fmax(costs->upload_s, costs->read_s) / slabs;
    costs->start_s += fill_s + fmax(costs->download_s, costs->write_s) / slabs;
    costs->drain_s = plan->halo[2] > 0 && plan->overlaps_slabs ? fill_s : 0;
}

/* A resident run that keeps records ends a call at each check for NaN. */
static double calls_per_step(const drs_sketch *sketch)
{
    const drs_problem *problem = sketch->demands->problem;
    const int64_t intervals[] = {problem->probe_count > 0 ? problem->probe_every : 0, problem->monitors.every};
    double calls = 0;
    for (int i = 0; i < 2 && sketch->plan.tier == DRS_TIER_DEVICE; i++)
        if (intervals[i] > 0)
            calls = fmax(calls, 1 / (double)drs_max(intervals[i], DRS_STEPS_PER_CHECK));
    return calls;
}

void drs_sketch_cost(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    plan->costs =
        (drs_costs){.launches_s = drs_sketch_launches_s(sketch),
                    .interference = plan->machine.device.is_gpu ? gpu_interference : 1,
                    .calls_per_step = calls_per_step(sketch),
                    .start_s = call_s + 2 * log2(plan->machine.ranks) * plan->machine.links.network_latency_s};
    drs_sketch_cost_exchanges(sketch);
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
    const double on_ramps = plan->ramp_slabs > 0 ? fmin((double)plan->sweep_steps * plan->costs.lag_share, 1) : 0;
    const double carried = columns * steps * ((1 - on_ramps) * bytes.carried_in + on_ramps * bytes.carried_on_ramps);
    return (drs_traffic){.to_device = whole_bytes(columns * sweeps * bytes.in + carried + sent.through_host),
                         .from_device = whole_bytes(columns * sweeps * bytes.out + carried + sent.through_host),
                         .disk_read = whole_bytes(columns * sweeps * (bytes.read - bytes.unread)),
                         .disk_written = whole_bytes(columns * sweeps * (bytes.written - bytes.unwritten)),
                         .network = whole_bytes(sent.between_ranks),
                         .between_nodes = whole_bytes(sent.between_nodes)};
}
