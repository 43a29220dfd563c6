/* Warns when the time step of linear equations is unstable, and finds one that is not.
 *
 * Growth that stays in proportion as dt shrinks belongs to the equations, as in u' = u + dt * u. Only growth beyond
 * that is blamed on the time step. Varying coefficients are frozen at the cells where each line's weights are largest.
 */
#include "model/loader.h"
#include "stencil/growth.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_NODES = 20000, /* of the problem; these two keep the check brief */
    MAX_UNKNOWNS = 24,
    SAMPLES = 729, /* 9 by 9 by 9 cells, or 27 by 27 */
    FILE_LEVELS = 61,
    SHRINK = 256,
    MAX_SHRINKS = 8,
    BISECTIONS = 15
};

/* Of the logarithm of the growth per step. A double root, as in leapfrog, is found only to about 1e-8. */
static const double tolerance = 1e-5;

typedef struct {
    const drs_problem *problem;
    const double (*ranges)[2];
    drs_weights coefficients, step;
    double uniforms[DRS_MAX_UNIFORMS];
} sampler;

static void sampler_init(sampler *self, const drs_problem *problem, const double (*ranges)[2])
{
    bool is_unknown[DRS_MAX_FIELDS];
    for (int field = 0; field < problem->field_count; field++)
        is_unknown[field] = problem->fields[field].updated;
    self->problem = problem;
    self->ranges = ranges;
    drs_weights_init(&self->coefficients, &problem->graph, &problem->initial_coefficients, NULL);
    drs_weights_init(&self->step, &problem->graph, &problem->step, is_unknown);
    drs_problem_uniforms(problem, 0, self->uniforms);
}

static void sampler_release(sampler *self)
{
    drs_weights_release(&self->coefficients);
    drs_weights_release(&self->step);
}

/* Only the ranges of files are known. They are taken to rise together, as speeds and density do. */
static double file_value(const double range[2], int sample)
{
    const double value = range[0] + (range[1] - range[0]) * (sample % FILE_LEVELS) / (FILE_LEVELS - 1);
    const bool may_be_labels = range[0] == floor(range[0]) && range[1] == floor(range[1]);
    return may_be_labels ? round(value) : value;
}

static void freeze(sampler *self, int sample)
{
    const drs_problem *problem = self->problem;
    const drs_grid *grid = &problem->grid;
    double fields[DRS_MAX_FIELDS] = {0};
    drs_frozen_cell cell = {.lookups = &problem->host->lookups, .fields = fields, .uniforms = self->uniforms};
    const int per_axis = grid->dimensions == 2 ? 27 : 9;
    for (int user_axis = 0, rest = sample; user_axis < grid->dimensions; user_axis++, rest /= per_axis) {
        const int axis = drs_axis_of(grid, user_axis);
        cell.index[axis] = (grid->size[axis] - 1) * (rest % per_axis) / (per_axis - 1);
        cell.position[axis] = grid->origin[axis] + (double)cell.index[axis] * grid->spacing[axis];
    }
    for (int field = 0; field < problem->field_count && self->ranges; field++)
        if (problem->fields[field].input)
            fields[field] = file_value(self->ranges[field], sample);

    const drs_program *program = &problem->initial_coefficients;
    drs_weights_evaluate(&self->coefficients, &cell);
    for (int r = 0; r < program->result_count; r++)
        fields[program->arrays[program->results[r]].field] = self->coefficients.arrays[program->results[r]].value;
    drs_weights_evaluate(&self->step, &cell);
}

/* What the analysis of the problem as it was given settles for all other time steps. */
typedef struct {
    const drs_problem *problem;
    const double (*ranges)[2];
    bool is_constant;
    bool is_chosen[SAMPLES];
    double physical_rate; /* growth per unit of time that belongs to the equations */
} study;

