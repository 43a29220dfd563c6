#include "plan/machine.h"

#include "kernel/templates/parameters.h"

#include <math.h>

static drs_seats node_among(int first, int ranks_each, int seat)
{
    first += (seat - first) / ranks_each * ranks_each;
    return (drs_seats){first, first + ranks_each};
}

drs_seats drs_machine_node_at(const drs_machine *machine, int seat)
{
    const drs_node_group *groups = machine->node_groups;
    if (groups->nodes == 0)
        return node_among(0, machine->ranks / machine->nodes, seat);
    int first = 0;
    for (const drs_node_group *group = groups; group < groups + DRS_MOST_NODE_GROUPS; group++) {
        if (seat < first + group->nodes * group->ranks_each)
            return node_among(first, group->ranks_each, seat);
        first += group->nodes * group->ranks_each;
    }
    return node_among(first, 1, seat);
}

drs_links drs_typical_links(const drs_device_traits *device)
{
    /* PCIe 5 with both directions in use, or one core's memcpy; one NVMe disk; 100 Gbit/s. */
    return (drs_links){.pcie_bytes_per_s = device->is_gpu ? 35e9 : 8e9,
                       .disk_bytes_per_s = 2.9e9,
                       .network_bytes_per_s = 12.5e9,
                       .network_latency_s = 10e-6,
                       .peer_bytes_per_s = device->is_gpu ? 35e9 : 0};
}

/* A reserve is for all that a budget does not count. A key may cut into the ample one, but not into the least, or the
 * system would end the job. */
typedef struct {
    double least, ample, ample_share;
} reserve;

/* Compiled kernels, their workspaces, and the driver's queues. */
static const reserve on_device = {300e6, 600e6, 0.03};
/* The libraries, the compiler, and the page cache behind inputs and outputs. */
static const reserve on_host = {150e6, 500e6, 0.06};

static int64_t most_budget(double there, const reserve *kept)
{
    return (int64_t)fmax(there - kept->least, there / 2);
}

static int64_t budget(int64_t asked, double there, const reserve *kept)
{
    return asked > 0 ? drs_min(asked, most_budget(there, kept))
                     : (int64_t)fmax(there * (1 - kept->ample_share) - kept->ample, there / 4);
}

void drs_machine_set_budgets(drs_machine *machine, const drs_problem *problem, double free_device_bytes,
                             double free_host_bytes)
{
    const drs_machine_spec *spec = &problem->machine;
    /* A device may need all of the sources' traces, the lists of points and the profiles, which can outgrow any
     * reserve. */
    double whole_bytes = (double)problem->source_trace_bytes +
                         (double)(problem->deposit_count + problem->probe_count) * sizeof(drs_point) +
                         (double)problem->probe_count * sizeof(drs_probe_place);
    for (int p = 0; p < problem->profile_count; p++)
        whole_bytes += problem->profiles[p].holder == p ? (double)drs_profile_bytes(&problem->profiles[p]) : 0;
    if (machine->device.is_gpu)
        free_device_bytes = fmax(free_device_bytes - whole_bytes, 0);
    else
        free_host_bytes = fmax(free_host_bytes - whole_bytes * machine->devices_per_rank, 0);
    if (machine->device.is_gpu) {
        const bool is_integrated = machine->device.uses_host_memory;
        if (is_integrated)
            free_device_bytes = fmin(free_device_bytes, (double)budget(0, free_host_bytes, &on_host));
        machine->most_device_bytes = most_budget(free_device_bytes, &on_device);
        machine->device_bytes = budget(spec->device_memory_bytes, free_device_bytes, &on_device);
        free_host_bytes -= is_integrated ? (double)machine->device_bytes : 0;
    } else {
        /* Simulated devices live in host memory, and may take half of it. */
        machine->most_device_bytes = most_budget(free_host_bytes, &on_host) / 2 / machine->devices_per_rank;
        machine->device_bytes = drs_min(spec->device_memory_bytes, machine->most_device_bytes);
        free_host_bytes -= (double)(machine->device_bytes * machine->devices_per_rank);
    }
    machine->most_host_bytes = most_budget(free_host_bytes, &on_host);
    machine->host_bytes = budget(spec->host_memory_bytes, free_host_bytes, &on_host);
}
