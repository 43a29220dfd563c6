#include "run/check/blow_up.h"

#include "base/memory.h"
#include "run/check/trial.h"
#include "stencil/weights.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_STEPS = 256,
    SHRINK = 4,
    MOST_SHRINKS = 10
};

static const double blown_up = 1e6, calm = 1e2;

static bool is_linear(const drs_problem *problem)
{
    bool *is_updated = drs_allocate(problem->field_count, sizeof *is_updated);
    for (int field = 0; field < problem->field_count; field++)
        is_updated[field] = problem->fields[field].updated;
    drs_weights weights;
    drs_weights_init(&weights, &problem->graph, &problem->step, is_updated, NULL);
    const bool result = weights.is_linear;
    drs_weights_release(&weights);
    free(is_updated);
    return result;
}

static drs_trial_rise try_step(const drs_origin *origin, double dt, int64_t steps, drs_trial_cut cut, double factor)
{
    drs_problem *problem = drs_problem_reload(origin->problem, dt, (drs_reload){0});
    if (!problem)
        return (drs_trial_rise){0, NAN};
    const int64_t *size = problem->grid.size, middle[] = {size[0] / 2, size[1] / 2, size[2] / 2};
    const drs_trial trial = {.problem = problem, .inputs = origin->inputs, .middle = middle, .most_steps = steps};
    const drs_trial_rise rise = drs_trial_follow(&trial, cut, factor);
    drs_problem_destroy(problem);
    return rise;
}

/* Each shorter step is tried for as long as the one before took to blow up. Returns 0 if none stays calm, as with
 * growth that belongs to the equations. */
static double find_calm_step(const drs_origin *origin, int64_t steps)
{
    double dt = origin->problem->dt;
    for (int shrinks = 0; shrinks < MOST_SHRINKS && steps <= MOST_STEPS; shrinks++) {
        dt /= SHRINK;
        const drs_trial_rise rise = try_step(origin, dt, steps * SHRINK, DRS_CUT_HELD, blown_up);
        if (rise.steps == steps * SHRINK && rise.factor < calm)
            return dt;
        if (!(rise.factor >= calm))
            break;
        steps = rise.steps;
    }
    return 0;
}

/* A window knows neither the monitors of the whole grid, nor what a stage does that is not written out. */
static bool can_be_tried(const drs_problem *problem)
{
    for (int s = 0; s < problem->stage_count; s++)
        if (!problem->stages[s].is_written_out)
            return false;
    return !problem->monitors.steer;
}

drs_blow_up drs_blow_up_find(const drs_origin *origin, const drs_problem *written_out)
{
    const drs_problem *problem = origin->problem;
    /* A run that goes on from a file has left its initial values behind. */
    if (origin->restart || !can_be_tried(problem) || is_linear(written_out))
        return (drs_blow_up){0};
    const int64_t steps = drs_min(problem->steps, MOST_STEPS);
    const drs_trial_rise rise = try_step(origin, problem->dt, steps, DRS_CUT_HELD, blown_up);
    /* Either kind of cut could be the cause by itself. */
    if (!(rise.factor >= blown_up) ||
        !(try_step(origin, problem->dt, steps, DRS_CUT_OPEN, blown_up).factor >= blown_up))
        return (drs_blow_up){0};
    const double calm_dt = find_calm_step(origin, rise.steps);
    return calm_dt > 0 ? (drs_blow_up){blown_up, rise.steps, calm_dt} : (drs_blow_up){0};
}
