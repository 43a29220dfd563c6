#include "kernel/kernels.h"

#include "kernel/compiled.h"
#include "kernel/points.h"
#include "kernel/split/axes.h"
#include "kernel/utilities.h"
#include "model/sections/reduced.h"

#include <stddef.h>
#include <stdlib.h>

_Static_assert(sizeof(drs_tally) == DRS_SUM_WORDS * sizeof(uint64_t) &&
                   offsetof(drs_tally, nans) == DRS_SUM_NANS * sizeof(uint64_t) &&
                   offsetof(drs_tally, highest) == DRS_SUM_HIGHEST * sizeof(uint64_t),
               "the kernels fill a drs_tally word by word");

struct drs_kernels {
    const drs_problem *problem;
    drs_device *device;
    drs_kernel_choice choice;
    drs_kernel_column column;
    char *emit_folder;
    drs_points points;
    drs_utilities utilities;
    drs_workspace workspace;
    void *tallies; /* on the device, and empty between reductions */
    int64_t tally_count;
    bool *rings_in_step, rings_differ; /* the latter once a launch has belied the former */
    drs_compiled **programs;
    size_t program_count;
};

/* Where the source of that program is written, or NULL. Release with free(). */
static char *emit_folder_for(const drs_kernels *kernels, const drs_kernel_recipe *recipe)
{
    const drs_problem *problem = kernels->problem;
    if (!kernels->emit_folder)
        return NULL;
    if (recipe->role == DRS_ROLE_STEP)
        return drs_format("%s/step_%d", kernels->emit_folder, recipe->steps);
    for (int o = 0; o < problem->output_count; o++)
        if (recipe->program == &problem->outputs[o].view.program)
            return drs_format("%s/output_%d", kernels->emit_folder, o + 1);
    return drs_format("%s/%s", kernels->emit_folder,
                      recipe->role == DRS_ROLE_VIEW        ? "state"
                      : recipe->role == DRS_ROLE_REDUCTION ? "monitors"
                                                           : "initial");
}

drs_status drs_kernels_create(const drs_problem *problem, drs_device *device, const drs_kernel_choice *choice,
                              const drs_kernel_column *column, const char *emit_folder, drs_kernels **out,
                              drs_error *err)
{
    drs_kernels *kernels = drs_allocate(1, sizeof *kernels);
    *kernels = (drs_kernels){.problem = problem,
                             .device = device,
                             .choice = *choice,
                             .column = *column,
                             .rings_in_step = drs_rings_in_step(problem),
                             .emit_folder = emit_folder ? drs_format("%s", emit_folder) : NULL};
    char *folder = emit_folder ? drs_format("%s/utilities", emit_folder) : NULL;
    drs_status status = drs_utilities_load(problem->grid.real, device, folder, &kernels->utilities, err);
    free(folder);
    if (status == DRS_OK)
        status = drs_points_create(problem, column, device, &kernels->points, err);
    if (status != DRS_OK) {
        drs_kernels_destroy(kernels);
        kernels = NULL;
    }
    *out = kernels;
    return status;
}

void drs_kernels_destroy(drs_kernels *kernels)
{
    if (!kernels)
        return;
    for (size_t p = 0; p < kernels->program_count; p++)
        drs_compiled_destroy(kernels->programs[p]);
    drs_workspace_release(&kernels->workspace, kernels->device);
    drs_device_free(kernels->device, kernels->tallies);
    drs_points_release(&kernels->points, kernels->device);
    drs_utilities_release(&kernels->utilities);
    free(kernels->programs);
    free(kernels->rings_in_step);
    free(kernels->emit_folder);
    free(kernels);
}

drs_status drs_kernels_renew_traces(drs_kernels *kernels, drs_error *err)
{
    drs_points_release(&kernels->points, kernels->device);
    return drs_points_create(kernels->problem, &kernels->column, kernels->device, &kernels->points, err);
}

