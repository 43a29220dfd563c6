#include "plan/cost/advice.h"

#include <math.h>

/* The model leaves out that one thread drives all GPUs of a rank, and that they may lie on different sockets. So fewer
 * ranks must be this many times as fast. */
static const double worthwhile_gain = 1.05;

static int64_t scaled(int64_t bytes, double factor)
{
    return (int64_t)fmin((double)bytes * factor, 0x1p60);
}

/* The same nodes, shared out among that many ranks each. */
static drs_machine regrouped(drs_machine machine, int ranks_per_node)
{
    const int gpus = machine.ranks / machine.nodes * machine.devices_per_rank;
    const double share = (double)gpus / ranks_per_node / machine.devices_per_rank;
    machine.ranks = machine.nodes * ranks_per_node;
    machine.devices_per_rank = gpus / ranks_per_node;
    memset(machine.node_groups, 0, sizeof machine.node_groups);
    machine.host_bytes = scaled(machine.host_bytes, share);
    machine.most_host_bytes = scaled(machine.most_host_bytes, share);
    machine.scratch_bytes = scaled(machine.scratch_bytes, share);
    machine.links.disk_bytes_per_s *= share;
    machine.links.network_bytes_per_s *= share;
    return machine;
}

/* It takes for ever if the job would not fit. */
static drs_plan plan_on(const drs_problem *problem, const drs_machine *machine, int64_t steps)
{
    drs_plan other;
    drs_error ignored;
    return drs_plan_make(problem, machine, steps, &other, &ignored) == DRS_OK ? other
                                                                              : (drs_plan){.stepping_s = INFINITY};
}

static double seconds_with(const drs_problem *problem, const drs_plan *plan, int ranks_per_node)
{
    const drs_machine machine = regrouped(plan->machine, ranks_per_node);
    return machine.ranks == plan->machine.ranks ? plan->stepping_s : plan_on(problem, &machine, plan->steps).stepping_s;
}

void drs_plan_put_ranks_per_node(FILE *out, const drs_problem *problem, const drs_plan *plan)
{
    const drs_machine *machine = &plan->machine;
    const int present = drs_machine_most_node_ranks(machine), gpus = present * machine->devices_per_rank;
    if (!machine->device.is_gpu || machine->device_sharers > 1 || present * machine->nodes != machine->ranks ||
        gpus == 1 || gpus > DRS_MOST_DEVICES || problem->machine.ranks[0] > 0 || plan->steps == 0)
        return;
    int best = gpus;
    double best_s = INFINITY;
    for (int ranks = gpus; ranks > 0; ranks--) {
        const double seconds = gpus % ranks == 0 ? seconds_with(problem, plan, ranks) : INFINITY;
        if (worthwhile_gain * seconds < best_s) {
            best = ranks;
            best_s = seconds;
        }
    }
    if (worthwhile_gain * best_s < plan->stepping_s)
        fprintf(out, "advice:        start %d rank%s per node, not %d: that would be %.2f times as fast\n", best,
                best == 1 ? "" : "s", present, plan->stepping_s / best_s);
    else
        fprintf(out, "advice:        keep %d rank%s per node\n", present, present == 1 ? "" : "s");
}

/* A single node has no link to others that could have been measured. */
static drs_machine with_twice_the_nodes(drs_machine machine)
{
    if (machine.nodes == 1 && !machine.is_described) {
        const drs_links typical = drs_typical_links(&machine.device);
        machine.links.network_bytes_per_s = typical.network_bytes_per_s / machine.ranks;
        machine.links.network_latency_s = typical.network_latency_s;
    }
    machine.nodes *= 2;
    machine.ranks *= 2;
    for (int group = 0; group < DRS_MOST_NODE_GROUPS; group++)
        machine.node_groups[group].nodes *= 2;
    return machine;
}

void drs_plan_put_upgrades(FILE *out, const drs_problem *problem, const drs_plan *plan)
{
    if (plan->tier != DRS_TIER_DISK || plan->steps == 0)
        return;
    drs_machine more_disks = plan->machine;
    more_disks.links.disk_bytes_per_s *= 2;
    more_disks.scratch_bytes = scaled(more_disks.scratch_bytes, 2);
    fprintf(out, "with more:     twice the disks would be %.2f times as fast",
            plan->stepping_s / plan_on(problem, &more_disks, plan->steps).stepping_s);

    drs_problem uncut = *problem;
    memset(uncut.machine.ranks, 0, sizeof uncut.machine.ranks);
    const drs_machine more_nodes = with_twice_the_nodes(plan->machine);
    const drs_plan spread = plan_on(&uncut, &more_nodes, plan->steps);
    if (isfinite(spread.stepping_s))
        fprintf(out, "; %d such nodes %.2f times, in the tier %s", more_nodes.nodes,
                plan->stepping_s / spread.stepping_s, drs_tier_name(spread.tier));
    fputs("\n", out);
}
