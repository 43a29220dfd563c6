/* Problem and machine to decomposition, depths, buffers and predicted time. Nothing here touches the hardware. */
#ifndef DRS_PLAN_PLAN_H
#define DRS_PLAN_PLAN_H

#include "kernel/kernels.h"
#include "plan/machine.h"

/* Where the fields live between sweeps. */
typedef enum {
    DRS_TIER_DEVICE,
    DRS_TIER_HOST,
    DRS_TIER_DISK
} drs_tier;

/* Summed over all ranks. */
typedef struct {
    int64_t to_device, from_device, disk_read, disk_written, network;
} drs_traffic;

/* Plain data, the same on every rank. */
typedef struct {
    drs_machine machine;
    drs_kernel_choice kernel; /* kernel.depth is the report's fused_steps */
    drs_tier tier;
    int ranks[DRS_AXES];
    int64_t pass_steps, round_steps; /* the most per trip over PCIe and to the disk; 0 where there is no such trip */
    int64_t device_bytes, host_bytes, scratch_bytes; /* of one device, and of one rank */

    /* Predicted, for the steps that were planned. */
    int64_t steps;
    double stepping_s;
    drs_traffic traffic;
} drs_plan;

/* Plans `steps` more steps of the problem, whose fields must have their final element types. A job that cannot fit
 * gives DRS_BAD_INPUT, with what it needs and the key to change. May compile, to choose a kernel. */
drs_status drs_plan_make(const drs_problem *problem, const drs_machine *machine, int64_t steps, drs_plan *out,
                         drs_error *err);

/* How many of `remaining` steps to advance next, where nothing else calls for a halt: one whole sweep, or about a
 * second's worth of short ones. Successive answers are of near-equal length. */
int64_t drs_plan_next_steps(const drs_plan *plan, int64_t remaining);

/* Predicted seconds to advance that many steps in one call. */
double drs_plan_seconds(const drs_plan *plan, int64_t steps);

/* Several lines for people, each ending in a newline: decomposition, depths, memory, traffic, bottleneck and time.
 * Release with free(). */
char *drs_plan_describe(const drs_problem *problem, const drs_plan *plan);

/* "device", "host" or "disk". */
const char *drs_tier_name(drs_tier tier);

#endif