/* `keeps` is that of a reduced view, or NULL. */
static drs_status find_or_build(drs_kernels *kernels, const drs_program *program, drs_role role, int steps,
                                const bool *keeps, drs_compiled **out, drs_error *err)
{
    for (size_t p = 0; p < kernels->program_count; p++) {
        *out = kernels->programs[p];
        if ((*out)->recipe.program == program && (*out)->recipe.role == role && (*out)->recipe.steps == steps &&
            (*out)->recipe.layout.rings_differ == (role == DRS_ROLE_STEP && kernels->rings_differ))
            return DRS_OK;
    }
    drs_kernel_recipe recipe = {kernels->problem, program, role, steps, kernels->choice, kernels->column.layout};
    recipe.layout.rings_differ = role == DRS_ROLE_STEP && kernels->rings_differ;
    if (role != DRS_ROLE_STEP)
        recipe.choice = drs_plain_choice(kernels->problem, drs_device_describe(kernels->device), role);
    if (keeps)
        drs_axes_choose(keeps, &recipe.choice);
    char *folder = emit_folder_for(kernels, &recipe);
    const drs_status status = drs_compiled_build(&recipe, kernels->device, folder, out, err);
    free(folder);
    if (status == DRS_OK) {
        kernels->programs = drs_grow(kernels->programs, kernels->program_count, sizeof *out);
        kernels->programs[kernels->program_count++] = *out;
    }
    return status;
}

static drs_status run_program(drs_kernels *kernels, drs_queue *queue, const drs_program *program, drs_role role,
                              int steps, const drs_launch_place *place, const drs_launch *launch, drs_error *err)
{
    drs_compiled *compiled;
    const drs_status status = find_or_build(kernels, program, role, steps, NULL, &compiled, err);
    return status == DRS_OK ? drs_compiled_launch(compiled, queue, &kernels->workspace, place, launch, err) : status;
}

int drs_view_plain_field(const drs_problem *problem, const drs_view *view, int result)
{
    const drs_array *array = &view->program.arrays[view->program.results[result]];
    const bool is_plain = array->value == DRS_NO_NODE && problem->fields[array->field].element == problem->grid.real &&
                          (view->stays_in_regions || drs_keeps_every_cell(&problem->fields[array->field]));
    return is_plain ? array->field : DRS_NO_FIELD;
}

/* Such a view is a copy, and needs no kernel of its own. */
static bool is_plain(const drs_problem *problem, const drs_view *view)
{
    for (int r = 0; r < view->program.result_count; r++)
        if (drs_view_plain_field(problem, view, r) == DRS_NO_FIELD)
            return false;
    return true;
}

drs_status drs_kernels_prepare_steps(drs_kernels *kernels, int steps, drs_error *err)
{
    drs_compiled *compiled;
    return find_or_build(kernels, &kernels->problem->step, DRS_ROLE_STEP, steps, NULL, &compiled, err);
}

drs_status drs_kernels_prepare_view(drs_kernels *kernels, const drs_view *view, drs_error *err)
{
    drs_compiled *compiled;
    const drs_role role = view->is_reduced ? DRS_ROLE_REDUCTION : DRS_ROLE_VIEW;
    if (role == DRS_ROLE_VIEW && is_plain(kernels->problem, view))
        return DRS_OK;
    return find_or_build(kernels, &view->program, role, 1, view->is_reduced ? view->keeps : NULL, &compiled, err);
}

const int64_t *drs_kernels_probes(const drs_kernels *kernels, int64_t *count)
{
    *count = kernels->points.probe_count;
    return kernels->points.probe_numbers;
}

/* Gives the values that the probes in the box's planes have now to the rows of the steps first <= step < end. */
static drs_status sample_steps(drs_kernels *kernels, drs_queue *queue, int64_t first_step, int64_t end_step,
                               const drs_box *box, const drs_field_ring *from, const drs_samples *samples,
                               bool of_updated_too, drs_error *err)
{
    const drs_problem *problem = kernels->problem;
    const drs_points *points = &kernels->points;
    const int first = drs_points_probes_before(points, box->low[2]),
              end = drs_points_probes_before(points, box->high[2]);
    if (first >= end)
        return DRS_OK;
    const int64_t row = drs_divide_up(first_step, problem->probe_every);
    const int64_t rows = drs_divide_up(end_step, problem->probe_every) - row;
    const int64_t sample = (row - samples->first_row) * points->probe_count + first;
    drs_status status = DRS_OK;
    for (int n = 0; n < points->probed_count && rows > 0 && status == DRS_OK; n++) {
        const int f = points->probed_fields[n];
        const drs_field *field = &problem->fields[f];
        const drs_sample_launch launch = {
            .probes = points->probe_places + first,
            .count = end - first,
            .field = f,
            .plane_cells = drs_field_layout(&problem->grid, field, &kernels->column.layout).plane_cells,
            .ring = drs_ring_from(&from[f], drs_kept_index(&problem->grid, field, 2, box->low[2])),
            .element = field->element,
            .scale = field->scale,
            .rows = (int)rows,
            .row_length = points->probe_count,
            .samples = (char *)samples->rows + sample * (int64_t)drs_element_bytes(problem->grid.real)};
        if (of_updated_too || !field->updated)
            status = drs_utilities_sample(&kernels->utilities, queue, &launch, err);
    }
    return status;
}

