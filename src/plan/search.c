#include "plan/search.h"

#include "plan/cost/costs.h"
#include "plan/decompose/seats.h"
#include "plan/memory/sizes.h"
#include "plan/memory/table.h"

#include <limits.h>
#include <math.h>

enum {
    LONGEST_SWEEP_STEPS = 16384,
    MOST_FIELD_STEPS = 1 << 22, /* a sweep notes where each field is at each level */
    LONGEST_EXCHANGE_STEPS = 96,
    /* With four parts, three are advanced while one is exchanged, and a part's new planes never lie in the last. */
    MOST_PARTS = 4,
    MOST_SLIDING_PARTS = 8, /* more make the gap shorter, and hide more of an exchange */
    MOST_RAMP_SLABS = 8,
    MOST_STRETCH = 4,
    /* Of the decompositions of a large job, only this many are searched closely. */
    FINALISTS = 16
};

/* A resident run gives up this much speed for a thinner slab. If its spare rings and workspace would otherwise take
 * many bytes a cell, it also gives up what its kernel was chosen to lose to slabs, but only until they are a slim share
 * of the fields. */
static const double thrift_slowdown = 1.015, slim_share = 0.17;

/* The disk has spare slots for this many times the usual walk of a slab. */
static const double walk_allowance = 1.5;

/* Two gauges of one H100's PCIe differed by this factor. A round that is a little shorter loses far less than one whose
 * disk waits for PCIe. */
static const double pcie_doubt = 1.35;

/* How closely a search looks: the factors from one slab and one exchange interval to the next, and the step in parts.
 */
typedef struct {
    double slab_growth;
    int exchange_growth, parts_step;
} grain;

static const grain rough = {4, 4, MOST_PARTS - 1}, fine = {1.5, 2, 1}, finest = {1.0625, 2, 1};

typedef struct {
    double limit_s; /* 0 to look for the fastest; else for the least spare memory within this time */
    double enough;  /* a spare share below which only time counts */
} thrift;

typedef struct {
    drs_sketch best;
    double score;
    const grain *grain;
    thrift aim;
} contest;

static bool has_idle_columns(const drs_sketch *sketch)
{
    bool idle = false;
    for (int axis = 0; axis < DRS_AXES; axis++)
        idle |= drs_plan_cuts(&sketch->plan, axis) > sketch->demands->problem->grid.size[axis];
    return idle;
}

/* Scratch over the most that it should hold. */
static double scratch_excess(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const double fields = (double)demands->cells * (demands->updated_bytes + demands->coefficient_bytes);
    return (double)sketch->plan.scratch_bytes * sketch->plan.machine.ranks / (1.05 * fields);
}

static bool wastes_scratch(const drs_sketch *sketch)
{
    return scratch_excess(sketch) > 1;
}

/* What a round on a GPU takes longer if PCIe is as likely to be slow as not. */
static double pcie_risk(const drs_plan *plan, double sweep_s)
{
    if (plan->tier != DRS_TIER_DISK || !plan->machine.device.is_gpu)
        return 1;
    drs_plan slow = *plan;
    slow.costs.upload_s *= pcie_doubt;
    slow.costs.download_s *= pcie_doubt;
    slow.costs.carries_s *= pcie_doubt;
    slow.costs.ramp_carries_s *= pcie_doubt;
    return (1 + drs_plan_iterations_s(&slow, plan->sweep_steps) / sweep_s) / 2;
}

/* The predicted time, marked up for what it leaves out. Among near equals it picks short sweeps, which heed a signal
 * sooner, and little memory. */
static double score(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    const double sweep_s = drs_plan_iterations_s(plan, plan->sweep_steps);
    const double seconds = plan->steps > 0 ? plan->stepping_s : sweep_s;
    return seconds * pcie_risk(plan, sweep_s) * (1 + 0.005 * log2(1 + sweep_s / 10)) *
           (1 + 0.001 * log2((double)plan->device_bytes)) * (wastes_scratch(sketch) ? 3 * scratch_excess(sketch) : 1) *
           (has_idle_columns(sketch) ? 1e3 : 1);
}

/* What a resident column holds beside its fields, as a share of the updated ones. Halos and margins are left out, so
 * that speed alone decides on those. */
