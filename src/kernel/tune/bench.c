#include "kernel/tune/bench.h"

#include "base/clock.h"
#include "kernel/points.h"
#include "kernel/utilities.h"
#include "model/storage.h"

#include <stdlib.h>

/* A prime, so that the pattern lines up with no row or plane. */
enum {
    PATTERN_CELLS = 1000003,
    FEWEST_PLANES = 64
};

struct drs_bench {
    const drs_problem *problem;
    drs_device *device;
    drs_queue *queue;
    drs_kernel_column column;
    drs_field_ring *source, *expected, *trial; /* the last two hold only updated fields */
    int expected_depth;
    drs_compiled *plain;
    drs_workspace workspace;
    drs_utilities utilities;
    drs_points points;
    int *differs;
};

static drs_box grown(const drs_problem *problem, drs_box box, int steps)
{
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t margin = (int64_t)steps * problem->step.reach[axis];
        const bool wraps = problem->grid.periodic[axis];
        box.low[axis] -= wraps ? margin : 0;
        box.high[axis] = wraps ? box.high[axis] + margin : drs_min(box.high[axis] + margin, problem->grid.size[axis]);
    }
    return box;
}

static int64_t field_bytes(const drs_bench *bench, int field)
{
    const drs_field *own = &bench->problem->fields[field];
    const drs_box kept = drs_kept_box(&bench->problem->grid, own, &bench->column.stored);
    return drs_field_layout(&bench->problem->grid, own, &bench->column.layout).plane_cells *
           drs_max(drs_box_extent(&kept, 2), 1) * (int64_t)drs_element_bytes(own->element);
}

/* Halves the box until three copies fit, and a launch is short enough to time many. */
static void choose_box(drs_bench *bench, int max_depth)
{
    const drs_problem *problem = bench->problem;
    const drs_device_traits *device = drs_device_describe(bench->device);
    const int64_t budget = device->is_gpu ? drs_min(device->free_bytes / 5 * 4, 32LL << 30) : 2LL << 30;
    drs_kernel_column *column = &bench->column;
    column->owned = (drs_box){.high = {problem->grid.size[0], problem->grid.size[1], problem->grid.size[2]}};
    for (;;) {
        column->stored = grown(problem, column->owned, max_depth);
        column->stored.low[0] = drs_round_down(column->stored.low[0], DRS_ROW_ALIGNMENT);
        column->layout.pitch = drs_round_up(drs_box_extent(&column->stored, 0), DRS_ROW_ALIGNMENT);
        column->layout.plane_cells = column->layout.pitch * drs_box_extent(&column->stored, 1);
        double bytes = 0;
        for (int f = 0; f < problem->field_count; f++)
            bytes += (double)field_bytes(bench, f) * (problem->fields[f].updated ? 3 : problem->fields[f].stored);
        if (bytes <= (double)budget || drs_box_cells(&column->owned) == 1)
            return;
        int64_t *high = column->owned.high;
        const int wider = high[1] > high[0], axis = high[2] > FEWEST_PLANES || high[wider] == 1 ? 2 : wider;
        high[axis] = drs_divide_up(high[axis], 2);
    }
}

/* Reals in [0.25, 0.75), where most equations stay finite, and labels of 0 or 1. */
static void *make_pattern(const drs_field *own, int field)
{
    const size_t bytes = drs_element_bytes(own->element);
    unsigned char *pattern = drs_allocate(PATTERN_CELLS, bytes);
    unsigned short state[3] = {1, 2, (unsigned short)field};
    for (size_t n = 0; n < PATTERN_CELLS; n++) {
        const double value = 0.25 + erand48(state) / 2;
        if (own->element >= DRS_FLOAT32)
            drs_field_set(own, pattern, (int64_t)n, drs_is_half(own) ? value * own->scale : value);
        else
            pattern[n * bytes] = value > 0.5;
    }
    return pattern;
}

static drs_status fill_field(drs_bench *bench, int field, drs_error *err)
{
    const drs_element element = bench->problem->fields[field].element;
    const int64_t bytes = field_bytes(bench, field);
    char *cells = bench->source[field].data;
    void *pattern = make_pattern(&bench->problem->fields[field], field);
    int64_t filled = drs_min(PATTERN_CELLS * (int64_t)drs_element_bytes(element), bytes);
    drs_status status = drs_queue_copy(bench->queue, cells, pattern, filled, err);
    for (; filled < bytes && status == DRS_OK; filled *= 2)
        status = drs_queue_copy(bench->queue, cells + filled, cells, drs_min(filled, bytes - filled), err);
    if (status == DRS_OK)
        status = drs_queue_drain(bench->queue, err);
    free(pattern);
    return status;
}

