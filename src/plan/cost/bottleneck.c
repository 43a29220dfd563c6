#include "plan/cost/bottleneck.h"

#include "base/memory.h"
#include "base/units.h"
#include "model/lower/confined.h"
#include "plan/demands.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An interval is to blame if it makes a run take this many times as long. */
static const double blamed_slowdown = 1.25;

typedef enum {
    CHECKPOINTS,
    OUTPUTS,
    STOP_TESTS,
    MONITORS,
    NO_INTERVAL
} interval;

/* The run with one interval alone. Its files are written beside the steps. */
typedef struct {
    double stepping_s, writing_s, file_bytes;
    int64_t halt_steps;
} burden;

static double total_s(const burden *load)
{
    return fmax(load->stepping_s, load->writing_s);
}

static bool has_passing_outputs(const drs_problem *problem, int64_t steps)
{
    bool any = false;
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        any |= output->every > 0 && output->every < steps && drs_view_values(&output->view) > 0;
    return any;
}

static bool recurs(const drs_problem *problem, interval kind, int64_t steps)
{
    const int64_t every[] = {[CHECKPOINTS] = problem->checkpoint.every_s > 0 ? 1 : problem->checkpoint.every_steps,
                             [OUTPUTS] = has_passing_outputs(problem, steps),
                             [STOP_TESTS] = problem->monitors.stop_every,
                             [MONITORS] = problem->monitors.every};
    return every[kind] > 0 && every[kind] < steps;
}

/* Before the last step. A streamed run skips the writes that a later one of the same sweep would replace. */
static double file_bytes(const drs_problem *problem, const drs_plan *plan)
{
    drs_demands demands = drs_demands_of(problem, plan->steps);
    const int64_t checkpoints = recurs(problem, CHECKPOINTS, plan->steps) ? (plan->steps - 1) / plan->halt_steps : 0;
    double bytes = (double)checkpoints * (double)demands.cells * demands.updated_bytes;
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++) {
        const bool skips = plan->tier != DRS_TIER_DEVICE && !drs_output_keeps_every_write(output);
        const int64_t every = skips ? drs_max(output->every, drs_plan_next_steps(plan, plan->steps)) : output->every;
        const int64_t writes = output->every > 0 ? (plan->steps - 1) / every : 0;
        bytes += (double)writes * (double)drs_output_values(problem, output) * (double)demands.real_bytes;
    }
    drs_demands_release(&demands);
    return bytes;
}

static burden weigh(const drs_problem *problem, const drs_plan *plan, interval kept)
{
    drs_problem calmer = *problem;
    drs_output *outputs = drs_allocate((size_t)problem->output_count + 1, sizeof *outputs);
    calmer.outputs = outputs;
    for (int i = 0; i < problem->output_count; i++) {
        outputs[i] = problem->outputs[i];
        outputs[i].every *= kept == OUTPUTS;
    }
    calmer.checkpoint.every_steps *= kept == CHECKPOINTS;
    calmer.checkpoint.every_s *= kept == CHECKPOINTS;
    calmer.monitors.stop_every *= kept == STOP_TESTS;
    calmer.monitors.every *= kept == MONITORS;
    calmer.monitors.are_held &= kept == MONITORS;
    memcpy(calmer.machine.ranks, plan->ranks, sizeof plan->ranks);

    drs_plan other;
    drs_error ignored;
    if (drs_plan_make(&calmer, &plan->machine, plan->steps, &other, &ignored) != DRS_OK)
        other = *plan;
    const double bytes = file_bytes(&calmer, &other);
    free(outputs);
    return (burden){.stepping_s = other.stepping_s,
                    .writing_s = bytes / plan->machine.ranks / plan->machine.links.disk_bytes_per_s,
                    .file_bytes = bytes,
                    .halt_steps = other.halt_steps};
}

