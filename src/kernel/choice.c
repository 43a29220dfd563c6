#include "kernel/choice.h"

#include "kernel/occupancy.h"
#include "kernel/strategy.h"
#include "kernel/tune/wisdom.h"
#include "model/axes.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_COMPILES = 2,      /* each takes seconds */
    MOST_DOUBLED_BYTES = 16 /* of a cell */
};

void drs_candidates_add(drs_candidates *list, const drs_problem *problem, const drs_device_traits *device,
                        drs_kernel_choice choice)
{
    const double launch_s = drs_kernel_launch_s(problem, device, &choice, problem->grid.size, choice.depth);
    choice.cells_per_s =
        (double)drs_grid_cells(&problem->grid) * choice.depth / (launch_s - drs_launch_overlap_s(device));
    if (list->count == list->room)
        list->choices = drs_grow(list->choices, list->room++, sizeof choice);
    list->choices[list->count++] = choice;
}

/* Among equals, the one that was listed first. */
static int faster_first(const void *left, const void *right)
{
    const drs_kernel_choice *a = *(drs_kernel_choice *const *)left, *b = *(drs_kernel_choice *const *)right;
    if (a->cells_per_s != b->cells_per_s)
        return a->cells_per_s < b->cells_per_s ? 1 : -1;
    return (a > b) - (a < b);
}

static void sort_candidates(drs_candidates *list)
{
    drs_kernel_choice **order = drs_allocate(list->count, sizeof *order);
    drs_kernel_choice *sorted = drs_allocate(list->count, sizeof *sorted);
    for (size_t c = 0; c < list->count; c++)
        order[c] = &list->choices[c];
    qsort(order, list->count, sizeof *order, faster_first);
    for (size_t c = 0; c < list->count; c++)
        sorted[c] = *order[c];
    free(order);
    free(list->choices);
    list->choices = sorted;
}

drs_status drs_candidates_list(const drs_problem *problem, const drs_device_traits *device, int64_t max_depth,
                               drs_candidates *out, drs_error *err)
{
    const drs_machine_spec *machine = &problem->machine;
    *out = (drs_candidates){0};
    max_depth = drs_max(1, machine->fused_steps ? drs_min(max_depth, machine->fused_steps) : max_depth);
    max_depth = problem->longest_launch ? drs_min(max_depth, problem->longest_launch) : max_depth;
    for (drs_strategy strategy = DRS_STRATEGY_REGISTERS; strategy <= DRS_STRATEGY_SPLIT; strategy++) {
        if (machine->strategy != DRS_STRATEGY_AUTO && machine->strategy != strategy)
            continue;
        if (drs_strategy_table_of(strategy)->list(problem, device, strategy, max_depth, out, err) != DRS_OK &&
            machine->strategy == strategy)
            return DRS_FAIL(err, DRS_BAD_INPUT, "strategy = %s does not apply: %s", drs_strategy_name(strategy),
                            err->message);
    }
    sort_candidates(out);
    return DRS_OK;
}

/* Whoever sets fused_steps wants that many, unless that is far slower than fewer. */
static const drs_kernel_choice *deepest_worthwhile(const drs_candidates *list)
{
    const drs_kernel_choice *best = list->choices, *deepest = best;
    for (const drs_kernel_choice *choice = best; choice < best + list->count; choice++)
        if (choice->depth > deepest->depth && choice->cells_per_s >= best->cells_per_s / 2)
            deepest = choice;
    return deepest;
}

bool drs_may_keep_two_copies(const drs_kernel_choice *choice, double doubled_bytes)
{
    return doubled_bytes <= MOST_DOUBLED_BYTES && choice->strategy != DRS_STRATEGY_SHARED;
}

/* Whatever keeps its second copy should gain something for it. */
double drs_slab_share(const drs_kernel_choice *choice, double doubled_bytes)
{
    if (choice->depth == 1)
        return choice->strategy == DRS_STRATEGY_SHARED ? 0.96 : 0.98;
    return drs_may_keep_two_copies(choice, doubled_bytes) ? 0.95 : 0.89;
}

static double slab_share(const drs_problem *problem, const drs_kernel_choice *choice)
{
    size_t bytes = 0;
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count; field++)
        bytes += field->updated ? drs_element_bytes(field->element) : 0;
    return choice->in_place ? 1 : drs_slab_share(choice, (double)bytes);
}