static drs_status make_fields(drs_bench *bench, drs_error *err)
{
    drs_field_ring *const sets[] = {bench->source, bench->expected, bench->trial};
    drs_status status = DRS_OK;
    for (int s = 0; s < 3; s++) {
        for (int f = 0; f < bench->problem->field_count && status == DRS_OK; f++) {
            const drs_field *field = &bench->problem->fields[f];
            const drs_box kept = drs_kept_box(&bench->problem->grid, field, &bench->column.stored);
            sets[s][f] = (drs_field_ring){NULL, drs_box_extent(&kept, 2), -kept.low[2]};
            if (s == 0 ? field->stored : field->updated)
                status = drs_device_allocate_private(bench->device, field_bytes(bench, f), &sets[s][f].data, err);
            if (s == 0 && field->stored && status == DRS_OK)
                status = fill_field(bench, f, err);
        }
    }
    return status;
}

drs_status drs_bench_create(const drs_problem *problem, drs_device *device, int max_depth, drs_bench **out,
                            drs_error *err)
{
    drs_bench *bench = drs_allocate(1, sizeof *bench);
    *bench = (drs_bench){.problem = problem, .device = device};
    bench->source = drs_allocate(3 * (size_t)problem->field_count, sizeof *bench->source);
    bench->expected = bench->source + problem->field_count;
    bench->trial = bench->expected + problem->field_count;
    choose_box(bench, max_depth);
    const drs_kernel_choice plain = drs_plain_choice(problem, drs_device_describe(device), DRS_ROLE_STEP);
    const drs_kernel_recipe recipe = {problem, &problem->step, DRS_ROLE_STEP, 1, plain, bench->column.layout};
    drs_status status = drs_queue_create(device, false, &bench->queue, err);
    if (status == DRS_OK)
        status = make_fields(bench, err);
    if (status == DRS_OK)
        status = drs_device_allocate_private(device, sizeof *bench->differs, (void **)&bench->differs, err);
    if (status == DRS_OK)
        status = drs_utilities_load(problem->grid.real, device, NULL, &bench->utilities, err);
    if (status == DRS_OK)
        status = drs_points_create(problem, &bench->column, device, &bench->points, err);
    if (status == DRS_OK)
        status = drs_compiled_build(&recipe, device, NULL, &bench->plain, err);
    if (status != DRS_OK) {
        drs_bench_destroy(bench);
        bench = NULL;
    }
    *out = bench;
    return status;
}

void drs_bench_destroy(drs_bench *bench)
{
    if (!bench)
        return;
    drs_queue_destroy(bench->queue);
    for (int f = 0; f < bench->problem->field_count; f++) {
        drs_device_free(bench->device, bench->source[f].data);
        drs_device_free(bench->device, bench->expected[f].data);
        drs_device_free(bench->device, bench->trial[f].data);
    }
    drs_device_free(bench->device, bench->differs);
    drs_compiled_destroy(bench->plain);
    drs_workspace_release(&bench->workspace, bench->device);
    drs_points_release(&bench->points, bench->device);
    drs_utilities_release(&bench->utilities);
    free(bench->source);
    free(bench);
}

const drs_layout *drs_bench_layout(const drs_bench *bench)
{
    return &bench->column.layout;
}

const drs_box *drs_bench_box(const drs_bench *bench)
{
    return &bench->column.owned;
}

static drs_status launch(drs_bench *bench, drs_compiled *kernel, drs_box box, int step, const drs_field_ring *from,
                         const drs_field_ring *to, drs_error *err)
{
    drs_field_ring *all = drs_allocate((size_t)bench->problem->field_count, sizeof *all);
    for (int f = 0; f < bench->problem->field_count; f++)
        all[f] = bench->problem->fields[f].updated ? from[f] : bench->source[f];
    const drs_launch_place place = {box, step, &bench->column.stored, all, to, NULL};
    const drs_status status = drs_compiled_launch(kernel, bench->queue, &bench->workspace, &place,
                                                  &(drs_launch){.deposits = bench->points.deposits}, err);
    free(all);
    return status;
}

/* A launch of one step leaves copies to its caller. */
static drs_status make_copies(drs_bench *bench, const drs_field_ring *from, const drs_field_ring *to, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int f = 0; f < bench->problem->field_count && status == DRS_OK; f++) {
        const int copied = drs_kernel_copied_field(bench->problem, f);
        if (copied != DRS_NO_FIELD)
            status = drs_queue_copy(bench->queue, to[f].data, from[copied].data, field_bytes(bench, f), err);
    }
    return status;
}