static void put_interval(FILE *out, const drs_problem *problem, interval kind, const burden *load)
{
    if (kind == OUTPUTS && load->writing_s > load->stepping_s)
        fprintf(out, "frequent outputs, whose %s take about %s to write: raise output.every\n",
                drs_bytes_phrase((int64_t)fmin(load->file_bytes, 9e18)).text,
                drs_duration_phrase(load->writing_s).text);
    else if (kind == OUTPUTS)
        fputs("frequent outputs, which cut launches short: raise output.every\n", out);
    else if (kind == MONITORS)
        fprintf(out, "frequent monitors, which read the fields every %" PRId64 " steps: raise monitor.every\n",
                problem->monitors.every);
    else
        fprintf(out, "frequent %s, which halt the run every %" PRId64 " steps: raise %s\n",
                kind == CHECKPOINTS ? "checkpoints" : "tests of stop_when", load->halt_steps,
                kind == CHECKPOINTS ? "checkpoint.every" : "monitor.stop_every");
}

/* Returns whether it blamed any. */
static bool put_intervals(FILE *out, const drs_problem *problem, const drs_plan *plan)
{
    burden loads[NO_INTERVAL] = {0};
    interval worst = CHECKPOINTS;
    for (interval kind = CHECKPOINTS; kind < NO_INTERVAL; kind++) {
        if (recurs(problem, kind, plan->steps))
            loads[kind] = weigh(problem, plan, kind);
        worst = total_s(&loads[kind]) > total_s(&loads[worst]) ? kind : worst;
    }
    if (total_s(&loads[worst]) == 0)
        return false;
    const double bearable_s = blamed_slowdown * weigh(problem, plan, NO_INTERVAL).stepping_s;
    if (fmax(plan->stepping_s, total_s(&loads[worst])) <= bearable_s)
        return false;
    put_interval(out, problem, worst, &loads[worst]);
    for (interval kind = CHECKPOINTS; kind < NO_INTERVAL; kind++)
        if (kind != worst && total_s(&loads[kind]) > bearable_s) {
            fputs("               and ", out);
            put_interval(out, problem, kind, &loads[kind]);
        }
    return true;
}

static const char *halo_link(const drs_plan *plan)
{
    if (plan->machine.device.is_gpu && plan->costs.halo_copies_s > plan->costs.network_s)
        return "copying halos, over PCIe or between GPUs";
    return plan->machine.ranks > 1 ? "the network" : "copying halos";
}

static const char *slowest_part(const drs_plan *plan)
{
    const drs_costs *costs = &plan->costs;
    const double steps = (double)plan->sweep_steps, on_ramps = steps * fmin(steps * costs->lag_share, 1);
    const struct {
        double seconds;
        const char *name;
    } parts[] = {{(steps - on_ramps) * costs->launches_s + on_ramps * costs->ramp_launches_s,
                  plan->machine.device.is_gpu ? "the kernels on the GPU" : "the kernels on the CPU"},
                 {steps * fmax(fmax(costs->network_s, costs->halo_copies_s), costs->halo_wait_s), halo_link(plan)},
                 {costs->upload_s + (steps - on_ramps) * costs->carries_s + on_ramps * costs->ramp_carries_s,
                  "the link between host and device (PCIe): longer passes would help"},
                 {costs->read_s * (1 - costs->retained_reads) + costs->write_s * (1 - costs->retained_writes),
                  "the disk: longer rounds (more memory) or more scratch disks would help"}};
    size_t slowest = 0;
    for (size_t i = 1; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].seconds > parts[slowest].seconds)
            slowest = i;
    return parts[slowest].name;
}

static bool has_needlessly_large_planes(const drs_grid *grid, const drs_plan *plan)
{
    const double launches_s = (double)drs_plan_iterations(plan, plan->steps) * plan->costs.launches_s;
    return plan->tier != DRS_TIER_DEVICE && plan->stepping_s > blamed_slowdown * launches_s &&
           drs_max(grid->size[0], grid->size[1]) >= 2 * grid->size[2];
}

void drs_plan_put_bottleneck(FILE *out, const drs_problem *problem, const drs_plan *plan)
{
    fputs("bottleneck:    ", out);
    if (put_intervals(out, problem, plan))
        return;
    fprintf(out, "%s\n", slowest_part(plan));
    if (has_needlessly_large_planes(&problem->grid, plan))
        fputs(
            "               planes across the last axis are streamed, so making the longest axis the last would help\n",
            out);
}
