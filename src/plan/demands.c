#include "plan/demands.h"

#include "base/memory.h"
#include "model/axes.h"
#include "model/lower/confined.h"
#include "model/sections/reduced.h"

#include <math.h>
#include <stdlib.h>

static void find_flows(const drs_problem *problem, drs_field_flow *flows)
{
    for (int f = 0; f < problem->field_count; f++) {
        const bool is_written = problem->fields[f].updated;
        flows[f] = (drs_field_flow){is_written, is_written,
                                    is_written ? drs_kernel_copied_field(problem, f) : DRS_NO_FIELD, f};
    }
    for (int a = 0; a < problem->step.array_count && problem->step.arrays[a].value == DRS_NO_NODE; a++)
        flows[problem->step.arrays[a].field].is_named = true;
    /* Values pass down a chain of copies, and fall off its end. */
    for (int f = 0; f < problem->field_count; f++)
        if (flows[f].copied != DRS_NO_FIELD)
            flows[flows[f].copied].dropped = f;
    for (int f = 0; f < problem->field_count; f++) {
        drs_field_flow *flow = &flows[f];
        if (!flow->is_written || flow->copied != DRS_NO_FIELD)
            continue;
        while (flow->dropped != f && flows[flow->dropped].dropped != flow->dropped)
            flow->dropped = flows[flow->dropped].dropped;
    }
}

static void add_operations(drs_demands *demands)
{
    const drs_problem *problem = demands->problem;
    const drs_operations *operations = &demands->operations;
    const size_t count = (size_t)problem->field_count;
    demands->flows = drs_allocate((size_t)operations->count * count, sizeof *demands->flows);
    demands->reads = drs_allocate((size_t)operations->count, sizeof *demands->reads);
    demands->written_shares = drs_allocate(count, sizeof *demands->written_shares);
    demands->iterations_per_step = drs_operations_frequency(operations);
    for (int o = 0; o < operations->count; o++) {
        const drs_problem *part = operations->items[o].problem;
        const double share = drs_operation_frequency(&operations->items[o]) / demands->iterations_per_step;
        demands->reads[o] = drs_reads_of(part);
        find_flows(part, demands->flows + (size_t)o * count);
        for (int axis = 0; axis < DRS_AXES; axis++)
            demands->reach[axis] = drs_max(demands->reach[axis], part->step.reach[axis]);
        for (size_t f = 0; f < count; f++)
            if (part->fields[f].updated) {
                demands->written_shares[f] += share;
                demands->written_bytes += share * drs_kept_bytes(&problem->grid, &part->fields[f]);
            }
        if (operations->has_stages)
            demands->observed_share += share / (double)part->longest_launch;
    }
}

/* Turns the depths to which fields are needed after any one iteration into those before it. */
static void step_back(const drs_demands *demands, drs_depth *depths)
{
    const size_t count = (size_t)demands->problem->field_count;
    drs_depth *after = drs_allocate(2 * count, sizeof *after), *before = after + count;
    memcpy(after, depths, count * sizeof *after);
    memset(depths, 0, count * sizeof *depths);
    for (int o = 0; o < demands->operations.count; o++) {
        drs_reads_step_back(&demands->reads[o], memcpy(before, after, count * sizeof *before));
        for (size_t f = 0; f < count; f++)
            drs_depth_include(&depths[f], &before[f]);
    }
    free(after);
}

static void add_read_bytes(drs_demands *demands)
{
    const drs_problem *problem = demands->problem;
    drs_depth *depths = drs_allocate((size_t)problem->field_count, sizeof *depths);
    double *bytes = drs_allocate((size_t)problem->field_count, sizeof *bytes);
    for (int f = 0; f < problem->field_count; f++)
        bytes[f] = demands->written_shares[f] * drs_kept_bytes(&problem->grid, &problem->fields[f]);
    for (int steps = 1; steps <= (demands->operations.has_stages ? 1 : DRS_STEPS_PER_CHECK); steps++) {
        step_back(demands, depths);
        for (int f = 0; f < problem->field_count; f++) {
            demands->reads_corners |= steps == 1 && problem->fields[f].updated && depths[f].corners;
            for (int axis = 0; axis < DRS_AXES; axis++)
                demands->read_bytes[steps][axis] +=
                    bytes[f] * (depths[f].cells[axis][0] + depths[f].cells[axis][1]) / 2;
        }
    }
    free(bytes);
    free(depths);
}

static bool is_only_copied(const drs_demands *demands, int field)
{
    bool is_copied = demands->problem->fields[field].updated;
    for (int o = 0; o < demands->operations.count; o++) {
        const drs_field_flow *flow = &drs_demands_flows(demands, o)[field];
        is_copied &= !flow->is_written || flow->copied != DRS_NO_FIELD;
    }
    return is_copied;
}