static double spare_share(const drs_sketch *sketch)
{
    const drs_demands *demands = sketch->demands;
    const drs_plan *plan = &sketch->plan;
    const double planes = (double)sketch->extents.most[2];
    double bytes =
        (double)plan->sizes.workspace_bytes / (double)plan->layout.plane_cells / (double)plan->sizes.home_planes;
    if (plan->update == DRS_UPDATE_SLIDING)
        bytes +=
            demands->updated_bytes * (1.0 / plan->parts + (double)(plan->kernel.depth * demands->reach[2]) / planes);
    for (const drs_field_kind *kind = demands->kinds; kind < demands->kinds + demands->kind_count; kind++)
        if (drs_plan_has_spare_ring(plan, kind))
            bytes += (double)(kind->count * kind->cell_bytes) * drs_kept_share(&demands->problem->grid, kind->field);
    return bytes / fmax(demands->updated_bytes, 1e-9);
}

/* Time decides between spare shares that are close. */
static double thrift_score(const drs_sketch *sketch, thrift aim)
{
    const double time_share = sketch->plan.stepping_s / aim.limit_s;
    return time_share > 1 ? INFINITY
                          : fmax(spare_share(sketch), aim.enough) + 0.005 * time_share / (thrift_slowdown - 1);
}

/* Returns the score, or infinity for a sketch that does not fit. */
static double enter(contest *race, drs_sketch *sketch, int64_t sweep_steps)
{
    sketch->plan.sweep_steps = sweep_steps;
    if (!drs_sketch_size(sketch))
        return INFINITY;
    drs_sketch_cost(sketch);
    const double value = race->aim.limit_s > 0 ? thrift_score(sketch, race->aim) : score(sketch);
    if (value < race->score) {
        race->best = *sketch;
        race->score = value;
    }
    return value;
}

static int64_t capped(int64_t steps, int64_t cap)
{
    return cap > 0 ? drs_min(steps, cap) : steps;
}

/* And whole steps, if those have legs. */
static int64_t whole_launches(const drs_sketch *sketch, int64_t steps)
{
    const int64_t depth = drs_max(sketch->plan.kernel.depth, sketch->plan.legs);
    return steps >= sketch->demands->halt_iterations ? sketch->demands->halt_iterations
                                                     : drs_max(drs_round_down(steps, depth), depth);
}

static int most_parts(const drs_sketch *sketch)
{
    const bool hides_margins = sketch->plan.tier == DRS_TIER_DEVICE && drs_sketch_trades_margins(sketch);
    return drs_sketch_trades_halos(sketch) || hides_margins ? MOST_PARTS : 1;
}

/* Returns whether all fit. */
static bool try_resident_lengths(contest *race, const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    int64_t most = drs_min(DRS_STEPS_PER_CHECK, drs_round_up(drs_sketch_sampled_steps(sketch), plan->kernel.depth));
    /* The bounds between parts drift with the levels, and must stay within a part of where they start. */
    if (plan->parts > 1 && plan->update != DRS_UPDATE_SLIDING)
        most = drs_min(most, sketch->extents.least[2] / plan->parts / drs_max(sketch->demands->reach[2], 1));
    most = drs_max(drs_round_down(most, plan->exchange_steps), plan->exchange_steps);
    bool all_fit = true;
    for (int64_t steps = most; steps >= plan->exchange_steps;
         steps = drs_round_down(steps * 2 / 3, plan->exchange_steps)) {
        drs_sketch trial = *sketch;
        all_fit &= isfinite(enter(race, &trial, whole_launches(sketch, steps)));
    }
    return all_fit;
}

/* Thinner slabs are slower, so all but a few that hide exchanges are tried only for the sake of memory. */
static void try_resident(contest *race, drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    bool fits = true;
    plan->update = DRS_UPDATE_SPARE_RINGS;
    for (plan->parts = 1; plan->parts <= most_parts(sketch); plan->parts += race->grain->parts_step)
        fits &= try_resident_lengths(race, sketch);
    plan->update = DRS_UPDATE_IN_PLACE;
    const int most = drs_kernel_overwrites_at_once(&plan->kernel) ? 1 : most_parts(sketch);
    for (plan->parts = 1; plan->parts <= most && plan->kernel.in_place; plan->parts += race->grain->parts_step)
        (void)try_resident_lengths(race, sketch);
    plan->parts = 1;
    plan->update = DRS_UPDATE_SLIDING;
    const int hiding = most_parts(sketch) > 1 && plan->machine.nodes > 1 ? MOST_SLIDING_PARTS : 1;
    while ((!fits || race->aim.limit_s > 0 || plan->parts < hiding) && plan->parts < INT_MAX) {
        const int64_t parts = drs_max((int64_t)(plan->parts * race->grain->slab_growth), plan->parts + 1);
        plan->parts = parts < sketch->extents.most[2] ? (int)parts : INT_MAX;
        fits = try_resident_lengths(race, sketch);
    }
}

