/* A plan in words. */
#include "base/memory.h"
#include "plan/costs.h"
#include "plan/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static char *add(char *text, char *more)
{
    char *joined = drs_format("%s%s", text, more);
    free(text);
    free(more);
    return joined;
}

static char *add_extents(char *text, const drs_grid *grid, const int64_t extent[DRS_AXES], const char *after)
{
    if (grid->dimensions == 2)
        return add(text, drs_format("%" PRId64 " x %" PRId64 "%s", extent[0] * extent[1], extent[2], after));
    return add(text, drs_format("%" PRId64 " x %" PRId64 " x %" PRId64 "%s", extent[0], extent[1], extent[2], after));
}

static char *decomposition(const drs_grid *grid, const drs_plan *plan)
{
    const int64_t ranks[] = {plan->ranks[0], plan->ranks[1], plan->ranks[2]};
    const int64_t devices[] = {plan->devices[0], plan->devices[1], plan->devices[2]};
    const drs_extents extents = drs_plan_extents(grid, plan);
    char *text = add_extents(drs_format("decomposition: "), grid, ranks, " ranks, each with ");
    text = add_extents(text, grid, devices, " devices; columns of up to ");
    return add_extents(text, grid, extents.most, " cells\n");
}

static char *depths(const drs_plan *plan)
{
    char *text = drs_format("steps:         %d per launch", plan->kernel.depth);
    if (plan->halo[0] > 0 || plan->halo[1] > 0)
        text = add(text, drs_format(", %" PRId64 " per exchange", drs_min(plan->exchange_steps, plan->sweep_steps)));
    if (plan->halo[2] > 0)
        text = add(text, drs_format(", %" PRId64 " per exchange of margins", plan->sweep_steps));
    if (plan->pass_steps > 0)
        text = add(text, drs_format(", %" PRId64 " per pass", plan->pass_steps));
    if (plan->round_steps > 0)
        text = add(text, drs_format(", %" PRId64 " per round", plan->round_steps));
    if (plan->tier != DRS_TIER_DEVICE)
        text = add(text, drs_format("; slabs of %" PRId64 " planes%s", plan->slab_planes,
                                    plan->parks_carries ? ", with parked carries" : ""));
    return add(text, drs_format("\n"));
}

static char *memory(const drs_plan *plan)
{
    const drs_machine *machine = &plan->machine;
    char *text = drs_format("memory:        ");
    if (!machine->device_is_host)
        text = add(text, drs_format("%s of %s per device, ", drs_bytes_text(plan->device_bytes).text,
                                    drs_bytes_text(machine->device_bytes).text));
    text = add(text, drs_format("%s of %s on the host per rank", drs_bytes_text(plan->host_bytes).text,
                                drs_bytes_text(machine->host_bytes).text));
    if (plan->tier == DRS_TIER_DISK)
        text = add(text, drs_format(", %s of scratch per rank", drs_bytes_text(plan->scratch_bytes).text));
    return add(text, drs_format("\n"));
}

static char *traffic(const drs_traffic *bytes)
{
    return drs_format(
        "traffic:       %s to the devices and %s back, %s read from disk and %s written, %s between ranks\n",
        drs_bytes_text(bytes->to_device).text, drs_bytes_text(bytes->from_device).text,
        drs_bytes_text(bytes->disk_read).text, drs_bytes_text(bytes->disk_written).text,
        drs_bytes_text(bytes->network).text);
}

static char *links(const drs_plan *plan)
{
    const drs_links *speeds = &plan->machine.links;
    char *text = drs_format("links:         %s/s to a device", drs_bytes_text((int64_t)speeds->pcie_bytes_per_s).text);
    if (plan->tier == DRS_TIER_DISK)
        text = add(text, drs_format(", %s/s to disk", drs_bytes_text((int64_t)speeds->disk_bytes_per_s).text));
    if (plan->machine.ranks > 1)
        text = add(text, drs_format(", %s/s and %.3g ms between ranks",
                                    drs_bytes_text((int64_t)speeds->network_bytes_per_s).text,
                                    1e3 * speeds->network_latency_s));
    return add(text, drs_format("\n"));
}

/* Whether halts cut sweeps short or drain the pipeline too often, or checkpoints take longer than the steps between. */
static bool halts_dominate(const drs_demands *demands, const drs_plan *plan)
{
    if (!demands->halt_key)
        return false;
    drs_plan unbroken = *plan;
    if (plan->sweep_steps == demands->halt_steps && plan->tier != DRS_TIER_DEVICE)
        unbroken.sweep_steps = plan->steps;
    if (plan->stepping_s > 1.25 * drs_plan_halting_seconds(&unbroken, plan->steps, plan->steps))
        return true;
    const double write_s = (double)demands->cells * (double)demands->updated_bytes / plan->machine.ranks /
                           plan->machine.links.disk_bytes_per_s;
    return demands->halt_steps == demands->problem->checkpoint.every_steps &&
           write_s > drs_plan_seconds(plan, demands->halt_steps);
}

static char *bottleneck(const drs_demands *demands, const drs_plan *plan)
{
    const drs_costs *costs = &plan->costs;
    if (halts_dominate(demands, plan))
        return drs_format("bottleneck:    frequent %s, which halt the run every %" PRId64 " steps: raise %s\n",
                          demands->halt_steps == demands->problem->checkpoint.every_steps ? "checkpoints"
                                                                                          : "tests of stop_when",
                          demands->halt_steps, demands->halt_key);
    const double steps = (double)plan->sweep_steps;
    const struct {
        double seconds;
        const char *name;
    } parts[] = {
        {steps * costs->launches_s, plan->machine.device.is_gpu ? "the kernels on the GPU" : "the kernels on the CPU"},
        {steps * fmax(costs->network_s, costs->halo_wait_s), plan->machine.ranks > 1 ? "the network" : "copying halos"},
        {costs->upload_s + steps * costs->carries_s,
         "the link between host and device (PCIe): longer passes would help"},
        {costs->read_s + costs->write_s, "the disk: longer rounds (more memory) or more scratch disks would help"}};
    size_t slowest = 0;
    for (size_t i = 1; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].seconds > parts[slowest].seconds)
            slowest = i;
    return drs_format("bottleneck:    %s\n", parts[slowest].name);
}

char *drs_plan_describe(const drs_problem *problem, const drs_plan *plan)
{
    const drs_demands demands = drs_demands_of(problem, plan->steps);
    char *text = drs_format("tier:          %s\n", drs_tier_name(plan->tier));
    text = add(text, decomposition(&problem->grid, plan));
    text = add(text, drs_format("kernel:        %s, %s, for %s\n", drs_strategy_name(plan->kernel.strategy),
                                plan->kernel.tuned ? "tuned" : "modelled", plan->machine.device.name));
    text = add(text, depths(plan));
    text = add(text, memory(plan));
    text = add(text, traffic(&plan->traffic));
    text = add(text, links(plan));
    text = add(text, bottleneck(&demands, plan));
    const double updates = (double)demands.cells * (double)plan->steps;
    return add(text, drs_format("predicted:     %.4g s for %" PRId64 " steps, %.4g GCell/s\n", plan->stepping_s,
                                plan->steps, plan->steps > 0 ? updates / plan->stepping_s / 1e9 : 0));
}