static int64_t iterations_in(const drs_demands *demands, int64_t steps)
{
    return demands->operations.has_stages ? llround(fmin((double)steps * demands->iterations_per_step, 0x1p60)) : steps;
}

/* Sizes depend only on how many cells are kept along each axis. */
static bool is_same_kind(const drs_grid *grid, const drs_field_kind *a, const drs_field_kind *b)
{
    bool same = a->cell_bytes == b->cell_bytes && a->is_copied == b->is_copied &&
                a->is_read_initially == b->is_read_initially && a->field->stored == b->field->stored &&
                a->field->updated == b->field->updated && !a->field->input == !b->field->input;
    for (int axis = 0; axis < DRS_AXES && same; axis++)
        same = !a->field->kept[axis].count == !b->field->kept[axis].count &&
               drs_kept_index(grid, a->field, axis, grid->size[axis]) ==
                   drs_kept_index(grid, b->field, axis, grid->size[axis]);
    return same;
}

static bool is_read_by(const drs_program *program, int field)
{
    for (int a = 0; a < program->array_count && program->arrays[a].value == DRS_NO_NODE; a++)
        if (program->arrays[a].field == field)
            return true;
    return false;
}

static void join_kind(drs_demands *demands, int f)
{
    const drs_problem *problem = demands->problem;
    const drs_field *field = &problem->fields[f];
    drs_field_role *role = &demands->roles[f];
    const drs_field_kind own = {.field = field,
                                .cell_bytes = (int64_t)drs_element_bytes(field->element),
                                .is_copied = is_only_copied(demands, f),
                                .is_read_initially = is_read_by(&problem->initial, f)};
    int kind = 0;
    while (kind < demands->kind_count && !is_same_kind(&problem->grid, &own, &demands->kinds[kind]))
        kind++;
    if (kind == demands->kind_count)
        demands->kinds[demands->kind_count++] = own;
    role->kind = kind;
    role->number = demands->kinds[role->kind].count++;
}

static void add_fields(drs_demands *demands)
{
    const drs_problem *problem = demands->problem;
    demands->roles = drs_allocate((size_t)problem->field_count, sizeof *demands->roles);
    demands->kinds = drs_allocate((size_t)problem->field_count, sizeof *demands->kinds);
    for (int f = 0; f < problem->field_count; f++) {
        const drs_field *field = &problem->fields[f];
        const int64_t bytes = (int64_t)drs_element_bytes(field->element);
        join_kind(demands, f);
        if (!field->stored)
            continue;
        demands->narrowest_bytes = drs_min(demands->narrowest_bytes, bytes);
        demands->updated += field->updated;
        *(field->updated ? &demands->updated_bytes : &demands->coefficient_bytes) +=
            drs_kept_bytes(&problem->grid, field);
    }
}

static void add_view(drs_demands *demands, const drs_view *view, int64_t every)
{
    demands->most_results = (int)drs_max(demands->most_results, view->program.result_count);
    demands->most_tallies = (int)drs_max(demands->most_tallies, view->is_reduced ? view->program.result_count : 0);
    for (int axis = 0; axis < DRS_AXES; axis++)
        demands->view_reach[axis] = drs_max(demands->view_reach[axis], view->program.reach[axis]);
    if (every > 0) {
        demands->observed_share += 1.0 / (double)iterations_in(demands, every);
        demands->observe_steps = drs_min(demands->observe_steps, iterations_in(demands, every));
    }
}

static int64_t halt_steps(const drs_problem *problem, int64_t steps)
{
    const int64_t checkpoint = problem->checkpoint.every_steps, test = problem->monitors.stop_every;
    steps = drs_min(drs_max(steps, 1), problem->monitors.are_held ? problem->monitors.every : INT64_MAX);
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        steps = drs_min(steps, drs_output_needs_halt(problem, output) && output->every > 0 ? output->every : INT64_MAX);
    for (int s = 0; s < problem->stage_count; s++)
        steps = drs_min(steps, problem->stages[s].until.text ? problem->stages[s].every : INT64_MAX);
    return drs_min(steps, drs_min(checkpoint > 0 ? checkpoint : INT64_MAX, test > 0 ? test : INT64_MAX));
}

static int64_t halt_iterations(const drs_demands *demands)
{
    if (!drs_problem_has_conditions(demands->problem))
        return iterations_in(demands, demands->halt_steps);
    double iterations = 0;
    for (int o = 0; o < demands->operations.count; o++) {
        const drs_operation *operation = &demands->operations.items[o];
        iterations += operation->stage->until.text ? (double)operation->stage->until.every
                                                   : (double)demands->halt_steps * drs_operation_frequency(operation);
    }
    return llround(fmin(iterations, 0x1p60));
}

drs_demands drs_demands_of(const drs_problem *problem, int64_t steps)
{
    return drs_demands_with(problem, drs_operations_of(problem), steps);
}