static bool are_in_step(const drs_kernels *kernels, const drs_field_ring *rings)
{
    const drs_field_ring *first = NULL;
    for (int f = 0; f < kernels->problem->field_count; f++) {
        if (!kernels->rings_in_step[f])
            continue;
        first = first ? first : &rings[f];
        if (!rings[f].data || rings[f].planes != first->planes ||
            drs_wrap(rings[f].shift - first->shift, first->planes))
            return false;
    }
    return true;
}

drs_status drs_kernels_step(drs_kernels *kernels, drs_queue *queue, const drs_step_launch *launch, drs_error *err)
{
    const drs_launch_place place = {launch->box,  launch->step, &kernels->column.stored,
                                    launch->from, launch->to,   launch->workspace};
    const drs_launch particulars = {.not_finite = launch->not_finite,
                                    .deposits = kernels->points.deposits,
                                    .probes = kernels->points.probes,
                                    .samples = launch->samples.rows,
                                    .first_row = launch->samples.first_row,
                                    .row_length = (int)kernels->points.probe_count};
    kernels->rings_differ |= !are_in_step(kernels, launch->from) || !are_in_step(kernels, launch->to);
    const drs_status status =
        run_program(kernels, queue, &kernels->problem->step, DRS_ROLE_STEP, launch->steps, &place, &particulars, err);
    /* The step's kernel records only what it computes. */
    return status == DRS_OK ? sample_steps(kernels, queue, launch->step + 1, launch->step + launch->steps, &launch->box,
                                           launch->from, &launch->samples, false, err)
                            : status;
}

/* The box, less the cells at its ends along x and y that no result keeps. */
static drs_box around_results(const drs_problem *problem, const drs_program *program, const drs_box *box)
{
    drs_box around = {0};
    for (int r = 0; r < program->result_count; r++) {
        const drs_ranges *kept = problem->fields[program->arrays[program->results[r]].field].kept;
        drs_box own = *box;
        for (int axis = 0; axis < 2; axis++)
            if (kept[axis].count > 0 && !problem->grid.periodic[axis]) {
                own.low[axis] = kept[axis].items[0].low;
                own.high[axis] = kept[axis].items[kept[axis].count - 1].high;
            }
        around = drs_box_around(&around, &own);
    }
    return drs_box_intersect(box, &around);
}

drs_status drs_kernels_initialise(drs_kernels *kernels, drs_queue *queue, const drs_program *program,
                                  const drs_box *box, const drs_field_ring *from, const drs_field_ring *to,
                                  int32_t *not_finite, drs_error *err)
{
    const drs_launch_place place = {
        around_results(kernels->problem, program, box), 0, &kernels->column.stored, from, to, NULL};
    drs_launch particulars = {0};
    particulars.not_finite = not_finite;
    return run_program(kernels, queue, program, DRS_ROLE_INITIAL, 1, &place, &particulars, err);
}

static drs_status copy_view(const drs_kernels *kernels, drs_queue *queue, const drs_view *view, const drs_box *points,
                            const drs_launch_place *place, const drs_launch *target, drs_error *err)
{
    const drs_grid *grid = &kernels->problem->grid;
    const int64_t real_bytes = (int64_t)drs_element_bytes(grid->real);
    drs_move *moves = drs_allocate((size_t)view->program.result_count, sizeof *moves);
    for (int r = 0; r < view->program.result_count; r++) {
        drs_strip_copy copy = {
            .extent = {drs_box_extent(points, 0), drs_box_extent(points, 1), drs_box_extent(points, 2)},
            .element = kernels->problem->grid.real};
        copy.to = (drs_strip){(char *)target->values + r * drs_box_cells(points) * real_bytes, copy.extent[0],
                              copy.extent[0] * copy.extent[1], 0, copy.extent[2]};
        const int number = drs_view_plain_field(kernels->problem, view, r);
        const drs_field *field = &kernels->problem->fields[number];
        const drs_field_ring *ring = &place->from[number];
        const drs_layout layout = drs_field_layout(grid, field, &kernels->column.layout);
        const drs_box kept = drs_kept_box(grid, field, &place->box), stored = drs_kept_box(grid, field, place->stored);
        const int64_t corner = (kept.low[1] - stored.low[1]) * layout.pitch + kept.low[0] - stored.low[0];
        copy.from = (drs_strip){(char *)ring->data + corner * real_bytes, layout.pitch * target->stride[1],
                                layout.plane_cells, kept.low[2] + ring->shift, ring->planes};
        moves[r] = drs_move_of_strips(&copy);
        moves[r].from.x_step = target->stride[0];
        moves[r].from.z_step = target->stride[2];
    }
    const drs_status status = drs_utilities_move(&kernels->utilities, queue, moves, view->program.result_count, err);
    free(moves);
    return status;
}

