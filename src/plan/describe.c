/* A plan in words. */
#include "base/memory.h"
#include "base/units.h"
#include "plan/demands.h"

#include <inttypes.h>
#include <math.h>

static void put_extents(FILE *out, const drs_grid *grid, int64_t x, int64_t y, int64_t z)
{
    if (grid->dimensions == 2)
        fprintf(out, "%" PRId64 " x %" PRId64, x * y, z);
    else
        fprintf(out, "%" PRId64 " x %" PRId64 " x %" PRId64, x, y, z);
}

static void put_decomposition(FILE *out, const drs_grid *grid, const drs_plan *plan)
{
    const drs_extents extents = drs_plan_extents(grid, plan);
    fputs("decomposition: ", out);
    put_extents(out, grid, plan->ranks[0], plan->ranks[1], plan->ranks[2]);
    fputs(" ranks, each with ", out);
    put_extents(out, grid, plan->devices[0], plan->devices[1], plan->devices[2]);
    fputs(" devices; columns of up to ", out);
    put_extents(out, grid, extents.most[0], extents.most[1], extents.most[2]);
    fputs(" cells\n", out);
}

static void put_depths(FILE *out, const drs_plan *plan)
{
    fprintf(out, "steps:         %d per launch", plan->kernel.depth);
    if (plan->halo[0] > 0 || plan->halo[1] > 0)
        fprintf(out, ", %" PRId64 " per exchange", drs_min(plan->exchange_steps, plan->sweep_steps));
    if (plan->halo[2] > 0)
        fprintf(out, ", %" PRId64 " per exchange of margins", plan->sweep_steps);
    if (plan->pass_steps > 0)
        fprintf(out, ", %" PRId64 " per pass", plan->pass_steps);
    if (plan->round_steps > 0)
        fprintf(out, ", %" PRId64 " per round", plan->round_steps);
    if (plan->tier != DRS_TIER_DEVICE)
        fprintf(out, "; slabs of %" PRId64 " planes%s", plan->slab_planes,
                plan->parks_carries ? ", with parked carries" : "");
    fputs("\n", out);
}

static void put_memory(FILE *out, const drs_plan *plan)
{
    const drs_machine *machine = &plan->machine;
    fputs("memory:        ", out);
    if (!machine->device_is_host)
        fprintf(out, "%s of %s per device, ", drs_bytes_phrase(plan->device_bytes).text,
                drs_bytes_phrase(machine->device_bytes).text);
    fprintf(out, "%s of %s on the host per rank", drs_bytes_phrase(plan->host_bytes).text,
            drs_bytes_phrase(machine->host_bytes).text);
    if (plan->tier == DRS_TIER_DISK)
        fprintf(out, ", %s of scratch per rank", drs_bytes_phrase(plan->scratch_bytes).text);
    fputs("\n", out);
}

static void put_traffic(FILE *out, const drs_traffic *bytes)
{
    fprintf(out, "traffic:       %s to the devices and %s back, %s read from disk and %s written, %s between ranks\n",
            drs_bytes_phrase(bytes->to_device).text, drs_bytes_phrase(bytes->from_device).text,
            drs_bytes_phrase(bytes->disk_read).text, drs_bytes_phrase(bytes->disk_written).text,
            drs_bytes_phrase(bytes->network).text);
}

static void put_links(FILE *out, const drs_plan *plan)
{
    const drs_links *links = &plan->machine.links;
    if (plan->tier == DRS_TIER_DEVICE && plan->machine.ranks == 1)
        return;
    fprintf(out, "links:         %s/s to a device", drs_bytes_phrase((int64_t)links->pcie_bytes_per_s).text);
    if (plan->tier == DRS_TIER_DISK)
        fprintf(out, ", %s/s to disk", drs_bytes_phrase((int64_t)links->disk_bytes_per_s).text);
    if (plan->machine.ranks > 1)
        fprintf(out, ", %s/s and %.3g ms between ranks", drs_bytes_phrase((int64_t)links->network_bytes_per_s).text,
                1e3 * links->network_latency_s);
    if (plan->machine.ranks > plan->machine.nodes && links->peer_bytes_per_s > 0)
        fprintf(out, ", %s/s between the GPUs of a node", drs_bytes_phrase((int64_t)links->peer_bytes_per_s).text);
    fputs("\n", out);
}

