#include "run/check/replay.h"

#include <math.h>

/* The run drops an input that only feeds other coefficients, and has stepped on one that is updated. */
static bool has_inputs_of_coefficients(const drs_problem *problem, const drs_scene *scene)
{
    const drs_program *program = &problem->initial_coefficients;
    for (const drs_array *array = program->arrays; array < program->arrays + program->array_count; array++)
        if (array->value == DRS_NO_NODE && (!scene->values[array->field] || problem->fields[array->field].updated))
            return false;
    return true;
}

static void set_fields(drs_window *window, const drs_scene *scene)
{
    const drs_problem *problem = &window->problem;
    for (int field = 0; field < problem->field_count; field++)
        if (scene->values[field] && problem->fields[field].stored)
            drs_reference_set(window->reference, field, &window->cells, scene->values[field]);
    /* Coefficients may hold dt. */
    if (problem->dt != scene->dt && has_inputs_of_coefficients(problem, scene))
        drs_reference_initialise(window->reference, &problem->initial_coefficients);
}

bool drs_replay_open(drs_replay *replay, drs_problem *problem, const drs_scene *scene)
{
    *replay = (drs_replay){.problem = problem, .scene = scene};
    drs_window *window = &replay->window;
    if (!drs_window_open(window, problem, &scene->box, DRS_CUT_HELD))
        return false;
    set_fields(window, scene);
    const size_t cells = (size_t)drs_box_cells(&scene->box), count = (size_t)problem->field_count;
    replay->values = drs_arena_allocate(&window->arena, count, sizeof *replay->values);
    replay->differences = drs_arena_allocate(&window->arena, count, sizeof *replay->differences);
    replay->spare = drs_arena_allocate(&window->arena, cells, sizeof(double));
    for (int field = 0; field < problem->field_count; field++) {
        if (!drs_field_goes_forward(&problem->fields[field]) || !window->problem.fields[field].stored)
            continue;
        replay->values[field] = drs_arena_allocate(&window->arena, cells, sizeof(double));
        replay->differences[field] = drs_arena_allocate(&window->arena, cells, sizeof(double));
        drs_window_get(window, field, replay->values[field]);
    }
    return true;
}

void drs_replay_close(drs_replay *replay)
{
    drs_window_close(&replay->window);
}

/* Divides them by their norm, and returns it. Their squares may be out of range. */
static double normalise(double *values, int64_t count)
{
    double peak = 0, sum = 0;
    for (int64_t i = 0; i < count; i++)
        peak = fabs(values[i]) > peak ? fabs(values[i]) : peak;
    const double unit = fmax(peak, 1e-300), factor = 1 / unit;
    for (int64_t i = 0; i < count; i++)
        sum += (values[i] * factor) * (values[i] * factor);
    const double to_one = sum > 0 ? 1 / sqrt(sum) : 0;
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] * factor * to_one;
    return isfinite(sum) ? unit * sqrt(sum) : INFINITY;
}

/* Of values whose norm is 1. */
static double least_correlation(const double *values, const int64_t size[DRS_AXES])
{
    const int64_t count = size[0] * size[1] * size[2];
    double least = 1;
    for (int64_t axis = 0, stride = 1; axis < DRS_AXES; stride *= size[axis++]) {
        double gaps = 0;
        for (int64_t first = 0; first < count; first += stride * size[axis])
            for (int64_t i = first; i < first + stride * (size[axis] - 1); i++)
                gaps += (values[i + stride] - values[i]) * (values[i + stride] - values[i]);
        least = fmin(least, 1 - gaps / 2);
    }
    return least;
}

static double turned_share(const double *before, const double *now, int64_t count)
{
    double turned = 0, all = 0;
    for (int64_t i = 0; i < count; i++) {
        all += fabs(now[i]);
        turned += before[i] * now[i] < 0 ? fabs(now[i]) : 0;
    }
    return all > 0 ? turned / all : 0;
}

static drs_motion measure(drs_replay *replay, int field)
{
    const int64_t count = drs_box_cells(&replay->window.cells);
    double *before = replay->values[field], *now = replay->spare, *earlier = replay->differences[field];
    drs_motion motion = {.size = normalise(memcpy(now, before, (size_t)count * sizeof *now), count)};
    drs_window_get(&replay->window, field, now);
    motion.turned = turned_share(before, now, count);
    double *difference = before;
    for (int64_t i = 0; i < count; i++)
        difference[i] = now[i] - before[i];
    motion.change = normalise(difference, count);
    for (int64_t i = 0; i < count; i++)
        motion.in_time += difference[i] * earlier[i];
    motion.in_space = least_correlation(difference, replay->window.cells.high);
    replay->values[field] = now;
    replay->differences[field] = difference;
    replay->spare = earlier;
    return motion;
}

static void take_step(drs_replay *replay)
{
    const drs_scene *scene = replay->scene;
    const int64_t first = scene->step + replay->steps++ * scene->stride;
    for (int64_t step = first; step < first + scene->stride; step++) {
        drs_problem_continue(replay->problem,
                             &(drs_saved_time){.step = step, .time = scene->time, .base = {step, scene->time}});
        drs_reference_step(replay->window.reference, step);
    }
}

void drs_replay_step(drs_replay *replay, drs_motion *motions)
{
    take_step(replay);
    for (int field = 0; field < replay->problem->field_count; field++) {
        const bool is_held = replay->held && replay->held[field];
        if (is_held && replay->values[field])
            drs_reference_set(replay->window.reference, field, &replay->window.cells, replay->values[field]);
        motions[field] = replay->values[field] && !is_held ? measure(replay, field) : (drs_motion){0};
    }
}

void drs_replay_damp(drs_replay *replay)
{
    drs_window *window = &replay->window;
    take_step(replay);
    for (int field = 0; field < replay->problem->field_count; field++) {
        double *values = replay->values[field];
        if (!values)
            continue;
        drs_window_get(window, field, replay->spare);
        for (int64_t i = 0; i < drs_box_cells(&window->cells); i++)
            values[i] += 5.0 / 8 * (replay->spare[i] - values[i]);
        drs_reference_set(window->reference, field, &window->cells, values);
    }
}
