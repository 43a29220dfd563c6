#include "run/check/stability.h"

#include "model/axes.h"
#include "run/check/trial.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SUSPECTS = 4,
    LONG_AXIS = 32, /* its faces move the limit on dt by 0.3% at most */
    SHRINK = 256,
    MAX_SHRINKS = 8,
    BISECTIONS = 15
};

/* Of the logarithm of the growth per step. A double root, as in leapfrog, is found only to about 1e-8. */
static const double tolerance = 1e-5;

static const double beyond_repair = 1e6;

static const char escape[] = "To run it all the same, set allow_unstable = yes in [time]";

/* One system that seems to grow. */
typedef struct {
    const drs_origin *origin;
    const drs_problem *problem;
    drs_file_samples files;
    const drs_stage *stage; /* each of whose iterations counts as a step, or NULL */
    const drs_finding *system;
    double physical_rate; /* growth per unit of time that belongs to the equations */
} study;

/* Those that are taken with its dt. */
static int64_t steps_of(const drs_problem *problem)
{
    return problem->steps - drs_problem_time_base(problem, problem->steps).step;
}

static int64_t studied_steps(const study *self)
{
    const drs_stage *stage = self->stage;
    const double iterations = stage ? (double)stage->iterations / (double)stage->every : 1;
    return (int64_t)fmin(fmax((double)steps_of(self->problem) * iterations, 2), 0x1p52);
}

static bool writes(const drs_program *program, int field)
{
    for (int r = 0; r < program->result_count; r++)
        if (program->arrays[program->results[r]].field == field)
            return true;
    return false;
}

/* Whether no other stage writes a field that it reads or writes. */
static bool is_closed(const drs_problem *problem, const drs_stage *stage)
{
    for (const drs_stage *other = problem->stages; other < problem->stages + problem->stage_count; other++)
        for (int a = 0; other != stage && a < stage->program.array_count; a++)
            if (writes(&other->program, stage->program.arrays[a].field))
                return false;
    return true;
}

/* Whether errors would double during the run. A single step applies an operator, and compounds nothing. Other stages
 * may undo what one does, but not if it goes too far. */
static bool matters(const study *self, double rate)
{
    if (self->stage && !is_closed(self->problem, self->stage))
        return rate * (double)self->stage->iterations > log(beyond_repair);
    return rate > tolerance && rate * (double)(studied_steps(self) - 1) > M_LN2;
}

static bool is_iterated(const study *self)
{
    return self->system->field_count > DRS_MAX_SOLVED_FIELDS;
}

static drs_problem *reload(const study *self, double dt)
{
    return drs_problem_reload(
        self->problem, dt,
        (drs_reload){.fields = self->system->fields, .field_count = self->system->field_count, .stage = self->stage});
}

static drs_growth growth_with(const study *self, double dt)
{
    drs_problem *part = reload(self, dt);
    if (!part)
        return (drs_growth){NAN, NAN, NAN};
    const double steps = fmin((double)studied_steps(self) * (self->problem->dt / dt), 0x1p52);
    drs_frozen frozen = drs_frozen_analyse(part, self->files, (int64_t)steps);
    const drs_growth growth = frozen.count > 0 ? frozen.findings[0].growth : (drs_growth){0};
    drs_frozen_release(&frozen);
    drs_problem_destroy(part);
    return growth;
}

/* Iteration cannot see the slow growth of a small step, so there the long waves stand for what the equations mean. */
static double physical_growth(const study *self, drs_growth growth, double dt)
{
    return is_iterated(self) ? 1.1 * growth.smooth : 2 * self->physical_rate * dt;
}

static bool is_stable(const study *self, double dt, double slack)
{
    const drs_growth growth = growth_with(self, dt);
    return growth.any <= physical_growth(self, growth, dt) + slack;
}

/* A time step so small that a step changes little, or 0 if there is none. Sets the physical rate. */
static double find_small_step(study *self, double own_growth)
{
    double dt = self->problem->dt;
    for (int shrinks = 1; shrinks <= MAX_SHRINKS; shrinks++) {
        dt /= SHRINK;
        const drs_growth growth = growth_with(self, dt);
        if (growth.any == own_growth) /* dt has no say */
            break;
        if (growth.any < 0.01) {
            const bool is_noise = shrinks > 1 && growth.smooth < tolerance / 10;
            const bool is_proportional = !is_noise && growth_with(self, dt / 4).smooth > growth.smooth / 8;
            self->physical_rate = is_proportional ? growth.smooth / dt : 0;
            return dt;
        }
    }
    return 0;
}

