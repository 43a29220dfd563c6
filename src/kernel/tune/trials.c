#include "kernel/tune/trials.h"

#include "base/clock.h"
#include "base/parallel.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_TRIALS = 400,
    MOST_SPILL_BYTES = 400
};

bool drs_same_family(const drs_kernel_choice *a, const drs_kernel_choice *b)
{
    return a->strategy == b->strategy && a->depth == b->depth && a->running_sums == b->running_sums &&
           a->holds_columns == b->holds_columns && a->copies_inputs == b->copies_inputs &&
           (drs_choice_uses_registers(a) || (a->thread_width == b->thread_width && a->prefetches == b->prefetches));
}

/* `split` learns its tile when it is launched. */
static bool same_code(const drs_kernel_choice *a, const drs_kernel_choice *b)
{
    return a->strategy == DRS_STRATEGY_SPLIT && drs_same_family(a, b) && a->threads == b->threads &&
           a->blocks_per_processor == b->blocks_per_processor && a->rows == b->rows;
}

/* The model errs most between families, so each shape already picked counts against the rest of its own. */
drs_trials drs_trials_pick(const drs_problem *problem, const drs_candidates *candidates)
{
    drs_trials trials = {drs_allocate(MOST_TRIALS, sizeof(drs_trial)), 0};
    double *promise = drs_allocate(candidates->count, sizeof *promise);
    for (size_t c = 0; c < candidates->count; c++)
        promise[c] = candidates->choices[c].cells_per_s;
    promise[drs_candidates_pick(problem, candidates) - candidates->choices] = INFINITY;
    while (trials.count < MOST_TRIALS) {
        size_t next = 0;
        for (size_t c = 1; c < candidates->count; c++)
            next = promise[c] > promise[next] ? c : next;
        const drs_kernel_choice *choice = &candidates->choices[next];
        if (promise[next] < candidates->choices[0].cells_per_s / 3)
            break;
        const size_t first = trials.count;
        for (size_t c = next; c < candidates->count && trials.count < MOST_TRIALS; c++) {
            const drs_kernel_choice *other = &candidates->choices[c];
            if (c != next && (promise[c] == 0 || !same_code(choice, other)))
                continue;
            trials.items[trials.count++] =
                (drs_trial){.choice = *other, .owner = first, .predicted_cells_per_s = other->cells_per_s};
            promise[c] = 0;
        }
        for (size_t c = 0; c < candidates->count; c++)
            promise[c] *= drs_same_family(choice, &candidates->choices[c]) ? 0.98 : 1;
    }
    free(promise);
    return trials;
}

void drs_trials_release(drs_trials *trials)
{
    for (size_t t = 0; t < trials->count; t++)
        if (trials->items[t].owner == t)
            drs_compiled_destroy(trials->items[t].compiled);
    free(trials->items);
    *trials = (drs_trials){0};
}

typedef struct {
    drs_trials *trials;
    drs_kernel_recipe recipe;
    const drs_device_traits *device;
    double deadline_s;
} job;

static drs_status compile_trial(void *context, size_t number, drs_error *err)
{
    const job *self = context;
    drs_trial *trial = &self->trials->items[number];
    if (trial->owner != number || (number > 0 && drs_clock_s() >= self->deadline_s))
        return DRS_OK;
    drs_kernel_recipe recipe = self->recipe;
    recipe.choice = trial->choice;
    recipe.steps = trial->choice.depth;
    const drs_status status = drs_compiled_create(&recipe, self->device, NULL, &trial->compiled, err);
    if (status == DRS_OK)
        trial->state = number > 0 && drs_compiled_resources(trial->compiled).spill_bytes > MOST_SPILL_BYTES
                           ? DRS_TRIAL_SPILLS
                           : DRS_TRIAL_COMPILED;
    return status;
}

drs_status drs_trials_compile(drs_trials *trials, const drs_problem *problem, const drs_device_traits *device,
                              const drs_layout *layout, double deadline_s, drs_error *err)
{
    const drs_kernel_recipe recipe = {
        .problem = problem, .program = &problem->step, .role = DRS_ROLE_STEP, .layout = *layout};
    const drs_status status =
        drs_work_in_parallel(compile_trial, &(job){trials, recipe, device, deadline_s}, trials->count, err);
    for (drs_trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
        trial->compiled = trials->items[trial->owner].compiled;
        trial->state = trials->items[trial->owner].state;
    }
    return status;
}

void drs_trials_write(FILE *table, const drs_trials *trials, const drs_device_traits *device)
{
    static const char *const outcomes[] = {[DRS_TRIAL_COMPILED] = "out of time",
                                           [DRS_TRIAL_SPILLS] = "spills",
                                           [DRS_TRIAL_TIMED] = "timed",
                                           [DRS_TRIAL_FINALIST] = "finalist"};
    fputs("device,strategy,depth,width,height,threads,blocks_per_processor,thread_width,rows,stages,running_sums,chunk,"
          "holds_columns,kernels,"
          "registers,spill_bytes,predicted_gcells_per_second,gcells_per_second,outcome,copies_inputs,skips_early_"
          "planes\n",
          table);
    for (const drs_trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
        const drs_kernel_choice *choice = &trial->choice;
        if (trial->state == DRS_TRIAL_UNTRIED)
            continue;
        const drs_image used = drs_compiled_resources(trial->compiled);
        fprintf(table, "\"%s\",%s,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%.4g,", device->name,
                drs_strategy_name(choice->strategy), choice->depth, choice->width, choice->height, choice->threads,
                choice->blocks_per_processor, choice->thread_width, choice->rows, choice->prefetches,
                choice->running_sums, choice->chunk, choice->holds_columns, (int)drs_max(choice->kernels, 1),
                used.registers, used.spill_bytes, trial->predicted_cells_per_s * 1e-9);
        if (trial->state >= DRS_TRIAL_TIMED)
            fprintf(table, "%.4g", trial->cells_per_s * 1e-9);
        fprintf(table, ",%s,%d,%d\n", outcomes[trial->state], choice->copies_inputs, choice->skips_early_planes);
    }
}
