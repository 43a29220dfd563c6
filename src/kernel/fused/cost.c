#include "kernel/fused/cost.h"

#include "kernel/occupancy.h"
#include "model/axes.h"

#include <math.h>

enum {
    LINE_BYTES = 128,
    BRANCH_INSTRUCTIONS = 45, /* that would have been issued in its time */
    L1_BYTES = 160 << 10,
    CPU_VECTOR_BYTES = 32
};

static double real_bytes(const drs_pipeline *pipeline)
{
    return (double)drs_element_bytes(pipeline->problem->grid.real);
}

/* The cells of a tile that exist in the grid, margin included. */
static double extent_of(const drs_design *design, const drs_pipe_array *array, int axis)
{
    const drs_grid *grid = &design->flow->pipeline->problem->grid;
    const int64_t own = drs_min(design->size.own[axis], grid->size[axis]);
    return (double)(own == grid->size[axis] && !grid->periodic[axis] ? own : own + 2 * (int64_t)array->margin[axis]);
}

static double area_of(const drs_design *design, const drs_pipe_array *array)
{
    return extent_of(design, array, 0) * extent_of(design, array, 1);
}

/* What a block reads and writes for one plane, when `rim_share` of what it shares with its neighbours misses the cache.
 */
static double plane_bytes(const drs_design *design, const drs_device_traits *device, double rim_share)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const drs_pipe_array bare = {0};
    const double own = area_of(design, &bare);
    const bool splits_lines = design->size.own[0] * (int)real_bytes(pipeline) % 64 != 0;
    double bytes = 0;
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++) {
        if (array->is_result && device->is_gpu)
            bytes += own * real_bytes(pipeline) + (splits_lines ? 85 * extent_of(design, &bare, 1) : 0);
        else if (array->is_result)
            bytes += 2 * own * real_bytes(pipeline); /* a CPU reads a line to write it */
        if (!array->is_input)
            continue;
        const double cell_bytes = (double)drs_element_bytes(pipeline->problem->fields[array->field].element);
        const double loaded = cell_bytes * area_of(design, array) + LINE_BYTES * extent_of(design, array, 1);
        bytes += array->level ? 0.43 * loaded : cell_bytes * own + rim_share * (loaded - cell_bytes * own);
    }
    return bytes;
}

static double memory_clocks(const drs_design *design, const drs_device_traits *device, double rim_share)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const drs_problem *problem = pipeline->problem;
    const double all_bytes = 2 * real_bytes(pipeline) * problem->field_count * (double)drs_grid_cells(&problem->grid);
    /* Each half of a GPU keeps its own copy in the second cache, which is twice as fast as memory. */
    const double speed = device->is_gpu && 2 * all_bytes <= (double)device->cache_bytes ? 2 : 0.92;
    const double bytes_per_clock = speed * device->memory_bytes_per_s / device->processors / drs_busy_clock_hz(device);
    return design->choice.blocks_per_processor * plane_bytes(design, device, rim_share) / bytes_per_clock;
}

/* Units that work side by side never overlap fully. */
static double overlapped(double a, double b, double c)
{
    return cbrt(a * a * a + b * b * b + c * c * c);
}

drs_patch_work drs_cost_patch_work(const drs_design *design)
{
    const drs_timetable *timetable = design->flow->timetable;
    const drs_pipeline *pipeline = timetable->pipeline;
    const int rows = design->choice.rows, width = design->choice.thread_width;
    const double words = real_bytes(pipeline) / 4, cells = rows * width, vectors = width * words / 4;
    drs_patch_work work = {.other = 25};
    double widest = 0, passing = 1, costliest = 0;
    for (const drs_surroundings *around = timetable->surroundings;
         around < timetable->surroundings + timetable->surroundings_count; around++) {
        const int beside_x = around->beside[0][0] + around->beside[0][1],
                  beside_y = around->beside[1][0] + around->beside[1][1];
        work.shuffles += (rows + (around->corners ? beside_y : 0)) * beside_x * words;
        work.vector_moves += (beside_y + drs_surroundings_rim_rows(around, rows)) * vectors;
        widest = fmax(widest, beside_x + beside_y * width);
    }
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        const double cost = drs_subgraph_cost(&pipeline->codes[array->code].formula);
        const int ages = timetable->arrays[a].ages;
        work.arithmetic += cost * cells;
        work.other += BRANCH_INSTRUCTIONS * drs_subgraph_branches(&pipeline->codes[array->code].formula) * cells;
        work.vector_moves += (2 * array->is_input + array->is_result) * rows * vectors;
        work.other +=
            (array->is_input + array->is_result) * (12 + 2 * rows) + (ages > 2 ? ages * cells * words / 2 : 0);
        passing += array->level == 0 && array->is_input && a > 0 ? 0.5 : 0;
        costliest = fmax(costliest, cost);
    }
    work.registers = (int)(words * ((timetable->held_patches + passing) * cells + widest + sqrt(costliest)) + 26);
    return work;
}

/* The arrays whose outside cells are filled within a plane. */
static int mirrored_arrays(const drs_pipeline *pipeline)
{
    int count = 0;
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++)
        count += array->field != DRS_NO_FIELD && drs_pipeline_has_outside(pipeline, array);
    return count;
}

/* Tiles at a face with outside cells take about three times as long. */
static double face_slowdown(const drs_design *design)
{
    const drs_grid *grid = &design->flow->pipeline->problem->grid;
    double share = 0;
    for (int axis = 0; axis < 2 && mirrored_arrays(design->flow->pipeline); axis++)
        if (!grid->periodic[axis] && grid->size[axis] > 1)
            share += 2.0 / (double)drs_divide_up(grid->size[axis], design->size.own[axis]);
    return 1 + 2 * fmin(share, 1);
}

