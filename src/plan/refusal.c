#include "plan/refusal.h"

#include "base/units.h"
#include "plan/memory/sizes.h"
#include "plan/memory/spectra.h"
#include "plan/search.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
    MOST_RANKS_SUGGESTED = 4096
};

/* The least of one resource, over the decompositions for which those before it are enough. */
typedef struct {
    int64_t device_bytes, host_bytes, scratch_bytes;
} needs;

static void note_needs_with(const drs_sketch *cut, drs_tier spectra, needs *least)
{
    drs_sketch sketch = *cut;
    sketch.plan.spectra.tier = spectra;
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

static void note_needs(const drs_sketch *cut, void *context)
{
    const drs_tier slowest = drs_problem_has_spectra(cut->demands->problem) ? DRS_TIER_DISK : cut->plan.tier;
    for (drs_tier spectra = cut->plan.tier; spectra <= slowest; spectra++)
        note_needs_with(cut, spectra, context);
}

/* Of the thriftiest sweep, in whichever tier needs less: one step of one plane at a time. */
static needs least_needs(const drs_sketch *sketch, int ranks)
{
    needs least = {INT64_MAX, INT64_MAX, INT64_MAX};
    for (drs_tier tier = DRS_TIER_DEVICE; tier <= DRS_TIER_DISK; tier++) {
        drs_sketch thrifty = {.demands = sketch->demands,
                              .lean = true,
                              .plan = {.machine = sketch->plan.machine,
                                       .kernel = sketch->plan.kernel,
                                       .tier = tier,
                                       .sweep_steps = 1,
                                       .exchange_steps = 1,
                                       .most_stretch = 1,
                                       .slab_planes = 1,
                                       .parts = 1}};
        thrifty.plan.iterations_per_step = sketch->plan.iterations_per_step;
        memcpy(thrifty.plan.stage_kernels, sketch->plan.stage_kernels, sizeof thrifty.plan.stage_kernels);
        thrifty.plan.kernel.depth = 1;
        thrifty.plan.machine.ranks = ranks;
        for (int holds = 0; holds <= (tier == DRS_TIER_DISK); holds++) {
            thrifty.plan.margins_on_host = holds;
            drs_sketch_each_decomposition(&thrifty, note_needs, &least);
        }
        for (drs_update update = thrifty.plan.kernel.in_place ? DRS_UPDATE_IN_PLACE : DRS_UPDATE_SLIDING;
             update <= DRS_UPDATE_SLIDING && tier == DRS_TIER_DEVICE; update++) {
            thrifty.plan.update = update;
            thrifty.plan.parts = update == DRS_UPDATE_SLIDING ? INT_MAX : 1;
            drs_sketch_each_decomposition(&thrifty, note_needs, &least);
        }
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

typedef struct {
    const char *what, *key, *to_get_more, *to_describe_more;
} memory_words;

static const memory_words device_words = {"memory per device", "machine.device_memory",
                                          "find GPUs with more free memory", "give the cluster more gpu_memory"};
static const memory_words host_words = {"host memory per rank", "machine.host_memory", "give the job more memory",
                                        "give the cluster more host_memory"};

/* A key cannot raise a budget beyond what is free. */
static shortage of_memory(const drs_sketch *sketch, bool on_device, int64_t needed)
{
    const drs_machine *machine = &sketch->plan.machine;
    const drs_machine_spec *spec = &sketch->demands->problem->machine;
    const memory_words *words = on_device ? &device_words : &host_words;
    const int64_t asked = on_device ? spec->device_memory_bytes : spec->host_memory_bytes;
    const memory_words *source = machine->device.is_gpu ? words : &host_words;
    const char *get_more = machine->is_described ? words->to_describe_more : source->to_get_more;
    shortage lack = {words->what, needed, on_device ? machine->device_bytes : machine->host_bytes, {""}};
    if (needed <= (on_device ? machine->most_device_bytes : machine->most_host_bytes))
        drs_error_set(&lack.remedy, "raise %s", words->key);
    else if (asked > 0 && asked < needed)
        drs_error_set(&lack.remedy, "%s and raise %s", get_more, words->key);
    else
        drs_error_set(&lack.remedy, "%s", get_more);
    return lack;
}

static shortage of_scratch(const drs_sketch *sketch, int64_t needed)
{
    const drs_machine *machine = &sketch->plan.machine;
    drs_sketch roomy = *sketch;
    roomy.plan.machine.host_bytes = machine->most_host_bytes;
    const bool memory_would_do = least_needs(&roomy, machine->ranks).scratch_bytes <= machine->scratch_bytes;
    shortage lack = {"scratch space per rank", needed, machine->scratch_bytes, {""}};
    const bool is_striped = !machine->is_described && sketch->demands->problem->machine.scratch_count > 1;
    drs_error_set(&lack.remedy, "%s%s%s",
                  machine->is_described ? "give the cluster more scratch_space" : "give machine.scratch more room",
                  is_striped ? " (its folders take equal shares, so the one with the least room sets the limit)" : "",
                  memory_would_do ? ", raise machine.host_memory" : "");
    return lack;
}

drs_status drs_sketch_refuse(const drs_sketch *sketch, drs_error *err)
{
    const needs least = least_needs(sketch, sketch->plan.machine.ranks);
    const shortage lack = least.host_bytes == INT64_MAX      ? of_memory(sketch, true, least.device_bytes)
                          : least.scratch_bytes == INT64_MAX ? of_memory(sketch, false, least.host_bytes)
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
