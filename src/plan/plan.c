#include "plan/plan.h"

#include "plan/cost/costs.h"
#include "plan/cost/launches.h"
#include "plan/decompose/legs.h"
#include "plan/memory/sizes.h"
#include "plan/memory/spectra.h"
#include "plan/refusal.h"
#include "plan/search.h"

#include <math.h>
#include <stdlib.h>

/* Legs are other kernels, whose speed is known only roughly. So they must be this many times as fast as whole steps. */
static const double worthwhile_legs = 1.02;

static drs_status check_request(const drs_problem *problem, const drs_machine *machine, drs_error *err)
{
    const int64_t *size = problem->grid.size;
    const double cells = (double)size[0] * (double)size[1] * (double)size[2], most_cells = 0x1p48;
    if (cells > most_cells)
        return DRS_FAIL(
            err, DRS_BAD_INPUT,
            "the job does not fit: its %.3g cells need at least %.3g bytes; reduce grid.size to at most %.3g cells",
            cells, cells * (double)drs_element_bytes(problem->grid.real), most_cells);
    const int *ranks = problem->machine.ranks;
    const double asked = (double)ranks[0] * ranks[1] * ranks[2];
    if (asked > 0 && asked != machine->ranks)
        return DRS_FAIL(err, DRS_BAD_INPUT, "machine.ranks asks for %.0f ranks, but the job has %d", asked,
                        machine->ranks);
    return DRS_OK;
}

static int64_t deepest_launch(const drs_sketch *sketch, drs_tier tier)
{
    const drs_machine_spec *spec = &sketch->demands->problem->machine;
    int64_t depth = drs_min(sketch->plan.kernel.depth, sketch->demands->halt_iterations);
    if (tier != DRS_TIER_DEVICE && spec->pass_steps > 0)
        depth = drs_min(depth, spec->pass_steps);
    if (tier == DRS_TIER_DISK && spec->round_steps > 0)
        depth = drs_min(depth, spec->round_steps);
    return depth;
}

/* With the deepest launch that there is room for. */
static bool fit_launches_into(drs_sketch *sketch, drs_tier tier)
{
    for (int64_t depth = deepest_launch(sketch, tier); depth > 0; depth = depth > 4 ? depth / 2 : depth - 1)
        for (int lean = 0; lean < 2; lean++) {
            drs_sketch trial = *sketch;
            trial.lean = lean;
            trial.plan.tier = tier;
            trial.plan.kernel.depth = (int)depth;
            if (drs_sketch_search(&trial)) {
                *sketch = trial;
                return true;
            }
        }
    return false;
}

/* With the transforms of spectra in the fastest tier that has room for them too. */
static bool fit_into(drs_sketch *sketch, drs_tier tier)
{
    const drs_tier slowest = drs_problem_has_spectra(sketch->demands->problem) ? DRS_TIER_DISK : tier;
    for (drs_tier store = tier; store <= slowest; store++) {
        sketch->plan.spectra.tier = store;
        if (fit_launches_into(sketch, tier))
            return true;
    }
    return false;
}

/* Fields that all but fill the device leave only thin slabs, or shallow launches, and then streaming may do far better.
 */
static bool fit_into_device(drs_sketch *sketch)
{
    drs_sketch streamed = *sketch;
    if (!fit_into(sketch, DRS_TIER_DEVICE))
        return false;
    const drs_plan *plan = &sketch->plan;
    const int64_t budget = plan->machine.device_is_host ? plan->machine.host_bytes / plan->machine.devices_per_rank
                                                        : plan->machine.device_bytes;
    if ((double)plan->device_bytes > 0.8 * (double)budget && fit_into(&streamed, DRS_TIER_HOST) &&
        1.25 * streamed.plan.stepping_s < plan->stepping_s)
        *sketch = streamed;
    return true;
}

/* The fastest tier that holds the fields. But fields that all but fill host memory leave no room for margins, and then
 * passes can be so short that the disk does far better. */
