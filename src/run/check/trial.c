#include "run/check/trial.h"

#include "model/lower/region_cells.h"
#include "run/check/window.h"
#include "stencil/growth.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    WORK = 60000000, /* for each window */
    LEAST_STEPS = 32,
    WIDE_STEPS = 64,
    MOST_STEPS = 1 << 16,
    WIDE_CELLS = 1 << 15,
    NARROW_CELLS = 1 << 10
};

/* The noise drowns what the equations and the faces add, and leaves room to grow. */
static const double noise = 1e60, ceiling = 1e250;

static int result_field(const drs_window *window, int result)
{
    return window->problem.step.arrays[window->problem.step.results[result]].field;
}

/* In [0, 1). */
static double draw(int64_t cell, int result)
{
    return (double)(XXH3_64bits_withSeed(&cell, sizeof cell, result) >> 11) * 0x1p-53;
}

/* `values` is room for a field, here and below. The run itself reports a bad input. */
static bool load_coefficients(const drs_trial *trial, drs_window *window, const drs_box *box, double *values)
{
    const drs_destination to = drs_destination_packed(values, DRS_FLOAT64, box);
    for (int number = 0; number < trial->problem->field_count; number++) {
        const drs_field *field = &trial->problem->fields[number];
        if (!window->problem.fields[number].stored || !field->input)
            continue;
        if (drs_input_read(trial->inputs[number], box, &to, &(drs_error){0}) != DRS_OK)
            return false;
        drs_region_clear_outside(field->region, box, values, sizeof *values);
        drs_reference_set(window->reference, number, &window->cells, values);
    }
    drs_reference_initialise(window->reference, &window->problem.initial_coefficients);
    return true;
}

static void fill_with_noise(drs_window *window, double *values)
{
    for (int result = 0; result < window->problem.step.result_count; result++) {
        for (int64_t i = 0; i < drs_box_cells(&window->cells); i++)
            values[i] = noise * (2 * draw(i, result) - 1);
        drs_reference_set(window->reference, result_field(window, result), &window->cells, values);
    }
}

static double size_of_fields(const drs_window *window, double *values)
{
    const int64_t cells = drs_box_cells(&window->cells);
    double sum = 0;
    for (int result = 0; result < window->problem.step.result_count; result++) {
        drs_window_get(window, result_field(window, result), values);
        for (int64_t i = 0; i < cells; i++)
            sum += fabs(values[i]);
    }
    return sum;
}

static drs_trial_growth watch(const drs_trial *trial, drs_window *window, int steps, double *values)
{
    const int64_t first = drs_max(drs_min(trial->step, trial->most_steps - steps), 0);
    double *log_sizes = drs_allocate(steps, sizeof *log_sizes);
    int count = 0;
    double size = 0;
    for (; count < steps; log_sizes[count++] = log(size)) {
        drs_reference_step(window->reference, first + count);
        size = size_of_fields(window, values);
        if (!(size < ceiling && size > 1))
            break;
    }
    /* Noise that has died out will not come back. */
    const drs_trial_growth growth = {drs_growth_proven(log_sizes, count),
                                     drs_growth_visible(size <= 1 ? steps : count)};
    free(log_sizes);
    return growth;
}

static drs_trial_growth try_window(const drs_trial *trial, const drs_box *box, int steps)
{
    drs_window window;
    drs_trial_growth growth = {0, INFINITY};
    double *values = drs_allocate((size_t)drs_box_cells(box), sizeof *values);
    if (drs_window_open(&window, trial->problem, box, DRS_CUT_ZERO) && load_coefficients(trial, &window, box, values)) {
        fill_with_noise(&window, values);
        growth = watch(trial, &window, steps, values);
    }
    drs_window_close(&window);
    free(values);
    return growth;
}

drs_trial_growth drs_trial_run(const drs_trial *trial)
{
    /* A wide window shows waves that barely pass the limit, and a narrow one has the time to show slow growth. */
    const drs_window_place places[] = {
        drs_window_choose(trial->problem, (drs_window_bounds){trial->middle, 0, WIDE_CELLS, (double)WORK / WIDE_STEPS}),
        drs_window_choose(trial->problem,
                          (drs_window_bounds){trial->middle, 0, NARROW_CELLS, (double)WORK / WIDE_STEPS / 4})};
    const int count = drs_box_cells(&places[1].box) < drs_box_cells(&places[0].box) ? 2 : 1;
    drs_trial_growth growth = {0, INFINITY};
    for (int i = 0; i < count && growth.proven == 0; i++) {
        const double affordable = fmin(WORK / places[i].work, MOST_STEPS);
        if (affordable < LEAST_STEPS / 4.0)
            break;
        const int steps = (int)fmax(fmin(affordable, (double)trial->most_steps), LEAST_STEPS);
        const drs_trial_growth seen = try_window(trial, &places[i].box, steps);
        growth = (drs_trial_growth){seen.proven, fmin(growth.visible, seen.visible)};
    }
    return growth;
}
