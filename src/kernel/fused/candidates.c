#include "kernel/fused/candidates.h"

#include "kernel/code/arguments.h"
#include "kernel/fused/cost.h"
#include "kernel/layout.h"
#include "kernel/occupancy.h"

#include <stdlib.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum {
    BYTES_IN_FLIGHT = 28 << 10, /* per processor: less exposes the latency of memory, more crowds L2 */
    MOST_INSTRUCTIONS = 5000,   /* per plane and thread: more overflows the instruction cache, and compiles slowly */
    SHORT_LOOP = 400,           /* likewise: a third copy still fits that cache */
    MOST_ARRAYS = 256,          /* in a launch of several steps */
    DEEPEST_FLAT = 16,
    DEEPEST_SOLID = 8,
    GPU_CHUNK = 256,  /* longer blocks drift apart in z and no longer share their rims through L2 */
    SHORT_CHUNK = 16, /* a single step of `cache` finds all its neighbours in L2, and starts cheaply */
    FLAT_CHUNK = 1024
};

typedef struct {
    const drs_problem *problem;
    const drs_device_traits *device;
    drs_candidates *list;
} search;

/* A grid of one row per plane needs no neighbours in y. */
static bool is_flat(const drs_problem *problem)
{
    return problem->grid.size[1] == 1 && problem->step.reach[1] == 0;
}

static void keep_faster_of_last_two(drs_candidates *list)
{
    drs_kernel_choice *last = &list->choices[--list->count];
    if (last->cells_per_s > last[-1].cells_per_s)
        last[-1] = *last;
}

/* Keeps the design with the best of a few lengths of chunk. */
static void add_candidate(search *found, drs_design design)
{
    drs_kernel_choice *choice = &design.choice;
    drs_candidates *list = found->list;
    choice->in_place = design.flow->timetable && !design.flow->composed && choice->depth == 1 &&
                       drs_pipeline_may_overwrite(design.flow->pipeline);
    for (int halvings = 0; halvings < (design.flow->timetable ? 3 : 1); halvings++, choice->chunk /= 2) {
        choice->unit_s = drs_cost_plane_s(&design, found->device);
        drs_candidates_add(list, found->problem, found->device, *choice);
        if (halvings > 0)
            keep_faster_of_last_two(list);
    }
}

/* Settles the prefetches and the blocks per processor, and keeps the shape if it fits. */
static void try_patch(search *found, const drs_flow *flow, drs_kernel_choice choice)
{
    const drs_tile_size size = drs_tile_size_for(&choice, flow->pipeline->reach);
    if (size.own[0] < choice.thread_width || size.own[1] < 1)
        return;
    const int64_t tile_bytes =
        (int64_t)choice.width * choice.height * (int64_t)drs_element_bytes(found->problem->grid.real);
    choice.prefetches = 1;
    drs_design design = drs_design_create(flow, found->device, &choice);
    const drs_patch_work work = drs_cost_patch_work(&design);
    const int blocks = drs_blocks_that_fit(found->device, choice.threads, work.registers, design.shared_bytes);
    if (blocks > 0 && work.arithmetic + work.shuffles <= MOST_INSTRUCTIONS) {
        const int64_t slot_bytes = drs_max(design.patch_memory.prefetched_inputs, 1) * tile_bytes;
        const int64_t spare = found->device->shared_bytes / blocks - DRS_SHARED_RESERVE_BYTES - design.shared_bytes;
        const int64_t wanted = drs_divide_up(BYTES_IN_FLIGHT, blocks * slot_bytes) - 1;
        design.choice.prefetches += (int)drs_min(drs_min(wanted, spare / slot_bytes), 6);
        design.choice.blocks_per_processor = blocks;
        add_candidate(found, design);
        if (choice.depth > 1 && work.arithmetic + work.shuffles <= SHORT_LOOP) {
            design.choice.skips_early_planes = true;
            design.size = drs_tile_size_for(&design.choice, flow->pipeline->reach);
            add_candidate(found, design);
            keep_faster_of_last_two(found->list);
        }
    }
    drs_design_release(&design);
}

static void try_patches(search *found, const drs_flow *flow, drs_kernel_choice choice)
{
    static const int thread_counts[] = {128, 256, 384, 512, 640, 768, 1024};
    const int vector = 16 / (int)drs_element_bytes(found->problem->grid.real);
    if (is_flat(found->problem)) {
        choice.chunk = FLAT_CHUNK;
        choice.threads = DRS_WARP;
        choice.rows = choice.height = 1;
        for (choice.thread_width = vector; choice.thread_width <= DRS_ROW_ALIGNMENT; choice.thread_width *= 2) {
            choice.width = DRS_WARP * choice.thread_width;
            try_patch(found, flow, choice);
        }
        return;
    }
    choice.chunk = GPU_CHUNK;
    for (choice.thread_width = vector; choice.thread_width <= 4; choice.thread_width *= 2)
        for (int lanes = DRS_WARP / 2; lanes <= DRS_WARP; lanes *= 2)
            for (choice.rows = 1; choice.rows <= 8; choice.rows++)
                for (int t = 0; t < COUNT(thread_counts); t++) {
                    choice.threads = thread_counts[t];
                    choice.width = lanes * choice.thread_width;
                    choice.height = choice.threads / lanes * choice.rows;
                    try_patch(found, flow, choice);
                }
}