static void choose_samples(study *self, sampler *cells)
{
    const int arrays = self->problem->step.array_count;
    double *largest = drs_allocate(arrays, sizeof *largest);
    int *chosen = drs_allocate(arrays, sizeof *chosen);
    for (int sample = 0; sample < (self->is_constant ? 1 : SAMPLES); sample++) {
        freeze(cells, sample);
        for (int i = 0; i < arrays; i++) {
            double sum = 0;
            for (int tap = 0; tap < cells->step.arrays[i].tap_count; tap++)
                sum += fabs(cells->step.arrays[i].weights[tap]);
            if (isfinite(sum) && sum > largest[i] * (1 + tolerance)) {
                largest[i] = sum;
                chosen[i] = sample;
            }
        }
    }
    for (int i = 0; i < arrays; i++)
        self->is_chosen[chosen[i]] |= largest[i] > 0;
    free(largest);
    free(chosen);
}

static drs_growth growth_of(const study *self, sampler *cells)
{
    drs_growth growth = {0};
    for (int sample = 0; sample < SAMPLES && cells->step.is_linear; sample++) {
        if (self->is_chosen[sample]) {
            freeze(cells, sample);
            drs_growth_measure(&cells->step, self->problem->grid.size, &growth);
        }
    }
    return growth;
}

static drs_growth growth_with(const study *self, double dt)
{
    drs_problem *problem = drs_problem_reload(self->problem, dt);
    if (!problem)
        return (drs_growth){NAN, NAN, NAN};
    sampler cells;
    sampler_init(&cells, problem, self->ranges);
    const drs_growth growth = growth_of(self, &cells);
    sampler_release(&cells);
    drs_problem_destroy(problem);
    return growth;
}

static bool is_stable(const study *self, double dt, double slack)
{
    return growth_with(self, dt).any <= 2 * self->physical_rate * dt + slack;
}

/* A time step so small that a step changes little, or 0 if there is none. Sets the physical rate. */
static double find_small_step(study *self)
{
    double dt = self->problem->dt;
    for (int shrinks = 1; shrinks <= MAX_SHRINKS; shrinks++) {
        dt /= SHRINK;
        const drs_growth growth = growth_with(self, dt);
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
    const double unit = pow(10, floor(log10(stable)) - 2);
    return floor(stable / unit) * unit;
}

static char *diagnose(study *self)
{
    const double dt = self->problem->dt;
    const drs_growth growth = growth_with(self, dt); /* in double, whatever the run's precision */
    if (!(growth.any > tolerance))
        return NULL;
    const double small = find_small_step(self);
    if (growth.any <= (small > 0 ? 2 * self->physical_rate * dt : growth.uniform) + tolerance)
        return NULL;
    const double stable = small > 0 ? largest_stable_step(self, small) : 0;
    const double factor = exp(growth.any);
    if (stable > 0)
        return drs_format("the time step dt = %.6g %s unstable: errors grow by a factor of %.6g in each step%s. "
                          "dt = %.3g or less would be stable",
                          dt, self->is_constant ? "is" : "looks", factor,
                          self->is_constant ? "" : " where the coefficients are at their worst", stable);
    /* Masks, as in red-black relaxation, look unstable when they are frozen. */
    if (!self->is_constant)
        return NULL;
    return drs_format(
        "these equations are unstable: errors grow by a factor of %.6g in each step, and no smaller dt is stable",
        factor);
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

char *drs_problem_stability(const drs_problem *problem, const double (*ranges)[2])
{
    if (problem->graph.count > MAX_NODES || problem->step.result_count > MAX_UNKNOWNS)
        return NULL;
    sampler cells;
    sampler_init(&cells, problem, ranges);
    study self = {.problem = problem, .ranges = ranges, .is_constant = cells.step.is_constant};
    const bool needs_ranges = !self.is_constant && (reads_a_file(problem, &problem->step, false) ||
                                                    reads_a_file(problem, &problem->initial_coefficients, true));
    bool grows = false;
    if (cells.step.is_linear && needs_ranges == (ranges != NULL)) {
        choose_samples(&self, &cells);
        grows = growth_of(&self, &cells).any > tolerance;
    }
    sampler_release(&cells);
    return grows ? diagnose(&self) : NULL;
}