static int64_t longest_allowed_sweep(const drs_sketch *sketch)
{
    const drs_machine_spec *spec = &sketch->demands->problem->machine;
    const drs_plan *plan = &sketch->plan;
    int64_t steps = drs_min(sketch->demands->halt_iterations, LONGEST_SWEEP_STEPS);
    steps = drs_min(steps, MOST_FIELD_STEPS / sketch->demands->problem->field_count);
    if (plan->tier == DRS_TIER_DISK)
        steps = capped(steps, spec->round_steps);
    /* With parked carries a plane leaves the device as soon as the slab has walked past it. */
    const bool walks_past = plan->parks_carries && plan->slab_planes <= spec->pass_steps * sketch->demands->reach[2];
    return walks_past ? steps : capped(steps, spec->pass_steps);
}

/* Returns whether any fits. */
static bool try_sweep_lengths(contest *race, drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    int64_t longest = plan->sweep_steps = plan->kernel.depth;
    if (longest_allowed_sweep(sketch) < longest || !drs_sketch_size(sketch))
        return false;
    for (int64_t beyond = longest_allowed_sweep(sketch) + 1; beyond - longest > 1;) {
        plan->sweep_steps = (longest + beyond) / 2;
        if (drs_sketch_size(sketch))
            longest = plan->sweep_steps;
        else
            beyond = plan->sweep_steps;
    }
    double last = INFINITY;
    for (int64_t steps = longest; steps >= plan->kernel.depth; steps = steps * 2 / 3) {
        /* No longer than equal sweeps need to be. */
        plan->sweep_steps = whole_launches(sketch, steps);
        const double value = enter(race, sketch, drs_plan_sweep_steps(plan, sketch->demands->halt_iterations));
        if (value > last && !wastes_scratch(sketch))
            break;
        last = value;
    }
    return true;
}

static bool may_park(const drs_plan *plan)
{
    return plan->tier == DRS_TIER_DISK && !plan->machine.device_is_host;
}

/* Returns whether any fits. */
static bool try_spare_rings(contest *race, drs_sketch sketch)
{
    drs_plan *plan = &sketch.plan;
    bool fits = false;
    for (int room = 0; room <= 1 + may_park(plan) && plan->parts <= most_parts(&sketch); room++) {
        plan->overlaps_slabs = room > 0;
        plan->parks_carries = room > 1;
        fits |= try_sweep_lengths(race, &sketch);
    }
    return fits;
}

/* Likewise. A slab walks for about as long as host memory takes to cross PCIe, and the disk works in spare slots
 * meanwhile. */
static bool try_sliding_slabs(contest *race, drs_sketch sketch)
{
    drs_plan *plan = &sketch.plan;
    const drs_machine *machine = &plan->machine;
    if (!may_park(plan) || plan->parts == 1)
        return false;
    const double walk_s = (double)machine->host_bytes / machine->devices_per_rank / machine->links.pcie_bytes_per_s;
    const double plane_bytes = (double)plan->layout.plane_cells * fmax(sketch.demands->updated_bytes, 1);
    const double planes = walk_s * machine->links.disk_bytes_per_s / machine->devices_per_rank / plane_bytes;
    plan->update = DRS_UPDATE_SLIDING;
    plan->parks_carries = true;
    plan->overlaps_slabs = false;
    plan->spare_slots = (int64_t)fmin(walk_allowance * planes, 2 * (double)plan->slab_planes);
    if (!try_sweep_lengths(race, &sketch))
        return false;
    /* Margins leave no ramps. */
    const int64_t lag = drs_sketch_sides(&sketch, 2) > 0 ? 0 : plan->sweep_steps * sketch.demands->reach[2];
    for (plan->ramp_slabs = 1; plan->ramp_slabs <= MOST_RAMP_SLABS && 2 * plan->slab_planes * plan->ramp_slabs <= lag;
         plan->ramp_slabs += plan->ramp_slabs < 4 ? 1 : plan->ramp_slabs)
        (void)try_sweep_lengths(race, &sketch);
    return true;
}

