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

typedef struct {
    const char *what;
    int64_t needed, available;
    drs_error remedy;
} shortage;

/* A key cannot raise a budget beyond what is free. */
static drs_error remedy_for(int64_t needed, int64_t asked, int64_t free_bytes, const char *key, const char *get_more)
{
    drs_error remedy;
    if (needed <= free_bytes)
        drs_error_set(&remedy, "raise %s", key);
    else if (asked > 0 && asked < needed)
        drs_error_set(&remedy, "%s and raise %s", get_more, key);
    else
        drs_error_set(&remedy, "%s", get_more);
    return remedy;
}

static shortage of_device_memory(const drs_sketch *sketch, int64_t needed)
{
    const drs_machine *machine = &sketch->plan.machine;
    return (shortage){
        "memory per device", needed, machine->device_bytes,
        remedy_for(needed, sketch->demands->problem->machine.device_memory_bytes, machine->free_device_bytes,
                   "machine.device_memory",
                   machine->is_described ? "give the cluster more gpu_memory" : "find GPUs with more free memory")};
}

static shortage of_host_memory(const drs_sketch *sketch, int64_t needed)
{
    const drs_machine *machine = &sketch->plan.machine;
    return (shortage){
        "host memory per rank", needed, machine->host_bytes,
        remedy_for(needed, sketch->demands->problem->machine.host_memory_bytes, machine->free_host_bytes,
                   "machine.host_memory",
                   machine->is_described ? "give the cluster more host_memory" : "give the job more memory")};
}

static shortage of_scratch(const drs_sketch *sketch, int64_t needed)
{
    const drs_machine *machine = &sketch->plan.machine;
    drs_sketch roomy = *sketch;
    roomy.plan.machine.host_bytes = machine->free_host_bytes;
    const bool memory_would_do = least_needs(&roomy, machine->ranks).scratch_bytes <= machine->scratch_bytes;
    shortage lack = {"scratch space per rank", needed, machine->scratch_bytes, {""}};
    drs_error_set(&lack.remedy, "%s%s",
                  machine->is_described ? "give the cluster more scratch_space" : "give machine.scratch more room",
                  memory_would_do ? ", raise machine.host_memory" : "");
    return lack;
}

drs_status drs_sketch_refuse(const drs_sketch *sketch, drs_error *err)
{
    const needs least = least_needs(sketch, sketch->plan.machine.ranks);
    const shortage lack = least.host_bytes == INT64_MAX      ? of_device_memory(sketch, least.device_bytes)
                          : least.scratch_bytes == INT64_MAX ? of_host_memory(sketch, least.host_bytes)
                                                             : of_scratch(sketch, least.scratch_bytes);
    char more_ranks[96] = "";
    const int ranks = sketch->demands->problem->machine.ranks[0] > 0 ? 0 : ranks_needed(sketch);
    if (ranks > 0)
        (void)snprintf(more_ranks, sizeof more_ranks, ", run on %d ranks with as much each", ranks);
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "the job does not fit: it needs at least %" PRId64 " bytes (%s) of %s, and has %s; %s%s, or reduce "
                    "grid.size",
                    lack.needed, drs_bytes_phrase(lack.needed).text, lack.what, drs_bytes_phrase(lack.available).text,
                    lack.remedy.message, more_ranks);
}
