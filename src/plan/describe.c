/* A plan in words. */
#include "base/memory.h"
#include "base/units.h"
#include "model/axes.h"
#include "plan/cost/advice.h"
#include "plan/cost/bottleneck.h"
#include "plan/decompose/columns.h"
#include "plan/decompose/legs.h"
#include "plan/decompose/seats.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static void put_nodes(FILE *out, const drs_grid *grid, const drs_plan *plan)
{
    if (plan->machine.nodes <= 1)
        return;
    const drs_box block = drs_plan_node_block(plan, 0);
    fprintf(out, "nodes:         %d, of which the first has a block of ", plan->machine.nodes);
    put_extents(out, grid, drs_box_extent(&block, 0), drs_box_extent(&block, 1), drs_box_extent(&block, 2));
    fprintf(out, " ranks%s; %s go between nodes\n",
            drs_box_cells(&block) > drs_machine_most_node_ranks(&plan->machine) ? ", in part" : "",
            drs_bytes_phrase(plan->traffic.between_nodes).text);
}

static void put_kernel(FILE *out, const drs_operation *operation, const drs_plan *plan, drs_kernel_choice kernel)
{
    fprintf(out, "kernel:        %s, %s, for %s", drs_strategy_name(kernel.strategy),
            kernel.tuned ? "tuned" : "modelled", plan->machine.device.name);
    if (plan->legs)
        fprintf(out, "; %s", operation->stage->title);
    else if (operation->stage->title)
        fprintf(out, "; %s, %d of %" PRId64 " iterations per launch", operation->stage->title, kernel.depth,
                operation->stage->iterations);
    fputs("\n", out);
    char *lines = drs_kernel_describe(operation->problem, &plan->machine.device, &kernel);
    for (const char *line = lines; *line; line += strcspn(line, "\n") + 1)
        fprintf(out, "               %.*s\n", (int)strcspn(line, "\n"), line);
    free(lines);
}

static void put_kernels(FILE *out, const drs_problem *problem, const drs_plan *plan)
{
    drs_operations operations = drs_plan_operations(problem, plan);
    for (int o = 0; o < operations.count; o++)
        put_kernel(out, &operations.items[o], plan, drs_plan_kernel(plan, o));
    drs_operations_release(&operations);
}

static void put_depths(FILE *out, const drs_plan *plan)
{
    if (plan->legs)
        fprintf(out, "steps:         in %d legs, with an exchange after each", plan->legs);
    else
        fprintf(out, "%-15s%d per launch",
                plan->iterations_per_step > 0 ? "iterations:" : "steps:", plan->kernel.depth);
    if (drs_plan_exchanges_levels(plan) && !plan->legs)
        fprintf(out, ", %" PRId64 " per exchange", drs_min(plan->exchange_steps, plan->sweep_steps));
    if (plan->halo[2] > 0 && plan->tier != DRS_TIER_DEVICE)
        fprintf(out, ", %" PRId64 " per exchange of margins", plan->sweep_steps);
    if (plan->pass_steps > 0)
        fprintf(out, ", %" PRId64 " per pass", plan->pass_steps);
    if (plan->round_steps > 0)
        fprintf(out, ", %" PRId64 " per round%s", plan->round_steps,
                plan->sizes.retained_planes > 0 ? ", up and down in turn" : "");
    if (plan->update == DRS_UPDATE_IN_PLACE)
        fputs("; in place", out);
    if (plan->tier != DRS_TIER_DEVICE || plan->update == DRS_UPDATE_SLIDING)
        fprintf(out, "; slabs of %" PRId64 " planes", plan->slab_planes);
    if (plan->ramp_slabs > 0)
        fprintf(out, ", and of %" PRId64 " at the ends of a round", plan->sizes.ramp_slab_planes);
    if (plan->parks_carries)
        fputs(plan->overlaps_slabs ? ", with parked carries" : ", one at a time, with parked carries", out);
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
    if (plan->scratch_bytes > 0)
        fprintf(out, ", %s of scratch per rank%s", drs_bytes_phrase(plan->scratch_bytes).text,
                plan->margins_on_host ? "; margins stay on the host" : "");
    fputs("\n", out);
}

static void put_spectra(FILE *out, const drs_spectra_plan *spectra)
{
    if (spectra->blocks > 0)
        fprintf(out,
                "spectra:       in the tier %s, with %s for each device; planes per chunk: %" PRId64
                ", blocks: %" PRId64 "\n",
                drs_tier_name(spectra->tier), drs_bytes_phrase(spectra->tier_bytes[spectra->tier]).text,
                spectra->chunk_planes, spectra->blocks);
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

static void put_time(FILE *out, const drs_plan *plan)
{
    const drs_overheads *lost = &plan->costs.overheads;
    if (plan->tier != DRS_TIER_DEVICE || plan->machine.ranks * plan->machine.devices_per_rank == 1 || plan->steps == 0)
        return;
    const double percent = 100 * (double)drs_plan_iterations(plan, plan->steps) / plan->stepping_s;
    const double busy_s = plan->costs.launches_s + lost->packing_s + lost->slowed_s + lost->handling_s;
    fprintf(out,
            "time:          %.1f%% whole launches, %.1f%% parts and rims, %.1f%% packing, %.1f%% copies beside "
            "launches, %.1f%% small tasks, %.1f%% waiting\n",
            percent * (plan->costs.launches_s - lost->parts_s), percent * lost->parts_s, percent * lost->packing_s,
            percent * lost->slowed_s, percent * lost->handling_s, fmax(100 - percent * busy_s, 0));
}

char *drs_plan_describe(const drs_problem *problem, const drs_plan *plan)
{
    const double updates = (double)drs_grid_cells(&problem->grid) * (double)plan->steps;
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "tier:          %s\n", drs_tier_name(plan->tier));
    put_decomposition(out, &problem->grid, plan);
    put_nodes(out, &problem->grid, plan);
    put_kernels(out, problem, plan);
    put_depths(out, plan);
    put_memory(out, plan);
    put_spectra(out, &plan->spectra);
    put_traffic(out, &plan->traffic);
    put_links(out, plan);
    put_time(out, plan);
    drs_plan_put_bottleneck(out, problem, plan);
    drs_plan_put_ranks_per_node(out, problem, plan);
    drs_plan_put_upgrades(out, problem, plan);
    fprintf(out, "predicted:     %s for %" PRId64 " steps, %.4g GCell/s\n", drs_duration_phrase(plan->stepping_s).text,
            plan->steps, plan->steps > 0 ? updates / plan->stepping_s / 1e9 : 0);
    return drs_text_close(&text);
}
