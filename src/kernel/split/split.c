/* The `split` strategy: one step a launch, as a few plain kernels. It takes any program, on any device. */
#include "kernel/occupancy.h"
#include "kernel/split/launch.h"
#include "kernel/split/shape.h"
#include "kernel/strategy.h"
#include "model/axes.h"

#include <math.h>
#include <stdlib.h>

enum {
    VECTOR_BYTES = 16,
    MOST_NAMES = 8,
    CPU_ROW_CELLS = 4096
};

/* Between two kernels the GPU drains, and fills again. */
static const double gpu_gap_s = 8e-6;

drs_kernel_choice drs_plain_choice(const drs_problem *problem, const drs_device_traits *device, drs_role role)
{
    const int real_bytes = (int)drs_element_bytes(problem->grid.real);
    drs_kernel_choice choice = {.strategy = DRS_STRATEGY_SPLIT,
                                .depth = 1,
                                .threads = 1,
                                .blocks_per_processor = 1,
                                .thread_width = 1,
                                .rows = 1};
    if (!device->is_gpu) {
        /* The planes that a row reads should still be in the core's cache when the next plane's row does. */
        const int64_t row_bytes = drs_min(problem->grid.size[0], CPU_ROW_CELLS) * real_bytes;
        const int64_t reach = problem->step.reach[2], fields = problem->field_count;
        const int64_t rows =
            device->cache_bytes * 2 / 3 / (row_bytes * drs_max(fields * (reach + 1), fields + 2 * reach + 1));
        choice.width = CPU_ROW_CELLS;
        choice.height = (int)drs_max(drs_min(rows, 64), drs_max(8, 3 * (int64_t)problem->step.reach[1]));
        choice.chunk = DRS_FAR;
        return choice;
    }
    choice.holds_columns = role == DRS_ROLE_STEP || role == DRS_ROLE_REDUCTION;
    choice.thread_width = choice.holds_columns ? VECTOR_BYTES / real_bytes : 1;
    choice.threads = role == DRS_ROLE_STEP ? 128 : 256;
    choice.blocks_per_processor = choice.holds_columns ? 2 : 1;
    choice.prefetches = role == DRS_ROLE_STEP;
    choice.width = DRS_WARP * choice.thread_width;
    choice.height = choice.threads / DRS_WARP;
    choice.rows = role == DRS_ROLE_STEP ? 2 : 1;
    choice.chunk = role == DRS_ROLE_REDUCTION ? 256 : 128;
    return choice;
}

static double launch_s(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice,
                       const int64_t extent[DRS_AXES], int steps)
{
    (void)steps;
    double cells = 1;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const bool has_margin = extent[axis] < problem->grid.size[axis] ||
                                (problem->grid.periodic[axis] && !drs_kernel_can_wrap(&problem->grid, choice, axis));
        cells *= (double)extent[axis] + (has_margin ? 2 * choice->mean_margin[axis] : 0);
    }
    return choice->kernels * (drs_launch_overhead_s(device) + (device->is_gpu ? gpu_gap_s : 0)) +
           cells * choice->unit_s;
}

static void sum_up_cut(const drs_cut *cut, drs_kernel_choice *choice)
{
    choice->kernels = cut->count;
    choice->in_place = drs_cut_may_overwrite(cut);
    for (int a = 0; a < cut->uncut->program->array_count; a++) {
        const int beyond = cut->arrays[a].is_read_later ? 2 * cut->uncut->program->arrays[a].margin[2] : 0;
        choice->workspace_arrays += cut->arrays[a].is_read_later;
        choice->temporaries += drs_cut_is_temporary(cut, a);
        *(drs_cut_is_temporary(cut, a) ? &choice->margin_planes : &choice->rim_planes) += beyond;
    }
}

typedef struct {
    const drs_device_traits *device;
    const drs_cut *cut;
    drs_kernel_work **works; /* by kernel */
    drs_candidates *list;
} search;

static void add_shape(const search *self, drs_kernel_choice choice)
{
    const drs_problem *problem = self->cut->uncut->problem;
    bool uses_layers = choice.rows == 1, uses_width = false, uses_columns = !choice.holds_columns;
    for (int k = 0; k < self->cut->count; k++) {
        const drs_kernel_shape shape = drs_shape_for(self->works[k], &choice, 0);
        uses_layers |= shape.layers > 1;
        uses_width |= shape.width == choice.thread_width;
        uses_columns |= shape.loading == DRS_LOAD_COLUMNS;
        choice.unit_s += shape.cell_s;
        for (int axis = 0; axis < DRS_AXES; axis++)
            choice.mean_margin[axis] += shape.cell_s * self->cut->kernels[k].margin[axis];
    }
    for (int axis = 0; axis < DRS_AXES && choice.unit_s > 0; axis++)
        choice.mean_margin[axis] /= choice.unit_s;
    /* A step that only copies fields has no kernel, and still needs a shape. */
    if (uses_layers && ((uses_width && uses_columns) || self->cut->count == 0))
        drs_candidates_add(self->list, problem, self->device, choice);
}

