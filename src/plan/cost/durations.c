/* How long sweeps and calls take, from a plan's costs, and how many steps to give each. */
#include "plan/decompose/columns.h"

#include <math.h>

/* A call is made long enough that filling and draining the pipeline costs about 1%, within these limits. */
static const double starts_per_call = 100, shortest_call_s = 1, longest_call_s = 120;

/* Links that are about equally slow also wait for each other: two take 9% longer than one. */
static double overlapped(double a_s, double b_s, double c_s)
{
    const double a = a_s * a_s * a_s * a_s, b = b_s * b_s * b_s * b_s, c = c_s * c_s * c_s * c_s;
    return sqrt(sqrt(sqrt(a * a + b * b + c * c)));
}

/* However well exchanges are hidden, a step lasts as long as they keep a link busy. */
static double step_s(const drs_costs *costs, double launches_s)
{
    return fmax(launches_s + costs->halo_wait_s, fmax(costs->network_s, costs->halo_copies_s));
}

static double beside_launches_s(const drs_costs *costs, double device_s, double up_s, double down_s, double disk_s)
{
    return overlapped(device_s + costs->interference * (up_s + down_s) / 2, fmax(up_s, down_s), disk_s) +
           costs->disk_contention * fmin(device_s, disk_s);
}

/* The early levels' carries are made while thick slabs have the device, so they are all on the host. */
static double walk_s(const drs_plan *plan, double device_s, double carries_s)
{
    const drs_costs *costs = &plan->costs;
    const drs_sizes *sizes = &plan->sizes;
    const double on_host = (double)sizes->host_carry_planes / (double)drs_max(sizes->carry_planes, 1);
    const double early = plan->ramp_slabs > 1 ? fmin(1 - 1.0 / plan->ramp_slabs, on_host) : 0;
    const double early_s = early > 0 ? carries_s * early / on_host : 0, late_s = carries_s - early_s;
    return beside_launches_s(costs, early * device_s, early_s, early_s, 0) +
           beside_launches_s(costs, (1 - early) * device_s, late_s, late_s, 0);
}

/* A moment of a streamed sweep. */
typedef struct {
    bool is_on_ramp;
    double share;          /* of its levels, that have planes to advance */
    bool reading, writing; /* its first level, and its last */
    double read, written;  /* the shares of those planes that are on scratch */
} moment;

/* The time of a whole sweep at the pace of that moment. */
static double pace_s(const drs_plan *plan, double steps, moment now)
{
    const drs_costs *costs = &plan->costs;
    const double carries_s = now.share * steps * (now.is_on_ramp ? costs->ramp_carries_s : costs->carries_s);
    const double up_s = now.reading * costs->upload_s, down_s = now.writing * costs->download_s;
    const double disk_s = now.read * costs->read_s + now.written * costs->write_s;
    const double device_s =
        now.share * steps * step_s(costs, now.is_on_ramp ? costs->ramp_launches_s : costs->launches_s) +
        (now.read + now.written) * costs->chores_s;
    if (plan->overlaps_slabs)
        return beside_launches_s(costs, device_s, up_s + carries_s, down_s + carries_s, disk_s);
    /* Planes that wait in host memory change places with the slab while the disk goes on. */
    const double early_s = fmin(now.is_on_ramp ? costs->ramp_early_s : costs->early_s, disk_s);
    const double swap_s = up_s + down_s, early_swap_s = early_s > 0 ? swap_s * early_s / disk_s : 0;
    const double walking_s = now.is_on_ramp ? beside_launches_s(costs, device_s, carries_s, carries_s, 0)
                                            : walk_s(plan, device_s, carries_s);
    return overlapped(walking_s + early_swap_s, early_s, 0) + costs->disk_contention * fmin(device_s, early_s) +
           fmax(swap_s - early_swap_s, disk_s - early_s);
}

/* Of the planes from one share of the column to another, where those before `retained` are not on scratch. */
static double on_scratch(double retained, double low, double high)
{
    return fmin(fmax((high - retained) / fmax(high - low, 1e-9), 0), 1);
}