static void try_tile(search *found, const drs_flow *flow, drs_kernel_choice choice)
{
    if (choice.width < 1 || choice.height < 1)
        return;
    drs_design design = drs_design_create(flow, found->device, &choice);
    design.choice.blocks_per_processor =
        found->device->is_gpu ? drs_blocks_that_fit(found->device, choice.threads, flow->pipeline->count > 4 ? 128 : 64,
                                                    design.shared_bytes)
                              : 1;
    if (design.choice.blocks_per_processor > 0)
        add_candidate(found, design);
    drs_design_release(&design);
}

/* A tile is as wide as a power of two with its rims, since threads take rows in such teams. */
static void try_gpu_tiles(search *found, const drs_flow *flow, drs_kernel_choice choice)
{
    const bool flat = is_flat(found->problem);
    const int *reach = flow->pipeline->reach;
    const int rims = flow->pipeline->count > flow->pipeline->result_count + 1 ? 2 * reach[0] : 0;
    choice.chunk = flat ? FLAT_CHUNK : drs_flow_leans_on_l2(flow, choice.depth) ? SHORT_CHUNK : GPU_CHUNK;
    for (choice.threads = 128; choice.threads <= 1024; choice.threads *= 2)
        for (int width = flat ? 256 : 32; width <= (flat ? 2048 : drs_max(128, 4 * (int64_t)rims)); width *= 2)
            for (choice.height = flat ? 1 : 4; choice.height <= (flat ? 1 : 64); choice.height *= 2) {
                choice.width = (int)drs_round_down(width - rims, DRS_ROW_ALIGNMENT);
                try_tile(found, flow, choice);
            }
}

/* The tiles share the grid equally, with room for the halos of a column. */
static void try_cpu_tiles(search *found, const drs_flow *flow, drs_kernel_choice choice)
{
    static const int heights[] = {4, 8, 12, 16, 24, 32, 48, 64, 128};
    const drs_grid *grid = &found->problem->grid;
    choice.chunk = DRS_FAR;
    choice.threads = 1;
    for (int width = 128; width <= 4096 && (width == 128 || width / 2 < grid->size[0]); width *= 2)
        for (int h = 0; h < COUNT(heights) && (h == 0 || heights[h - 1] < grid->size[1]); h++) {
            choice.width = drs_even_share(grid->size[0], width, 16) + (grid->periodic[0] ? 32 : 0);
            choice.height = drs_even_share(grid->size[1], heights[h], 1);
            try_tile(found, flow, choice);
        }
}

static bool fits_a_launch(const drs_problem *problem, int depth)
{
    return depth == 1 || (drs_parameter_bytes(problem, depth, 2 * problem->field_count) <= DRS_MOST_PARAMETER_BYTES &&
                          depth * problem->step.array_count <= MOST_ARRAYS);
}

static drs_status try_depths(search *found, drs_kernel_choice choice, int64_t max_depth, drs_error *err)
{
    for (choice.depth = 1; choice.depth <= max_depth && fits_a_launch(found->problem, choice.depth); choice.depth++) {
        drs_flow flow;
        const size_t before = found->list->count;
        const drs_status status = drs_flow_create(found->problem, choice.depth, &choice, &flow, err);
        if (status != DRS_OK)
            return choice.depth == 1 ? status : DRS_OK;
        (flow.timetable ? try_patches : found->device->is_gpu ? try_gpu_tiles : try_cpu_tiles)(found, &flow, choice);
        drs_flow_release(&flow);
        if (found->list->count == before)
            break; /* deeper ones fit no better */
    }
    return DRS_OK;
}

drs_status drs_fused_list(const drs_problem *problem, const drs_device_traits *device, drs_strategy strategy,
                          int64_t max_depth, drs_candidates *list, drs_error *err)
{
    search *found = &(search){problem, device, list};
    max_depth = drs_min(max_depth, is_flat(problem) ? DEEPEST_FLAT : DEEPEST_SOLID);
    if (problem->field_count > DRS_MOST_FUSED_FIELDS)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it takes at most %d fields", DRS_MOST_FUSED_FIELDS);
    for (int f = 0; f < problem->field_count; f++)
        if (!drs_keeps_every_cell(&problem->fields[f]))
            return DRS_FAIL(err, DRS_BAD_INPUT, "it cannot store '%s' in its region alone", problem->fields[f].name);
    for (const drs_array *array = problem->step.arrays; array < problem->step.arrays + problem->step.array_count;
         array++)
        if (array->field != DRS_NO_FIELD && problem->fields[array->field].element == DRS_FLOAT16)
            return DRS_FAIL(err, DRS_BAD_INPUT, "it cannot keep '%s' in half storage",
                            problem->fields[array->field].name);
    if (strategy != DRS_STRATEGY_CACHE && !found->device->is_gpu)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it needs a GPU; the CPU backend blocks for its caches");
    if (strategy == DRS_STRATEGY_PARTITION && !problem->machine.may_round_differently)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it rounds differently, so it needs reproducible = no in [machine]");
    const size_t before = found->list->count;
    drs_kernel_choice choice = {.strategy = strategy, .running_sums = strategy == DRS_STRATEGY_PARTITION};
    drs_status status = try_depths(found, choice, max_depth, err);
    choice.running_sums = true;
    if (status == DRS_OK && strategy == DRS_STRATEGY_REGISTERS)
        status = try_depths(found, choice, max_depth, err);
    if (status == DRS_OK && found->list->count == before)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the planes that one step reads do not fit in the registers of the %s",
                        found->device->name);
    return status;
}