static bool halts_for_checkpoints(const drs_demands *demands, const drs_plan *plan)
{
    return plan->halt_steps != demands->problem->monitors.stop_every;
}

/* Whether halts cut sweeps short or drain the pipeline too often, or checkpoints take longer than the steps between. */
static bool halts_dominate(const drs_demands *demands, const drs_plan *plan)
{
    if (plan->halt_steps >= plan->steps)
        return false;
    drs_plan unbroken = *plan;
    if (plan->sweep_steps == demands->halt_steps && plan->tier != DRS_TIER_DEVICE)
        unbroken.sweep_steps = plan->steps;
    if (plan->stepping_s > 1.25 * drs_plan_halting_seconds(&unbroken, plan->steps, plan->steps))
        return true;
    const double rank_bytes = (double)demands->cells * (double)demands->updated_bytes / plan->machine.ranks;
    return halts_for_checkpoints(demands, plan) &&
           rank_bytes / plan->machine.links.disk_bytes_per_s > drs_plan_seconds(plan, plan->halt_steps);
}

/* Of outputs that are written beside the steps and kept. */
static double series_bytes(const drs_demands *demands, int64_t steps)
{
    const drs_problem *problem = demands->problem;
    double bytes = 0;
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++) {
        const int64_t writes =
            output->every > 0 && drs_output_keeps_every_write(output) ? (steps - 1) / output->every : 0;
        bytes += (double)writes * (double)drs_view_values(&output->view) * (double)demands->real_bytes;
    }
    return bytes;
}

static const char *slowest_part(const drs_plan *plan)
{
    const drs_costs *costs = &plan->costs;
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
    return parts[slowest].name;
}

static void put_bottleneck(FILE *out, const drs_demands *demands, const drs_plan *plan)
{
    const bool checkpoints = halts_for_checkpoints(demands, plan);
    const double bytes = series_bytes(demands, plan->steps);
    const double writing_s = bytes / plan->machine.ranks / plan->machine.links.disk_bytes_per_s;
    if (writing_s > plan->stepping_s)
        fprintf(out, "bottleneck:    frequent outputs, whose %s take about %s to write: raise output.every\n",
                drs_bytes_phrase((int64_t)fmin(bytes, 9e18)).text, drs_duration_phrase(writing_s).text);
    else if (halts_dominate(demands, plan))
        fprintf(out, "bottleneck:    frequent %s, which halt the run every %" PRId64 " steps: raise %s\n",
                checkpoints ? "checkpoints" : "tests of stop_when", plan->halt_steps,
                checkpoints ? "checkpoint.every" : "monitor.stop_every");
    else
        fprintf(out, "bottleneck:    %s\n", slowest_part(plan));
}

char *drs_plan_describe(const drs_problem *problem, const drs_plan *plan)
{
    const drs_demands demands = drs_demands_of(problem, plan->steps);
    const double updates = (double)demands.cells * (double)plan->steps;
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "tier:          %s\n", drs_tier_name(plan->tier));
    put_decomposition(out, &problem->grid, plan);
    fprintf(out, "kernel:        %s, %s, for %s\n", drs_strategy_name(plan->kernel.strategy),
            plan->kernel.tuned ? "tuned" : "modelled", plan->machine.device.name);
    put_depths(out, plan);
    put_memory(out, plan);
    put_traffic(out, &plan->traffic);
    put_links(out, plan);
    put_bottleneck(out, &demands, plan);
    fprintf(out, "predicted:     %s for %" PRId64 " steps, %.4g GCell/s\n", drs_duration_phrase(plan->stepping_s).text,
            plan->steps, plan->steps > 0 ? updates / plan->stepping_s / 1e9 : 0);
    return drs_text_close(&text);
}
