/* The public calls that say what a loaded run is made of. */
#include "model/sections/cases.h"
#include "run/access/cells.h"

drs_type drs_run_precision(const drs_run *run)
{
    return run->problem && run->problem->grid.real == DRS_FLOAT32 ? DRS_TYPE_FLOAT32 : DRS_TYPE_FLOAT64;
}

int drs_run_ranks(const drs_run *run)
{
    return drs_comm_size(run->comm);
}

int64_t drs_run_last_step(const drs_run *run)
{
    return run->problem ? run->problem->steps : 0;
}

double drs_run_dt(const drs_run *run)
{
    return run->problem ? drs_problem_dt(run->problem, run->step) : 0;
}

void drs_run_axes(const drs_run *run, double origin[3], double spacing[3])
{
    const drs_grid *grid = run->problem ? &run->problem->grid : &(drs_grid){0};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        origin[axis] = axis < grid->dimensions ? grid->origin[drs_axis_of(grid, axis)] : 0;
        spacing[axis] = axis < grid->dimensions ? grid->spacing[drs_axis_of(grid, axis)] : 0;
    }
}

void drs_run_own_box(const drs_run *run, int64_t low[3], int64_t high[3])
{
    const drs_box own = run->holds_fields ? drs_cells_owned(run) : (drs_box){0};
    const bool is_flat = run->holds_fields && run->problem->grid.dimensions == 2;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int held = is_flat && axis > 0 ? DRS_AXES - axis : axis;
        low[axis] = own.low[held];
        high[axis] = own.high[held];
    }
}

static const char *shown_name(const drs_problem *problem, bool is_helper, int index)
{
    for (int shown = 0; shown < problem->shown_count; shown++)
        if (problem->shown[shown].is_helper == is_helper && index-- == 0)
            return problem->shown[shown].name;
    return NULL;
}

static const char *gradient_among(const drs_output *outputs, int count, int index)
{
    for (int o = 0; o < count; o++)
        if (outputs[o].shows_objective && index < outputs[o].view.program.result_count)
            return outputs[o].view.names[index];
    return NULL;
}

static const char *gradient_name(const drs_problem *problem, int index)
{
    const drs_cases *cases = problem->cases;
    return cases && cases->sums_gradient ? gradient_among(cases->outputs, cases->output_count, index)
                                         : gradient_among(problem->outputs, problem->output_count, index);
}

const char *drs_run_name(const drs_run *run, drs_names kind, int index)
{
    const drs_problem *problem = run->problem;
    if (!problem || index < 0)
        return NULL;
    switch (kind) {
    case DRS_NAMES_FIELDS:
        return index < problem->state.program.result_count ? problem->state.names[index] : NULL;
    case DRS_NAMES_COEFFICIENTS:
    case DRS_NAMES_HELPERS:
        return shown_name(problem, kind == DRS_NAMES_HELPERS, index);
    case DRS_NAMES_MONITORS:
        return index < problem->monitors.count ? problem->monitors.names[index] : NULL;
    case DRS_NAMES_RECEIVERS:
        return index < problem->receivers_count ? problem->receivers[index].name : NULL;
    case DRS_NAMES_GRADIENTS:
        return gradient_name(problem, index);
    default:
        return NULL;
    }
}