drs_demands drs_demands_with(const drs_problem *problem, drs_operations operations, int64_t steps)
{
    const int64_t real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    drs_demands demands = {.problem = problem,
                           .cells = drs_grid_cells(&problem->grid),
                           .real_bytes = real_bytes,
                           .narrowest_bytes = real_bytes,
                           .operations = operations,
                           .halt_steps = halt_steps(problem, steps)};
    add_operations(&demands);
    demands.observe_steps = iterations_in(&demands, drs_max(steps, 1));
    demands.halt_iterations = halt_iterations(&demands);
    add_fields(&demands);
    add_read_bytes(&demands);

    add_view(&demands, &problem->state, 0);
    if (problem->monitors.count > 0)
        add_view(&demands, &problem->monitors.view, problem->monitors.every);
    for (int s = 0; s < problem->stage_count; s++)
        add_view(&demands, &problem->stages[s].until.view, 0);
    for (int i = 0; i < problem->shown_count; i++)
        add_view(&demands, &problem->shown[i].view, 0);
    for (int i = 0; i < problem->output_count; i++) {
        const drs_output *output = &problem->outputs[i];
        add_view(&demands, &output->view, output->every);
        if (output->view.is_reduced)
            demands.most_reduced_values = drs_max(demands.most_reduced_values, drs_view_values(output->reduced));
        const int64_t points = output->reduced || output->spectrum ? 0 : drs_output_values(problem, output);
        if (output->every > 0 && output->every < steps) {
            demands.passing_points = drs_max(demands.passing_points, points);
            demands.recurring_points += points;
        }
    }
    const drs_checkpoint_spec *checkpoint = &problem->checkpoint;
    if (checkpoint->every_s > 0 || (checkpoint->every_steps > 0 && checkpoint->every_steps < steps))
        demands.recurring_points += drs_confined_values(problem, &problem->state);
    return demands;
}

void drs_demands_release(drs_demands *demands)
{
    free(demands->kinds);
    free(demands->roles);
    free(demands->flows);
    free(demands->written_shares);
    for (int o = 0; o < demands->operations.count; o++)
        drs_reads_release(&demands->reads[o]);
    free(demands->reads);
    drs_operations_release(&demands->operations);
}

/* What stages send depends on where their exchanges fall, unless one follows each iteration. */
static bool knows_depths(const drs_sketch *sketch, int axis, int64_t steps)
{
    const bool follows_iterations = steps == 1 && axis < drs_plan_exchanged_axes(&sketch->plan);
    return sketch->plan.narrows_copies[axis] && (!sketch->demands->operations.has_stages || follows_iterations);
}

double drs_sketch_face_cell_bytes(const drs_sketch *sketch, int axis, int64_t steps)
{
    const drs_demands *demands = sketch->demands;
    if (!knows_depths(sketch, axis, steps))
        return (double)demands->reach[axis] *
               (axis < drs_plan_exchanged_axes(&sketch->plan) ? demands->written_bytes : demands->updated_bytes);
    steps = drs_min(steps, DRS_STEPS_PER_CHECK);
    return demands->read_bytes[steps][axis] / (double)steps;
}

bool drs_sketch_sends_more(const drs_sketch *sketch, int axis, int64_t steps, int64_t fewer_steps)
{
    return drs_sketch_face_cell_bytes(sketch, axis, steps) >
           1.1 * drs_sketch_face_cell_bytes(sketch, axis, fewer_steps);
}

bool drs_sketch_sends_corners(const drs_sketch *sketch, int64_t steps)
{
    return steps > 1 || sketch->demands->reads_corners || !drs_plan_narrows_corners(&sketch->plan);
}

void drs_sketch_depths(const drs_sketch *sketch, int64_t steps, drs_depth *depths)
{
    const drs_demands *demands = sketch->demands;
    const int count = demands->problem->field_count;
    memset(depths, 0, (size_t)count * sizeof *depths);
    for (int64_t step = 0; step < (demands->operations.has_stages ? 1 : steps); step++)
        step_back(demands, depths);
    for (int axis = 0; axis < DRS_AXES; axis++)
        for (int f = 0; f < count && !knows_depths(sketch, axis, steps); f++)
            depths[f].cells[axis][0] = depths[f].cells[axis][1] = (int)(steps * demands->reach[axis]);
    for (int f = 0; f < count; f++)
        depths[f].corners |= !knows_depths(sketch, 0, steps) || !knows_depths(sketch, 1, steps);
}

bool drs_sketch_trades_halos(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    return (plan->halo[0] > 0 && drs_plan_cuts(plan, 0) > 1) || (plan->halo[1] > 0 && drs_plan_cuts(plan, 1) > 1);
}

bool drs_sketch_trades_margins(const drs_sketch *sketch)
{
    return sketch->plan.halo[2] > 0 && drs_plan_cuts(&sketch->plan, 2) > 1;
}