/* A streamed sweep ramps up while it only reads, and down while it only writes. */
static double sweep_s(const drs_plan *plan, double steps)
{
    const drs_costs *costs = &plan->costs;
    if (plan->tier == DRS_TIER_DEVICE)
        return steps * step_s(costs, costs->launches_s);
    const int samples = 4;
    const double lag = steps * costs->lag_share, ramp = fmin(lag, 1), peak = lag > 1 ? 1 / lag : 1;
    const double reads = costs->retained_reads, writes = costs->retained_writes;
    const moment middle = {false, 1, true, true, on_scratch(reads, ramp, 1), on_scratch(writes, ramp, 1)};
    double seconds =
        fabs(1 - lag) * pace_s(plan, steps, lag < 1 ? middle : (moment){.is_on_ramp = true, .share = peak});
    for (int i = 0; i < samples; i++) {
        const double share = peak * (i + 0.5) / samples;
        seconds +=
            ramp / samples *
            (pace_s(plan, steps, (moment){true, share, .reading = true, .read = on_scratch(reads, 0, ramp)}) +
             pace_s(plan, steps, (moment){true, share, .writing = true, .written = on_scratch(writes, 0, ramp)}));
    }
    return seconds;
}

int64_t drs_plan_longest_sweep(const drs_plan *plan, int stretch)
{
    if (plan->tier != DRS_TIER_DEVICE)
        return plan->sweep_steps;
    const int64_t between_checks = drs_round_down(DRS_STEPS_PER_CHECK, plan->kernel.depth);
    return drs_max(plan->sweep_steps, drs_min(plan->exchange_steps * stretch, between_checks));
}

int64_t drs_plan_steps_between_exchanges(const drs_plan *plan, int stretch)
{
    const int64_t sweep_steps = drs_plan_longest_sweep(plan, stretch);
    if (drs_plan_exchanges_levels(plan))
        return drs_min(plan->exchange_steps * stretch, sweep_steps);
    return plan->halo[2] > 0 ? sweep_steps : 0;
}

int64_t drs_plan_sweep_steps(const drs_plan *plan, int64_t remaining)
{
    if (plan->tier == DRS_TIER_DEVICE || remaining <= plan->sweep_steps)
        return drs_min(remaining, plan->sweep_steps);
    const int64_t even = drs_divide_up(remaining, drs_divide_up(remaining, plan->sweep_steps));
    return drs_min(drs_round_up(even, plan->kernel.depth), plan->sweep_steps);
}

int64_t drs_plan_iterations(const drs_plan *plan, int64_t steps)
{
    return plan->iterations_per_step > 0 ? llround((double)steps * plan->iterations_per_step) : steps;
}

int64_t drs_plan_next_steps(const drs_plan *plan, int64_t remaining)
{
    const int64_t all = drs_plan_iterations(plan, remaining), each = drs_plan_sweep_steps(plan, all);
    if (each == all)
        return remaining;
    const double each_s = sweep_s(plan, (double)each);
    const double wanted_s = fmax(shortest_call_s, starts_per_call * plan->costs.start_s);
    const double sweeps = fmax(1, fmin(ceil(wanted_s / each_s), floor(longest_call_s / each_s)));
    if (sweeps * (double)each >= (double)all)
        return remaining;
    return drs_max((int64_t)(sweeps * (double)each / fmax(plan->iterations_per_step, 1)), 1);
}

double drs_plan_iterations_s(const drs_plan *plan, int64_t iterations)
{
    if (iterations == 0)
        return 0;
    const double sweeps = (double)drs_divide_up(iterations, plan->sweep_steps);
    return sweeps * sweep_s(plan, (double)iterations / sweeps) + (sweeps - 1) * plan->costs.drain_s +
           plan->costs.start_s;
}

double drs_plan_seconds(const drs_plan *plan, int64_t steps)
{
    return drs_plan_iterations_s(plan, drs_plan_iterations(plan, steps));
}

static double run_s(const drs_plan *plan, int64_t steps)
{
    if (steps == 0)
        return 0;
    const int64_t calls = drs_max(drs_divide_up(steps, drs_plan_next_steps(plan, steps)),
                                  (int64_t)ceil((double)steps * plan->costs.calls_per_step));
    return drs_plan_seconds(plan, steps) + (double)(calls - 1) * plan->costs.start_s;
}

double drs_plan_halting_seconds(const drs_plan *plan, int64_t steps, int64_t halt_steps)
{
    const int64_t runs = steps / halt_steps;
    return (double)runs * run_s(plan, halt_steps) + run_s(plan, steps % halt_steps);
}