static drs_status take_single_steps(drs_bench *bench, int depth, drs_error *err)
{
    drs_status status = DRS_OK;
    const drs_field_ring *from = bench->source;
    for (int step = 0; step < depth && status == DRS_OK; step++) {
        const int left = depth - 1 - step;
        const drs_field_ring *to = left % 2 ? bench->trial : bench->expected;
        status = launch(bench, bench->plain, grown(bench->problem, bench->column.owned, left), step, from, to, err);
        if (status == DRS_OK)
            status = make_copies(bench, from, to, err);
        from = to;
    }
    bench->expected_depth = depth;
    return status;
}

static drs_strip box_in(const drs_bench *bench, const drs_field_ring *rings, int field)
{
    const drs_grid *grid = &bench->problem->grid;
    const drs_layout layout = drs_field_layout(grid, &bench->problem->fields[field], &bench->column.layout);
    const drs_box stored = drs_kept_box(grid, &bench->problem->fields[field], &bench->column.stored);
    const int64_t corner = -stored.low[1] * layout.pitch - stored.low[0];
    return (drs_strip){(char *)rings[field].data +
                           corner * (int64_t)drs_element_bytes(bench->problem->fields[field].element),
                       layout.pitch, layout.plane_cells, rings[field].shift, rings[field].planes};
}

static drs_status compare_fields(drs_bench *bench, double tolerance, bool *agrees, drs_error *err)
{
    drs_status status = drs_queue_clear(bench->queue, bench->differs, sizeof *bench->differs, err);
    for (int f = 0; f < bench->problem->field_count && status == DRS_OK; f++) {
        if (!bench->problem->fields[f].updated)
            continue;
        const drs_box kept = drs_kept_box(&bench->problem->grid, &bench->problem->fields[f], &bench->column.owned);
        const drs_strip_copy pair = {box_in(bench, bench->expected, f),
                                     box_in(bench, bench->trial, f),
                                     {kept.high[0], kept.high[1], kept.high[2]},
                                     bench->problem->fields[f].element};
        const drs_compare_launch comparison = {drs_move_of_strips(&pair), tolerance, bench->differs};
        status = drs_utilities_compare(&bench->utilities, bench->queue, &comparison, err);
    }
    int differs = 1;
    if (status == DRS_OK)
        status = drs_queue_copy(bench->queue, &differs, bench->differs, sizeof differs, err);
    if (status == DRS_OK)
        status = drs_queue_drain(bench->queue, err);
    *agrees = !differs;
    return status;
}

drs_status drs_bench_check(drs_bench *bench, drs_compiled *kernel, const drs_kernel_choice *choice, bool *agrees,
                           drs_error *err)
{
    drs_status status = choice->depth == bench->expected_depth ? DRS_OK : take_single_steps(bench, choice->depth, err);
    for (int f = 0; f < bench->problem->field_count && status == DRS_OK; f++)
        if (bench->problem->fields[f].updated) /* the last kernel's right answer must not pass for this one's */
            status = drs_queue_clear(bench->queue, bench->trial[f].data, field_bytes(bench, f), err);
    if (status == DRS_OK)
        status = launch(bench, kernel, bench->column.owned, 0, bench->source, bench->trial, err);
    if (status == DRS_OK && choice->depth == 1)
        status = make_copies(bench, bench->source, bench->trial, err);
    const double rounding = bench->problem->grid.real == DRS_FLOAT32 ? 1e-4 : 1e-12;
    return status == DRS_OK
               ? compare_fields(bench, choice->strategy == DRS_STRATEGY_PARTITION ? rounding : 0, agrees, err)
               : status;
}

drs_status drs_bench_time(drs_bench *bench, drs_compiled *kernel, double duration_s, double *launch_s, drs_error *err)
{
    drs_status status = DRS_OK;
    double elapsed_s = 0;
    /* The first round, of one launch, tells how many fill the time. */
    for (int round = 0, launches = 1; round < 2 && elapsed_s < duration_s && status == DRS_OK; round++) {
        const double start_s = drs_clock_s();
        for (int n = 0; n < launches && status == DRS_OK; n++)
            status = launch(bench, kernel, bench->column.owned, 0, bench->source, bench->trial, err);
        if (status == DRS_OK)
            status = drs_queue_drain(bench->queue, err);
        elapsed_s = drs_clock_s() - start_s;
        *launch_s = elapsed_s / launches;
        launches = 1 + (int)(duration_s / (*launch_s + 1e-6));
    }
    return status;
}