static void try_slabs(contest *race, drs_sketch sketch)
{
    drs_plan *plan = &sketch.plan;
    bool fits = true;
    for (int64_t slab = plan->parts; fits && slab <= drs_max(sketch.extents.most[2], plan->parts);
         slab = drs_round_up(drs_max((int64_t)((double)slab * race->grain->slab_growth), slab + 1), plan->parts)) {
        plan->slab_planes = slab;
        fits = try_spare_rings(race, sketch);
        fits |= try_sliding_slabs(race, sketch);
    }
}

/* Margins on the host and deep staging spare the disk, but leave less memory for long rounds. */
static void try_streamed(contest *race, drs_sketch *sketch)
{
    drs_plan *plan = &sketch->plan;
    plan->update = DRS_UPDATE_SPARE_RINGS;
    plan->spare_slots = plan->ramp_slabs = 0;
    const bool may_hold = plan->tier == DRS_TIER_DISK && drs_plan_sides(&sketch->demands->problem->grid, plan, 2) > 0;
    for (int holds = 0; holds <= may_hold; holds++)
        for (int deeply = 0; deeply <= drs_sketch_may_deepen_staging(sketch); deeply++) {
            plan->margins_on_host = holds;
            sketch->has_deep_staging = deeply;
            for (plan->parts = 1; plan->parts <= MOST_SLIDING_PARTS;
                 plan->parts += plan->parts < MOST_PARTS ? race->grain->parts_step : plan->parts)
                try_slabs(race, *sketch);
        }
}

static contest try_decomposition(const drs_sketch *cut, const grain *how, thrift aim)
{
    contest race = {.score = INFINITY, .grain = how, .aim = aim};
    drs_sketch sketch = *cut;
    drs_plan *plan = &sketch.plan;
    const int64_t depth = plan->kernel.depth;
    for (int64_t steps = depth;
         steps <= drs_max(depth, drs_min(sketch.demands->halt_iterations, LONGEST_EXCHANGE_STEPS));
         steps *= how->exchange_growth) {
        plan->exchange_steps = steps;
        drs_sketch_lay_out(&sketch);
        (plan->tier == DRS_TIER_DEVICE ? try_resident : try_streamed)(&race, &sketch);
        if (!drs_plan_exchanges_levels(plan) || plan->legs)
            break;
    }
    return race;
}

static drs_sketch seated(const drs_sketch *cut)
{
    drs_sketch sketch = *cut;
    const int64_t *most = sketch.extents.most;
    double face_bytes[DRS_AXES];
    for (int axis = 0; axis < DRS_AXES; axis++)
        face_bytes[axis] = (double)(most[0] * most[1] * most[2]) / (double)(most[axis] * sketch.plan.devices[axis]) *
                           (double)sketch.demands->reach[axis];
    drs_plan_seat_ranks(&sketch.demands->problem->grid, face_bytes, &sketch.plan);
    return sketch;
}

/* Keeps the decompositions that do best in a rough search, in the order of their scores. */
static void qualify(const drs_sketch *cut, void *context)
{
    contest *finalists = context;
    const drs_sketch sketch = seated(cut);
    contest entry = try_decomposition(&sketch, &rough, (thrift){0});
    for (int place = 0; place < FINALISTS; place++)
        if (entry.score < finalists[place].score) {
            const contest displaced = finalists[place];
            finalists[place] = entry;
            entry = displaced;
        }
}

static void keep_better(contest *winner, const drs_sketch *cut, const grain *how)
{
    const contest race = try_decomposition(cut, how, (thrift){0});
    if (race.score < winner->score)
        *winner = race;
}

/* Steps through the ways to write `count` as a product of three, starting from zeros. */
static bool next_factors(int count, int factors[DRS_AXES])
{
    do {
        if (factors[0] == 0 || count % factors[0] != 0 || ++factors[1] > count / factors[0]) {
            factors[0]++;
            factors[1] = 1;
        }
    } while (factors[0] <= count && count % (factors[0] * factors[1]) != 0);
    factors[2] = count / (factors[0] * factors[1]);
    return factors[0] <= count;
}

