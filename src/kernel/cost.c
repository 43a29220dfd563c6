#include "kernel/cost.h"

#include <math.h>

enum {
    WARP = 32,
    SCHEDULERS = 4,
    CPU_VECTOR_BYTES = 32
};

static double real_bytes(const drs_pipeline *pipeline)
{
    return (double)drs_element_bytes(pipeline->problem->grid.real);
}

static double clock_hz(const drs_device_traits *device)
{
    return device->is_gpu ? 0.9 * device->clock_hz : device->clock_hz; /* a busy GPU does not hold its boost clock */
}

/* The cells of a tile that exist in the grid, margin included. */
static double extent_of(const drs_design *design, const drs_pipe_array *array, int axis)
{
    const drs_grid *grid = &design->flow->pipeline->problem->grid;
    const int64_t own = drs_min(design->size.own[axis], grid->size[axis]);
    return (double)(own == grid->size[axis] && !grid->periodic[axis] ? own : own + 2 * array->margin[axis]);
}

static double area_of(const drs_design *design, const drs_pipe_array *array)
{
    return extent_of(design, array, 0) * extent_of(design, array, 1);
}

/* Clocks for a processor's blocks to move one plane each. `rim_share` of the rims is not found in a cache. */
static double memory_clocks(const drs_design *design, const drs_device_traits *device, double rim_share)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const double own = area_of(design, &(drs_pipe_array){0});
    double bytes = 0;
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++) {
        if (array->is_result)
            bytes += own * real_bytes(pipeline) * (device->is_gpu ? 1 : 2); /* a CPU reads a line to write it */
        if (array->is_input)
            bytes +=
                (double)drs_element_bytes(pipeline->problem->fields[array->field].element) *
                (array->level ? rim_share * area_of(design, array) : own + rim_share * (area_of(design, array) - own));
    }
    const double bytes_per_clock = 0.9 * device->memory_bytes_per_s / device->processors / clock_hz(device);
    return design->choice.blocks_per_processor * bytes / bytes_per_clock;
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
        const double cost = drs_formula_cost(&pipeline->stages[array->stage].formula);
        const int ages = timetable->arrays[a].ages;
        work.arithmetic += cost * cells;
        work.vector_moves += (2 * array->is_input + array->is_result) * rows * vectors;
        work.other +=
            (array->is_input + array->is_result) * (12 + 2 * rows) + (ages > 2 ? ages * cells * words / 2 : 0);
        passing += array->level == 0 && array->is_input && a > 0 ? 0.5 : 0;
        costliest = fmax(costliest, cost);
    }
    work.registers = (int)(words * ((timetable->held_patches + passing) * cells + widest + sqrt(costliest)) + 26);
    return work;
}

static double patch_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_patch_work work = drs_cost_patch_work(design);
    const double warps = (double)design->choice.threads * design->choice.blocks_per_processor / WARP;
    const double slowdown = design->flow->pipeline->problem->grid.real == DRS_FLOAT64 ? device->double_slowdown : 1;
    const double issued = work.arithmetic + work.shuffles + work.vector_moves + work.other;
    const double arithmetic = warps / SCHEDULERS * fmax(issued, work.arithmetic * slowdown) * (1.1 + 2 / warps);
    const double shared = warps * (work.shuffles + 4 * work.vector_moves);
    return overlapped(arithmetic, shared, memory_clocks(design, device, 0.4)) + 150;
}

static double gpu_tile_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const bool in_shared = design->choice.strategy == DRS_STRATEGY_SHARED;
    const double slowdown = pipeline->problem->grid.real == DRS_FLOAT64 ? device->double_slowdown : 1;
    double issued = 0, accesses = 0, waits = 0;
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        if (array->is_input && !design->rings[a].planes)
            continue;
        const drs_stage *stage = &pipeline->stages[array->stage];
        const double cells = exp2(ceil(log2(extent_of(design, array, 0)))) * extent_of(design, array, 1);
        const double touched = fmax(stage->tap_count, 1) + 1;
        issued += cells * (drs_formula_cost(&stage->formula) * slowdown + touched + 8) + 80.0 * design->choice.threads;
        accesses += cells * touched * real_bytes(pipeline) / 4 * (in_shared ? 1 : 1.6);
        waits += ceil(cells / design->choice.threads / 4) * (in_shared && !array->is_input ? 150 : 700);
    }
    const double blocks = design->choice.blocks_per_processor;
    return overlapped(blocks * issued / (WARP * SCHEDULERS), blocks * accesses / WARP,
                      memory_clocks(design, device, 0.6)) +
           waits;
}

static double cpu_tile_clocks(const drs_design *design, const drs_device_traits *device)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const double ring_bytes = (double)design->ring_cells * real_bytes(pipeline);
    const double spilled = fmax(0, 1 - 0.7 * (double)device->cache_bytes / fmax(ring_bytes, 1));
    double clocks = memory_clocks(design, device, 1);
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        if (array->is_input && !design->rings[a].planes)
            continue;
        const drs_stage *stage = &pipeline->stages[array->stage];
        const double vectors = area_of(design, array) * real_bytes(pipeline) / CPU_VECTOR_BYTES;
        clocks += vectors * (0.6 * fmax(drs_formula_cost(&stage->formula), stage->tap_count + 2) + 3 * spilled);
        clocks += 40 * extent_of(design, array, 1) + 200;
    }
    return clocks;
}

double drs_cost_plane_s(const drs_design *design, const drs_device_traits *device)
{
    const double clocks = design->flow->timetable ? patch_clocks(design, device)
                          : device->is_gpu        ? gpu_tile_clocks(design, device)
                                                  : cpu_tile_clocks(design, device);
    return clocks / clock_hz(device);
}

double drs_cost_launch_overhead_s(const drs_device_traits *device)
{
    return device->is_gpu ? 5e-6 : 2e-5;
}