/* The planes that the registers leave to the general code take about five times as long. */
static double general_slowdown(const drs_design *design)
{
    const drs_flow *flow = design->flow;
    const drs_grid *grid = &flow->pipeline->problem->grid;
    double share = 0;
    for (int axis = flow->composed ? 0 : 2; axis < DRS_AXES; axis++)
        if (!grid->periodic[axis] &&
            (flow->composed || (!flow->timetable->fills_z_faces && mirrored_arrays(flow->pipeline))))
            share += 4.0 * flow->pipeline->reach[axis] / (double)grid->size[axis];
    return 1 + 5 * fmin(share, 1);
}

static double spill_slowdown(const drs_design *design, const drs_patch_work *work)
{
    const drs_kernel_choice *choice = &design->choice;
    const double patch_words = choice->rows * choice->thread_width * real_bytes(design->flow->pipeline) / 4;
    const double wanted = work->registers + 9 + 6 * mirrored_arrays(design->flow->timetable->pipeline) +
                          (choice->running_sums ? 0.4 * patch_words : 0);
    return 1 + 0.015 * fmax(0, wanted - drs_register_limit(choice->threads, choice->blocks_per_processor));
}

static double patch_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_patch_work work = drs_cost_patch_work(design);
    const double warps = (double)design->choice.threads * design->choice.blocks_per_processor / DRS_WARP;
    const double slowdown =
        design->flow->pipeline->problem->grid.real == DRS_FLOAT64 ? 1.1 * device->double_slowdown : 1;
    const double issued = work.arithmetic + work.shuffles + work.vector_moves + work.other;
    const double cache_misses = 1 + fmax(0, issued - 1600) / 2000; /* a long loop overflows the instruction cache */
    const double arithmetic = warps / DRS_SCHEDULERS * fmax(issued, work.arithmetic * slowdown) * (0.9 + 1.2 / warps);
    const double shared = 0.9 * warps * (work.shuffles + 4 * work.vector_moves);
    /* The longer blocks run, the more they drift apart in z, and the less of their rims they find in L2. */
    const double chunk = design->choice.chunk, drift = design->choice.height > 1 ? 0.04 * log2(chunk / 128) : 0;
    const double memory = memory_clocks(design, device, 0.1 + drift) * chunk / (chunk + design->size.warm_up);
    const double latency = design->choice.prefetches == 1 && design->patch_memory.prefetched_inputs == 1 ? 1.1 : 1;
    const double third_loop = design->choice.skips_early_planes ? 1.045 : 1;
    return overlapped(arithmetic * cache_misses * face_slowdown(design), shared, memory) * latency * third_loop *
           spill_slowdown(design, &work) * general_slowdown(design);
}

static double gpu_tile_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const double slowdown = pipeline->problem->grid.real == DRS_FLOAT64 ? device->double_slowdown : 1;
    const double blocks = design->choice.blocks_per_processor;
    double issued = 0, accesses = 0, waits = 0, plane_cells = 0;
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        if (array->is_input && !design->rings[a].planes) {
            plane_cells += area_of(design, array) * (2 * array->margin[2] + 1);
            continue;
        }
        const drs_array_code *code = &pipeline->codes[array->code];
        const double cells = exp2(ceil(log2(extent_of(design, array, 0)))) * extent_of(design, array, 1);
        const double touched = fmax(code->tap_count, 1) + 1;
        issued +=
            cells * (drs_subgraph_cost(&code->formula) * slowdown + 0.7 * touched + 8) + 100.0 * design->choice.threads;
        accesses += cells * (0.5 * touched + 3) * real_bytes(pipeline) / 4;
        waits += ceil(cells / design->choice.threads / 4) * 700;
    }
    const bool overflows_l1 = blocks * (plane_cells + (double)design->ring_cells) * real_bytes(pipeline) > L1_BYTES;
    accesses *= overflows_l1 ? 4.5 : 2.5;
    return overlapped(blocks * issued / (DRS_WARP * DRS_SCHEDULERS), blocks * accesses / DRS_WARP,
                      memory_clocks(design, device, 0.3)) +
           waits / sqrt(blocks);
}

static double cpu_tile_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    /* Rings that outgrow a core's own cache slow down gently in the shared one, until they outgrow that too. */
    const double caches = (double)design->ring_cells * real_bytes(pipeline) / (double)device->cache_bytes;
    const double slowdown = 1 + 0.06 * log2(1 + caches / 2) + 0.03 * fmax(caches - 8, 0);
    double clocks = 0.41 * memory_clocks(design, device, 1);
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        const double rows = extent_of(design, array, 1);
        /* The prefetcher starts anew at each row that does not follow on from the last. */
        if ((array->is_input || array->is_result) && design->size.own[0] < pipeline->problem->grid.size[0])
            clocks += 500 * rows;
        if (array->is_input && !design->rings[a].planes)
            continue;
        const drs_array_code *code = &pipeline->codes[array->code];
        const double vectors = area_of(design, array) * real_bytes(pipeline) / CPU_VECTOR_BYTES + 2 * rows;
        clocks += vectors * 0.455 * fmax(drs_subgraph_cost(&code->formula), code->tap_count + 2) * slowdown;
        clocks += 25 * rows + 170;
    }
    return clocks;
}

double drs_cost_plane_s(const drs_design *design, const drs_device_traits *device)
{
    const double clocks = design->flow->timetable ? patch_clocks(design, device)
                          : device->is_gpu        ? gpu_tile_clocks(design, device)
                                                  : cpu_tile_clocks(design, device);
    return clocks / drs_busy_clock_hz(device);
}