void drs_sketch_each_decomposition(const drs_sketch *sketch, drs_sketch_visitor *visit, void *context)
{
    const drs_problem *problem = sketch->demands->problem;
    const int *forced = problem->machine.ranks;
    drs_sketch cut = *sketch;
    drs_plan *plan = &cut.plan;
    for (plan->ranks[0] = 0; next_factors(plan->machine.ranks, plan->ranks);) {
        if (forced[0] > 0 && (forced[0] != plan->ranks[0] || forced[1] != plan->ranks[1]))
            continue;
        for (plan->devices[0] = 0; next_factors(plan->machine.devices_per_rank, plan->devices);) {
            cut.extents = drs_plan_extents(&problem->grid, plan);
            visit(&cut, context);
        }
    }
}

/* Whether the job has more nodes or GPUs than its memory calls for. */
static bool is_spread_for_speed(const drs_plan *plan)
{
    const drs_machine *machine = &plan->machine;
    if (machine->device_is_host)
        return machine->nodes > 1 && 2 * plan->host_bytes <= machine->host_bytes;
    return machine->ranks * machine->devices_per_rank > 1 && 2 * plan->device_bytes <= machine->device_bytes;
}

static void save_memory(drs_sketch *sketch)
{
    if (is_spread_for_speed(&sketch->plan))
        return;
    const double fastest_s = sketch->plan.stepping_s;
    contest race = try_decomposition(sketch, &finest, (thrift){thrift_slowdown * fastest_s, 0});
    if (race.best.demands)
        *sketch = race.best;
    const double share = spare_share(sketch), doubled_bytes = share * sketch->demands->updated_bytes;
    if (share <= slim_share || drs_may_keep_two_copies(&sketch->plan.kernel, doubled_bytes) ||
        is_spread_for_speed(&sketch->plan))
        return;
    const double slowdown = thrift_slowdown / drs_slab_share(&sketch->plan.kernel, doubled_bytes);
    race = try_decomposition(sketch, &finest, (thrift){slowdown * fastest_s, slim_share});
    if (race.best.demands)
        *sketch = race.best;
}

static bool sends_more_if_stretched(const drs_sketch *sketch, int stretch)
{
    bool more = false;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t steps = drs_plan_exchange_steps(&sketch->plan, axis);
        more |= drs_sketch_sends_more(sketch, axis, stretch * steps, steps);
    }
    return more;
}

/* Leaves room to exchange more seldom, should the network turn slow, where that costs next to nothing. */
static void allow_stretching(drs_sketch *sketch)
{
    /* Columns that take turns on a device wait for each other anyway, so their waits say nothing of the network. */
    const bool may_stretch = sketch->plan.machine.ranks > 1 && sketch->plan.machine.device_sharers == 1;
    for (int stretch = MOST_STRETCH; stretch > 1 && may_stretch && !sketch->plan.legs; stretch /= 2) {
        drs_sketch wide = *sketch;
        wide.plan.most_stretch = stretch;
        drs_sketch_lay_out(&wide);
        if (sends_more_if_stretched(sketch, stretch) || !drs_sketch_size(&wide) || wastes_scratch(&wide))
            continue;
        drs_sketch_cost(&wide);
        const double growth = (double)wide.plan.device_bytes / (double)sketch->plan.device_bytes;
        if (growth <= 1.5 && wide.plan.stepping_s <= 1.005 * sketch->plan.stepping_s) {
            *sketch = wide;
            return;
        }
    }
}

bool drs_sketch_search(drs_sketch *sketch)
{
    contest finalists[FINALISTS];
    for (int place = 0; place < FINALISTS; place++)
        finalists[place] = (contest){.score = INFINITY};
    sketch->plan.most_stretch = 1;
    drs_sketch_each_decomposition(sketch, qualify, finalists);
    contest winner = finalists[0];
    if (!winner.best.demands)
        return false;
    for (int place = 0; place < FINALISTS && finalists[place].best.demands; place++)
        keep_better(&winner, &finalists[place].best, &fine);
    keep_better(&winner, &winner.best, &finest);
    *sketch = winner.best;
    if (sketch->plan.tier == DRS_TIER_DEVICE && sketch->plan.steps > 0)
        save_memory(sketch);
    allow_stretching(sketch);
    return true;
}