static bool find_room(drs_sketch *sketch)
{
    if (sketch->plan.legs)
        return fit_into(sketch, DRS_TIER_DEVICE);
    drs_sketch on_disk = *sketch;
    if (fit_into_device(sketch))
        return true;
    if (!fit_into(sketch, DRS_TIER_HOST))
        return fit_into(sketch, DRS_TIER_DISK);
    const drs_plan *plan = &sketch->plan;
    const bool is_cramped = plan->halo[2] > 0 && (double)plan->host_bytes > 0.9 * (double)plan->machine.host_bytes;
    if (is_cramped && plan->machine.may_prefer_disk && fit_into(&on_disk, DRS_TIER_DISK) &&
        1.5 * on_disk.plan.stepping_s < plan->stepping_s) {
        *sketch = on_disk;
        sketch->plan.prefers_disk = true;
    }
    return true;
}

static int64_t pass_steps(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const int64_t reach = sketch->demands->reach[2];
    if (plan->tier == DRS_TIER_DEVICE)
        return 0;
    if (!plan->parks_carries || plan->sizes.host_carry_planes == 0 || reach == 0)
        return plan->sweep_steps;
    return drs_min(plan->sweep_steps, drs_max(plan->slab_planes / reach, plan->kernel.depth));
}

/* Checkpoints that come by the clock halt the run after however many steps fit. */
static int64_t halt_steps(const drs_sketch *sketch)
{
    const double every_s = sketch->demands->problem->checkpoint.every_s;
    if (every_s == 0)
        return sketch->demands->halt_steps;
    const double between_s = fmax(every_s, 2 * drs_plan_seconds(&sketch->plan, 1));
    int64_t fits = 1;
    for (int64_t beyond = sketch->demands->halt_steps + 1; beyond - fits > 1;) {
        const int64_t steps = fits + (beyond - fits) / 2;
        *(drs_plan_seconds(&sketch->plan, steps) <= between_s ? &fits : &beyond) = steps;
    }
    return fits;
}

static drs_plan finish(drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    drs_sketch_buffer_outputs(sketch);
    plan->pass_steps = pass_steps(sketch);
    plan->round_steps = plan->tier == DRS_TIER_DISK ? plan->sweep_steps : 0;
    plan->halt_steps = halt_steps(sketch);
    plan->stepping_s = drs_plan_halting_seconds(plan, plan->steps, plan->halt_steps);
    plan->costs.overheads.parts_s = drs_sketch_parts_s(sketch);
    plan->traffic = drs_sketch_traffic(sketch);
    return *plan;
}

drs_status drs_plan_choose_kernels(const drs_operations *operations, int64_t depth, const drs_layout *layout,
                                   drs_plan *plan, drs_error *err)
{
    const drs_device_traits *device = &plan->machine.device;
    if (!operations->has_stages)
        return drs_kernel_choose(operations->items->problem, device, depth, layout, &plan->kernel, err);
    plan->legs = operations->legs;
    plan->iterations_per_step = drs_operations_frequency(operations);
    drs_kernel_choice all = {.strategy = DRS_STRATEGY_SPLIT, .in_place = true, .tuned = true};
    for (int o = 0; o < operations->count; o++) {
        const drs_operation *operation = &operations->items[o];
        drs_kernel_choice *own = &plan->stage_kernels[o];
        const drs_status status = drs_kernel_choose(operation->problem, device, depth, layout, own, err);
        if (status != DRS_OK)
            return DRS_FAIL(err, status, "%s: %s", operation->stage->title, err->message);
        all.strategy = own->strategy == DRS_STRATEGY_SPLIT ? all.strategy : own->strategy;
        all.depth = (int)drs_max(all.depth, own->depth);
        all.in_place &= own->in_place;
        all.kernels = (int)drs_max(all.kernels, own->kernels);
        all.tuned &= own->tuned;
        all.unit_s += own->unit_s;
    }
    plan->kernel = all;
    return DRS_OK;
}

/* The best shape of kernel depends on its depth, so it is chosen again if memory or a key cuts that. Where the device
 * is at hand, it is then chosen once more, by compiling for the layout that has been found. */
