#include "plan/machine.h"

#include <math.h>

drs_links drs_typical_links(const drs_device_traits *device)
{
    /* PCIe 5 with both directions in use, or one core's memcpy; one NVMe disk; 100 Gbit/s. */
    return (drs_links){.pcie_bytes_per_s = device->is_gpu ? 35e9 : 8e9,
                       .disk_bytes_per_s = 2.9e9,
                       .network_bytes_per_s = 12.5e9,
                       .network_latency_s = 10e-6,
                       .peer_bytes_per_s = device->is_gpu ? 35e9 : 0};
}

/* `reserve` is for all that the budget does not count. A key may cut into that, but not ask for more than there is. */
static int64_t budget(int64_t asked, double there, double reserve)
{
    return (int64_t)(asked > 0 ? fmin((double)asked, there) : fmax(there - reserve, there / 4));
}

int64_t drs_device_budget(const drs_problem *problem, double free_bytes)
{
    /* Compiled kernels, their workspaces, and the driver's queues. */
    return budget(problem->machine.device_memory_bytes, free_bytes, 0.03 * free_bytes + 600e6);
}

int64_t drs_host_budget(const drs_problem *problem, double free_bytes)
{
    /* The libraries, the compiler, and the page cache behind inputs and outputs. */
    return budget(problem->machine.host_memory_bytes, free_bytes, 0.06 * free_bytes + 500e6);
}