/* Rounded down to three digits, or 0 if there is none. */
static double largest_stable_step(const study *self, double stable)
{
    double unstable = fmin(self->problem->dt, stable * SHRINK);
    if (!is_stable(self, stable, tolerance))
        return 0;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = sqrt(stable) * sqrt(unstable);
        *(is_stable(self, middle, tolerance) ? &stable : &unstable) = middle;
    }
    /* Growth that has only sunk below the tolerance, as with centred advection, is still there at half the step. */
    if (!is_stable(self, stable / 2, tolerance / 16))
        return 0;
    stable *= is_iterated(self) ? 0.98 : 1;
    const double unit = pow(10, floor(log10(stable)) - 2), below = floor(stable / unit) * unit;
    /* A round limit lies just above what bisection has found. */
    return !is_iterated(self) && is_stable(self, below + unit, tolerance / 16) ? below + unit : below;
}

static bool has_short_axis(const drs_grid *grid, const drs_finding *system)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (system->couples[axis] && !grid->periodic[axis] && grid->size[axis] < LONG_AXIS)
            return true;
    return false;
}

/* The growth of the real operator. `cell` gets where a trial has found it, or else NULL. */
static double settle(const study *self, const drs_problem *part, const drs_frozen *frozen, const int64_t **cell)
{
    const drs_finding *finding = &frozen->findings[0];
    *cell = NULL;
    if (frozen->is_uniform && !has_short_axis(&part->grid, finding))
        return finding->growth.any;
    const drs_freezing_site *site = &finding->worst;
    drs_trial trial = {.problem = part,
                       .inputs = self->origin->inputs,
                       .middle = site->files ? site->files->cell : site->cell,
                       .step = site->step,
                       .most_steps = studied_steps(self) * (frozen->is_steady ? 32 : 1)};
    drs_trial_growth seen = drs_trial_run(&trial);
    if (frozen->is_uniform)
        return seen.proven > 0 || seen.visible > finding->growth.any ? finding->growth.any : 0;
    if (seen.proven == 0 && memcmp(trial.middle, site->cell, sizeof site->cell) != 0) {
        trial.middle = site->cell;
        seen = drs_trial_run(&trial);
    }
    *cell = trial.middle;
    return seen.proven;
}

static drs_status refuse(const study *self, double rate, const int64_t *cell, double small_step, drs_error *err)
{
    const drs_problem *problem = self->problem;
    drs_error symptom;
    drs_error_set(&symptom, "errors in %s grow by a factor of %s%.6g in each %s%s%s%s",
                  problem->fields[self->system->fields[0]].name, cell || is_iterated(self) ? "at least " : "",
                  exp(rate), self->stage ? "iteration of " : "step", self->stage ? self->stage->title : "",
                  cell ? " near cell " : "", cell ? drs_grid_cell_phrase(&problem->grid, cell).text : "");
    const double stable = small_step > 0 ? largest_stable_step(self, small_step) : 0;
    if (stable > 0)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "%s: the time step dt = %.6g is unstable: %s. dt = %.3g or less would be stable\n%s",
                        problem->dt_place, problem->dt, symptom.message, stable, escape);
    return DRS_FAIL(err, DRS_BAD_INPUT, "%s: these equations are unstable: %s, and %s\n%s", problem->path,
                    symptom.message,
                    small_step > 0 ? "no smaller dt is stable"
                                   : "a smaller dt alone does not help. If another parameter sets the size of a step, "
                                     "lower that",
                    escape);
}

static drs_status judge_part(study *self, const drs_problem *part, const drs_frozen *frozen, drs_error *err)
{
    /* Iterations that differ, as Chebyshev's do, may grow for long and still end well. */
    if (frozen->count == 0 || (self->stage && !frozen->is_steady) || !matters(self, frozen->findings[0].growth.any))
        return DRS_OK;
    const drs_growth growth = frozen->findings[0].growth;
    const int64_t *cell = NULL;
    const double rate = settle(self, part, frozen, &cell);
    if (!matters(self, rate))
        return DRS_OK;
    const double small_step = find_small_step(self, growth.any);
    const bool has_physical = small_step > 0 || is_iterated(self);
    const double physical = has_physical ? physical_growth(self, growth, self->problem->dt) : growth.uniform;
    return matters(self, rate - physical) ? refuse(self, rate, cell, small_step, err) : DRS_OK;
}