static drs_status meet(const drs_demands *demands, const drs_machine *machine, int64_t steps, int64_t depth,
                       drs_plan *out, drs_error *err)
{
    drs_sketch sketch = {0};
    drs_layout layout;
    bool has_layout = false;
    for (;;) {
        drs_plan chosen = {.machine = *machine, .steps = steps};
        const drs_status status =
            drs_plan_choose_kernels(&demands->operations, depth, has_layout ? &layout : NULL, &chosen, err);
        if (status != DRS_OK)
            return status;
        const drs_kernel_choice kernel = chosen.kernel;
        if (has_layout && kernel.depth == sketch.plan.kernel.depth && kernel.unit_s == sketch.plan.kernel.unit_s)
            break;
        sketch = (drs_sketch){.demands = demands, .plan = chosen};
        if (!find_room(&sketch))
            return chosen.legs ? DRS_BAD_INPUT : drs_sketch_refuse(&sketch, err);
        if (sketch.plan.kernel.depth < kernel.depth) {
            depth = sketch.plan.kernel.depth;
        } else if (!has_layout && machine->device.free_bytes > 0) {
            layout = sketch.plan.layout;
            has_layout = true;
        } else {
            break;
        }
    }
    *out = finish(&sketch);
    return DRS_OK;
}

/* Launches of several steps need exchanges that last as long, and those may take more fields. */
static bool may_gain_from_single_steps(const drs_demands *demands, const drs_plan *plan)
{
    const drs_costs *costs = &plan->costs;
    const drs_sketch sketch = {.demands = demands, .plan = *plan};
    bool sends_more = false;
    for (int axis = 0; axis < DRS_AXES; axis++)
        sends_more |= plan->ranks[axis] > 1 && drs_sketch_sends_more(&sketch, axis, plan->kernel.depth, 1);
    return sends_more && fmax(costs->halo_wait_s, costs->network_s - costs->launches_s) > 0.1 * costs->launches_s;
}

/* DRSOLVE_LEGS in the environment is for tests: 1 takes legs wherever they fit, and 0 never. */
static void consider_legs(const drs_problem *problem, drs_plan *plan)
{
    const drs_machine *machine = &plan->machine;
    const char *forced = getenv("DRSOLVE_LEGS");
    const bool asks_for_depth = problem->machine.fused_steps > 1 && plan->kernel.depth > 1;
    const bool may_gain = machine->ranks * machine->devices_per_rank > 1 && !asks_for_depth;
    if (plan->tier != DRS_TIER_DEVICE || !(forced ? forced[0] == '1' : may_gain))
        return;
    drs_demands demands = drs_demands_with(problem, drs_legs_of(problem), plan->steps);
    drs_plan divided;
    drs_error ignored;
    if (demands.operations.legs && meet(&demands, machine, plan->steps, 1, &divided, &ignored) == DRS_OK &&
        (forced || worthwhile_legs * divided.stepping_s < plan->stepping_s))
        *plan = divided;
    drs_demands_release(&demands);
}

drs_status drs_plan_make(const drs_problem *problem, const drs_machine *machine, int64_t steps, drs_plan *out,
                         drs_error *err)
{
    drs_status status = check_request(problem, machine, err);
    if (status != DRS_OK)
        return status;
    drs_demands demands = drs_demands_of(problem, steps);
    status = meet(&demands, machine, steps, drs_min(demands.halt_iterations, DRS_STEPS_PER_CHECK), out, err);
    drs_plan shallow;
    drs_error ignored;
    if (status == DRS_OK && may_gain_from_single_steps(&demands, out) &&
        meet(&demands, machine, steps, 1, &shallow, &ignored) == DRS_OK && shallow.tier == out->tier &&
        shallow.stepping_s < out->stepping_s)
        *out = shallow;
    drs_demands_release(&demands);
    if (status == DRS_OK)
        consider_legs(problem, out);
    return status;
}

const char *drs_tier_name(drs_tier tier)
{
    static const char *const names[] = {"device", "host", "disk"};
    return names[tier];
}
