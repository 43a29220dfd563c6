#include "plan/refusal.h"

#include "base/units.h"
#include "plan/buffers.h"
#include "plan/search.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_RANKS_SUGGESTED = 4096
};

/* The least of one resource, over the decompositions for which those before it are enough. */
typedef struct {
    int64_t device_bytes, host_bytes, scratch_bytes;
} needs;

static void note_needs(const drs_sketch *cut, void *context)
{
    needs *least = context;
    drs_sketch sketch = *cut;
    const drs_plan *plan = &sketch.plan;
    drs_sketch_lay_out(&sketch);
    (void)drs_sketch_size(&sketch);
    least->device_bytes = drs_min(least->device_bytes, plan->device_bytes);
    if (!plan->machine.device_is_host && plan->device_bytes > plan->machine.device_bytes)
        return;
    least->host_bytes = drs_min(least->host_bytes, plan->host_bytes);
    if (plan->host_bytes <= plan->machine.host_bytes)
        least->scratch_bytes = drs_min(least->scratch_bytes, plan->scratch_bytes);
}

/* Of the thriftiest sweep, in whichever tier needs less: one step of one plane at a time. */
static needs least_needs(const drs_sketch *sketch, int ranks)
{
    needs least = {INT64_MAX, INT64_MAX, INT64_MAX};
    for (drs_tier tier = DRS_TIER_DEVICE; tier <= DRS_TIER_DISK; tier++) {
        drs_sketch thrifty = {.demands = sketch->demands,
                              .lean = true,
                              .plan = {.machine = sketch->plan.machine,
                                       .kernel.depth = 1,
                                       .tier = tier,
                                       .sweep_steps = 1,
                                       .exchange_steps = 1,
                                       .most_stretch = 1,
                                       .slab_planes = 1,
                                       .parts = 1}};
        thrifty.plan.machine.ranks = ranks;
        drs_sketch_each_decomposition(&thrifty, note_needs, &least);
    }
    return least;
}

/* The smallest doubling of the ranks that would do with the same memory each, or 0. */
static int ranks_needed(const drs_sketch *sketch)
{
    for (int ranks = 2 * sketch->plan.machine.ranks; ranks <= MOST_RANKS_SUGGESTED; ranks *= 2)
        if (least_needs(sketch, ranks).scratch_bytes <= sketch->plan.machine.scratch_bytes)
            return ranks;
    return 0;
}

drs_status drs_sketch_refuse(const drs_sketch *sketch, drs_error *err)
{
    const drs_machine *machine = &sketch->plan.machine;
    const needs least = least_needs(sketch, machine->ranks);
    const char *what = "scratch space per rank", *remedy = "give machine.scratch more room, raise machine.host_memory";
    int64_t needed = least.scratch_bytes, available = machine->scratch_bytes;
    if (least.host_bytes == INT64_MAX) {
        what = "memory per device";
        remedy = "raise machine.device_memory";
        needed = least.device_bytes;
        available = machine->device_bytes;
    } else if (least.scratch_bytes == INT64_MAX) {
        what = "host memory per rank";
        remedy = "raise machine.host_memory";
        needed = least.host_bytes;
        available = machine->host_bytes;
    }
    char more_ranks[96] = "";
    const int ranks = sketch->demands->problem->machine.ranks[0] > 0 ? 0 : ranks_needed(sketch);
    if (ranks > 0)
        (void)snprintf(more_ranks, sizeof more_ranks, ", run on %d ranks with as much each", ranks);
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "the job does not fit: it needs at least %" PRId64 " bytes (%s) of %s, and has %s; %s%s, or reduce "
                    "grid.size",
                    needed, drs_bytes_phrase(needed).text, what, drs_bytes_phrase(available).text, remedy, more_ranks);
}
