#include "plan/demands.h"

#include "model/axes.h"

static void add_fields(drs_demands *demands)
{
    const drs_problem *problem = demands->problem;
    for (int f = 0; f < problem->field_count; f++) {
        const drs_field *field = &problem->fields[f];
        const int64_t bytes = (int64_t)drs_element_bytes(field->element);
        if (field->input)
            demands->input_bytes += bytes;
        if (!field->stored)
            continue;
        if (!field->input)
            demands->initial_bytes += bytes;
        demands->narrowest_bytes = drs_min(demands->narrowest_bytes, bytes);
        if (field->updated) {
            demands->updated++;
            demands->updated_bytes += bytes;
            demands->copied += drs_kernel_copied_field(problem, f) != DRS_NO_FIELD;
        } else {
            demands->coefficients++;
            demands->coefficient_bytes += bytes;
        }
    }
}

static void add_view(drs_demands *demands, const drs_view *view, int64_t every)
{
    demands->most_results = (int)drs_max(demands->most_results, view->program.result_count);
    for (int axis = 0; axis < DRS_AXES; axis++)
        demands->view_reach[axis] = drs_max(demands->view_reach[axis], view->program.reach[axis]);
    if (every > 0) {
        demands->observed_share += 1.0 / (double)every;
        demands->observe_steps = drs_min(demands->observe_steps, every);
    }
}

static void add_halt(drs_demands *demands, int64_t every)
{
    if (every > 0)
        demands->halt_steps = drs_min(demands->halt_steps, every);
}

drs_demands drs_demands_of(const drs_problem *problem, int64_t steps)
{
    const int64_t real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    drs_demands demands = {.problem = problem,
                           .cells = drs_grid_cells(&problem->grid),
                           .real_bytes = real_bytes,
                           .narrowest_bytes = real_bytes,
                           .observe_steps = drs_max(steps, 1),
                           .halt_steps = drs_max(steps, 1)};
    for (int axis = 0; axis < DRS_AXES; axis++)
        demands.reach[axis] = problem->step.reach[axis];
    add_fields(&demands);

    add_view(&demands, &problem->state, 0);
    if (problem->monitors.count > 0)
        add_view(&demands, &problem->monitors.view, problem->monitors.every);
    for (int i = 0; i < problem->output_count; i++) {
        const drs_output *output = &problem->outputs[i];
        add_view(&demands, &output->view, output->every);
        const int64_t points = drs_view_values(&output->view);
        if (output->every > 0 && output->every < steps) {
            demands.passing_points = drs_max(demands.passing_points, points);
            demands.recurring_points += points;
        }
    }
    const drs_checkpoint_spec *checkpoint = &problem->checkpoint;
    if (checkpoint->every_s > 0 || (checkpoint->every_steps > 0 && checkpoint->every_steps < steps))
        demands.recurring_points += demands.cells * demands.updated;
    add_halt(&demands, problem->checkpoint.every_steps);
    add_halt(&demands, problem->monitors.stop_every);
    return demands;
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