static void add_gpu_shapes(const search *self, drs_kernel_choice choice)
{
    static const int blocks[][2] = {{128, 2}, {128, 3}, {256, 2}, {128, 4}, {128, 5}, {256, 3}, {256, 4}};
    for (; choice.thread_width > 0; choice.thread_width /= 2)
        for (size_t b = 0; b < sizeof blocks / sizeof *blocks; b++)
            for (int lanes = DRS_WARP / 2; lanes <= 4 * DRS_WARP; lanes *= 2)
                for (int holds = 1; holds >= 0; holds--)
                    for (choice.rows = 1; choice.rows <= 4 && lanes * choice.rows <= blocks[b][0]; choice.rows *= 2) {
                        choice.threads = blocks[b][0];
                        choice.blocks_per_processor = blocks[b][1];
                        choice.width = lanes * choice.thread_width;
                        choice.height = choice.threads / lanes;
                        choice.holds_columns = holds;
                        for (choice.prefetches = 1; choice.prefetches >= 0; choice.prefetches--)
                            add_shape(self, choice);
                    }
}

static drs_status list(const drs_problem *problem, const drs_device_traits *device, drs_strategy strategy,
                       int64_t max_depth, drs_candidates *candidates, drs_error *err)
{
    (void)strategy, (void)max_depth, (void)err;
    drs_kernel_choice choice = drs_plain_choice(problem, device, DRS_ROLE_STEP);
    drs_uncut uncut = drs_uncut_create(problem, &problem->step, DRS_ROLE_STEP, 1);
    choice.cut = drs_cut_rule_choose(&uncut, device, &choice);
    drs_cut cut = drs_cut_create(&uncut, &choice.cut);
    sum_up_cut(&cut, &choice);
    const search self = {device, &cut, drs_allocate((size_t)cut.count, sizeof(drs_kernel_work *)), candidates};
    for (int k = 0; k < cut.count; k++)
        self.works[k] = drs_work_create(&cut, k, device, choice.thread_width);
    (device->is_gpu ? add_gpu_shapes : add_shape)(&self, choice);
    for (int k = 0; k < cut.count; k++)
        drs_work_destroy(self.works[k]);
    free(self.works);
    drs_cut_release(&cut);
    drs_uncut_release(&uncut);
    return DRS_OK;
}

static void describe_items(FILE *out, const drs_cut *cut, const drs_cut_kernel *kernel)
{
    int fields = 0, helpers = 0;
    for (const drs_item *item = kernel->items; item < kernel->items + kernel->count; item++) {
        const int field = cut->uncut->program->arrays[item->array].field;
        helpers += field == DRS_NO_FIELD && cut->arrays[item->array].is_read_later;
        if (field != DRS_NO_FIELD && fields++ < MOST_NAMES)
            fprintf(out, "%s%s'", fields > 1 ? " " : "", cut->uncut->problem->fields[field].name);
    }
    if (fields > MOST_NAMES)
        fprintf(out, " and %d more", fields - MOST_NAMES);
    if (helpers > 0)
        fprintf(out, "%s%d stored helper%s", fields ? ", " : "", helpers, helpers > 1 ? "s" : "");
}

static void describe(FILE *out, const drs_problem *problem, const drs_device_traits *device,
                     const drs_kernel_choice *choice)
{
    drs_uncut uncut = drs_uncut_create(problem, &problem->step, DRS_ROLE_STEP, 1);
    drs_cut cut = drs_cut_create(&uncut, &choice->cut);
    for (int k = 0; k < cut.count; k++) {
        drs_kernel_work *work = drs_work_create(&cut, k, device, choice->thread_width);
        const drs_kernel_shape shape = drs_shape_for(work, choice, 0);
        describe_items(out, &cut, &cut.kernels[k]);
        fprintf(out, ": %.0f bytes and %.0f operations a cell\n", shape.bytes, shape.operations);
        drs_work_destroy(work);
    }
    drs_cut_release(&cut);
    drs_uncut_release(&uncut);
}

const drs_strategy_table drs_split_strategy = {
    .list = list, .launch_s = launch_s, .describe = describe, .compile = drs_split_compile, .launch = drs_split_launch};