drs_status drs_kernels_view(drs_kernels *kernels, drs_queue *queue, const drs_view *view, int64_t step,
                            const drs_box *points, const drs_field_ring *from, void *values, drs_error *err)
{
    if (drs_box_cells(points) == 0)
        return DRS_OK;
    const drs_lattice *region = &view->region;
    drs_launch_place place = {.step = step, .stored = &kernels->column.stored, .from = from};
    drs_launch target = {.values = values, .view_cells = drs_box_cells(points)};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        place.box.low[axis] = region->first[axis] + points->low[axis] * region->stride[axis];
        place.box.high[axis] = region->first[axis] + (points->high[axis] - 1) * region->stride[axis] + 1;
        target.stride[axis] = drs_box_extent(points, axis) > 1 ? (int)region->stride[axis] : 1;
    }
    if (is_plain(kernels->problem, view))
        return copy_view(kernels, queue, view, points, &place, &target, err);
    return run_program(kernels, queue, &view->program, DRS_ROLE_VIEW, 1, &place, &target, err);
}

static drs_status reserve_tallies(drs_kernels *kernels, drs_queue *queue, int64_t count, drs_error *err)
{
    if (count <= kernels->tally_count)
        return DRS_OK;
    const int64_t bytes = count * (int64_t)sizeof(drs_tally);
    drs_device_free(kernels->device, kernels->tallies);
    kernels->tallies = NULL;
    const drs_status status = drs_device_allocate_private(kernels->device, bytes, &kernels->tallies, err);
    kernels->tally_count = status == DRS_OK ? count : 0;
    return status == DRS_OK ? drs_queue_clear(queue, kernels->tallies, bytes, err) : status;
}

drs_status drs_kernels_reduce(drs_kernels *kernels, drs_queue *queue, const drs_view *view, int64_t step,
                              const drs_box *box, const drs_field_ring *from, drs_tally *tallies, drs_error *err)
{
    const drs_launch_place place = {.box = *box, .step = step, .stored = &kernels->column.stored, .from = from};
    const drs_box kept = drs_view_kept_points(view, box);
    const int64_t results = view->program.result_count, words = drs_box_cells(&kept) * results * DRS_SUM_WORDS;
    drs_compiled *compiled;
    drs_status status = find_or_build(kernels, &view->program, DRS_ROLE_REDUCTION, 1, view->keeps, &compiled, err);
    if (status == DRS_OK)
        status = reserve_tallies(kernels, queue, words / DRS_SUM_WORDS, err);
    if (status == DRS_OK)
        status = drs_compiled_launch(compiled, queue, &kernels->workspace, &place,
                                     &(drs_launch){.values = kernels->tallies, .view_cells = results}, err);
    /* By a kernel, since a copy would wait behind the slabs in the copy engine, and hold up the queue. */
    const drs_drain_launch handover = {(unsigned long long *)tallies, kernels->tallies, words};
    return status == DRS_OK ? drs_utilities_drain(&kernels->utilities, queue, &handover, err) : status;
}

drs_status drs_kernels_sample(drs_kernels *kernels, drs_queue *queue, int64_t step, int64_t z_low, int64_t z_high,
                              const drs_field_ring *from, const drs_samples *samples, drs_error *err)
{
    return sample_steps(kernels, queue, step, step + 1, &(drs_box){.low[2] = z_low, .high[2] = z_high}, from, samples,
                        true, err);
}

drs_status drs_kernels_copy(drs_kernels *kernels, drs_queue *queue, const drs_strip_copy *copies, int count,
                            drs_error *err)
{
    drs_move *moves = drs_allocate((size_t)count, sizeof *moves);
    for (int c = 0; c < count; c++)
        moves[c] = drs_move_of_strips(&copies[c]);
    const drs_status status = drs_utilities_move(&kernels->utilities, queue, moves, count, err);
    free(moves);
    return status;
}