/* The system alone, and in double: in single precision, a step right at its limit would seem to be past it. */
static drs_status judge(study *self, drs_error *err)
{
    drs_problem *part = reload(self, self->problem->dt);
    if (!part)
        return DRS_OK;
    drs_frozen frozen = drs_frozen_analyse(part, self->files, studied_steps(self));
    const drs_status status = judge_part(self, part, &frozen, err);
    drs_frozen_release(&frozen);
    drs_problem_destroy(part);
    return status;
}

static drs_status check_linear(const study *whole, const drs_problem *written_out, drs_error *err)
{
    drs_frozen frozen = drs_frozen_analyse(written_out, whole->files, studied_steps(whole));
    drs_status status = DRS_OK;
    for (int i = 0; i < drs_min(frozen.count, MOST_SUSPECTS) && status == DRS_OK; i++) {
        study self = *whole;
        self.system = &frozen.findings[i];
        if (matters(&self, self.system->growth.any))
            status = judge(&self, err);
    }
    drs_frozen_release(&frozen);
    return status;
}

static drs_status check_step(const study *whole, drs_error *err)
{
    const drs_problem *problem = whole->problem;
    const bool is_plain = problem->stage_count == 0 && !problem->monitors.steer && !problem->sources_feed_back;
    drs_problem *reloaded =
        is_plain ? NULL : drs_problem_reload(problem, problem->dt, (drs_reload){.stage = whole->stage});
    const drs_problem *written_out = is_plain ? problem : reloaded;
    const drs_status status = written_out ? check_linear(whole, written_out, err) : DRS_OK;
    drs_problem_destroy(reloaded);
    return status;
}

/* A stage with `until` that diverges ends the run by itself. */
static drs_status check(const drs_origin *origin, drs_file_samples files, drs_error *err)
{
    const drs_problem *problem = origin->problem;
    study whole = {.origin = origin, .problem = problem, .files = files};
    drs_status status = check_step(&whole, err);
    for (int s = 0; s < problem->stage_count && status == DRS_OK; s++) {
        whole.stage = &problem->stages[s];
        if (!whole.stage->is_written_out && !whole.stage->until.text && whole.stage->way != DRS_WAY_BACK)
            status = check_step(&whole, err);
    }
    return status;
}

static bool reads_a_file(const drs_problem *problem, const drs_program *program, bool of_updated_too)
{
    for (int i = 0; i < program->array_count && program->arrays[i].value == DRS_NO_NODE; i++) {
        const drs_field *field = &problem->fields[program->arrays[i].field];
        if (field->input && (of_updated_too || !field->updated))
            return true;
    }
    return false;
}

bool drs_stability_needs_inputs(const drs_problem *problem)
{
    for (int s = 0; s < problem->stage_count; s++)
        if (reads_a_file(problem, &problem->stages[s].program, false))
            return true;
    return reads_a_file(problem, &problem->step, false) || reads_a_file(problem, &problem->initial_coefficients, true);
}

drs_status drs_stability_check(const drs_comm *comm, drs_origin *origin, drs_error *err)
{
    const drs_problem *problem = origin->problem;
    if (problem->allow_unstable || problem->dt_follows || steps_of(problem) < 2)
        return DRS_OK;
    const bool needs_inputs = drs_stability_needs_inputs(problem);
    if (needs_inputs)
        drs_landmarks_gather(comm, origin->landmarks);
    drs_status status = DRS_OK;
    if (drs_comm_rank(comm) == 0) {
        drs_arena arena = {0};
        drs_file_samples files = {0};
        if (needs_inputs)
            status = drs_landmarks_read(origin->landmarks, origin->inputs, &arena, &files, err);
        if (status == DRS_OK)
            status = check(origin, files, err);
        drs_arena_release(&arena);
    }
    return drs_comm_agree(comm, status, err);
}