/* A launch ends at each step that is observed, so a depth that does not divide the interval leaves short launches. */
static double observed_rate(const drs_problem *problem, const drs_kernel_choice *choice)
{
    int64_t interval = INT32_MAX;
    interval = problem->monitors.every ? drs_min(interval, problem->monitors.every) : interval;
    for (int o = 0; o < problem->output_count; o++)
        interval = problem->outputs[o].every ? drs_min(interval, problem->outputs[o].every) : interval;
    return choice->cells_per_s * slab_share(problem, choice) * (double)interval /
           (double)drs_round_up(interval, choice->depth);
}

static const drs_kernel_choice *fastest_observed(const drs_problem *problem, const drs_candidates *list)
{
    const drs_kernel_choice *best = list->choices;
    for (const drs_kernel_choice *choice = best; choice < list->choices + list->count; choice++)
        best = observed_rate(problem, choice) > observed_rate(problem, best) ? choice : best;
    return best;
}

const drs_kernel_choice *drs_candidates_pick(const drs_problem *problem, const drs_candidates *list)
{
    return problem->machine.fused_steps ? deepest_worthwhile(list) : fastest_observed(problem, list);
}

/* The compiler's report also counts rare paths, at faces and sources. A chain has few of those besides its loop for the
 * cells that are not inner ones, and leaves its spills little of the first cache. */
static double spill_slowdown(const drs_kernel_choice *choice, int bytes)
{
    const bool is_chain = choice->strategy == DRS_STRATEGY_SHARED;
    const int harmless_bytes = is_chain ? 130 : 400, halving_bytes = is_chain ? 100 : 1000;
    return 1 + fmax(bytes * (1 - choice->inner_share / 2) - harmless_bytes, 0) / halving_bytes;
}

/* `split` needs no such check: it takes leaner shapes by itself, while it is compiled. */
static drs_status count_spills(const drs_problem *problem, const drs_device_traits *device, const drs_layout *layout,
                               drs_kernel_choice *choice, drs_error *err)
{
    const drs_kernel_recipe recipe = {problem, &problem->step, DRS_ROLE_STEP, choice->depth, *choice, *layout};
    drs_compiled *compiled = NULL;
    const drs_status status = drs_compiled_create(&recipe, device, NULL, &compiled, err);
    if (status != DRS_OK)
        return status;
    const double slowdown = spill_slowdown(choice, drs_compiled_resources(compiled).spill_bytes);
    choice->unit_s *= slowdown;
    choice->cells_per_s /= slowdown;
    choice->is_vetted = true;
    drs_compiled_destroy(compiled);
    return DRS_OK;
}

/* When the compiles are used up, only what has been compiled stays in the list, and `split`. */
static drs_status vet(const drs_problem *problem, const drs_device_traits *device, const drs_layout *layout,
                      drs_candidates *list, drs_error *err)
{
    for (int compiles = 0; compiles < MOST_COMPILES; compiles++) {
        drs_kernel_choice *best = &list->choices[drs_candidates_pick(problem, list) - list->choices];
        if (best->is_vetted || best->strategy == DRS_STRATEGY_SPLIT)
            return DRS_OK;
        const drs_status status = count_spills(problem, device, layout, best, err);
        if (status != DRS_OK)
            return status;
        sort_candidates(list);
    }
    size_t kept = 0;
    for (const drs_kernel_choice *choice = list->choices; choice < list->choices + list->count; choice++)
        if (choice->is_vetted || choice->strategy == DRS_STRATEGY_SPLIT)
            list->choices[kept++] = *choice;
    list->count = kept;
    return DRS_OK;
}

drs_status drs_kernel_choose(const drs_problem *problem, const drs_device_traits *device, int64_t max_depth,
                             const drs_layout *layout, drs_kernel_choice *out, drs_error *err)
{
    drs_candidates list;
    drs_status status = drs_candidates_list(problem, device, max_depth, &list, err);
    if (status == DRS_OK && !drs_wisdom_recall(problem, device, &list, out)) {
        if (layout && device->is_gpu)
            status = vet(problem, device, layout, &list, err);
        if (status == DRS_OK)
            *out = *drs_candidates_pick(problem, &list);
    }
    free(list.choices);
    return status;
}

double drs_kernel_launch_s(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice,
                           const int64_t extent[DRS_AXES], int steps)
{
    if (extent[0] <= 0 || extent[1] <= 0 || extent[2] <= 0)
        return 0;
    return drs_strategy_table_of(choice->strategy)->launch_s(problem, device, choice, extent, steps);
}

char *drs_kernel_describe(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice)
{
    drs_text text;
    drs_strategy_table_of(choice->strategy)->describe(drs_text_open(&text), problem, device, choice);
    return drs_text_close(&text);
}
