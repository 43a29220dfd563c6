#include "model/feedback.h"

#include "model/loader.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    RING_ROWS = 2 * DRS_KEPT_ROWS + 2,
    PLANNED_STEPS = 1000 /* to `end`, until the first row tells better */
};

typedef struct {
    int64_t since; /* the step of the row; -1 for the one that the run starts with */
    bool is_guess;
    drs_stepping stepping; /* if dt follows the monitors */
    double *values;
} held_row;

struct drs_feedback {
    held_row ring[RING_ROWS];
    _Atomic int64_t count;
    held_row first, blank; /* ring[0] as it was at the start; and what the initial values see */
    int64_t first_step;
    bool sets_dt;
};

static held_row *row_number(drs_feedback *feedback, int64_t number)
{
    return &feedback->ring[number % RING_ROWS];
}

static held_row *latest_row(const drs_problem *problem)
{
    drs_feedback *feedback = problem->host->feedback;
    return row_number(feedback, feedback->count - 1);
}

/* The one that holds at that step. A step that is taken again may be older than all, but reads no row. */
static const held_row *row_at(const drs_problem *problem, int64_t step)
{
    drs_feedback *feedback = problem->host->feedback;
    int64_t number = feedback->count - 1;
    const int64_t oldest = drs_max(number + 1 - RING_ROWS, 0);
    while (number > oldest && row_number(feedback, number)->since > step)
        number--;
    return row_number(feedback, number);
}

static drs_lookups lookups_with(const drs_problem *problem, const held_row *row)
{
    drs_lookups lookups = problem->host->lookups;
    lookups.held = row->values;
    lookups.held_is_guess = row->is_guess;
    lookups.stepping = problem->host->feedback->sets_dt ? &row->stepping : NULL;
    return lookups;
}

drs_lookups drs_lookups_at(const drs_problem *problem, int64_t step)
{
    const drs_feedback *feedback = problem->host->feedback;
    if (!feedback)
        return problem->host->lookups;
    return lookups_with(problem, step == 0 && feedback->first_step > 0 ? &feedback->blank : row_at(problem, step));
}

drs_lookups drs_lookups_before(const drs_problem *problem, int64_t step)
{
    return problem->host->feedback ? lookups_with(problem, row_at(problem, step - 1)) : problem->host->lookups;
}

static size_t row_bytes(const drs_problem *problem)
{
    return (size_t)problem->monitors.count * sizeof(double);
}

static void copy_row(const drs_problem *problem, held_row *to, const held_row *from)
{
    double *values = to->values;
    *to = *from;
    to->values = memcpy(values, from->values, row_bytes(problem));
}

static bool can_step(const drs_stepping *stepping)
{
    return isfinite(stepping->dt) && stepping->base.time + stepping->dt > stepping->base.time;
}

/* Finds the step that lands on `end`. A remainder that is only rounding error joins the step before. */
static void find_last_step(drs_problem *problem, held_row *row)
{
    drs_stepping *stepping = &row->stepping;
    stepping->last_step = INT64_MAX;
    if (!problem->dt_follows || !problem->has_end)
        return;
    const drs_time_base base = stepping->base;
    double steps = PLANNED_STEPS;
    if (base.time >= problem->end) {
        steps = 0;
    } else if (!row->is_guess && can_step(stepping)) {
        steps = fmax(ceil((problem->end - base.time) / stepping->dt - 1e-9), 1);
        steps -= base.time + (steps - 1) * stepping->dt >= problem->end;
    }
    const int64_t most = problem->stage_count > 0 ? drs_max_steps / DRS_STAGE_STRIDE : drs_max_steps;
    problem->steps = (int64_t)fmin((double)base.step + steps, (double)most);
    if (steps > 0 && !row->is_guess && can_step(stepping) && problem->steps < most)
        stepping->last_step = problem->steps;
    stepping->end = problem->end;
}

static void hold(const drs_problem *problem, held_row *row, const double *values)
{
    memcpy(row->values, values, row_bytes(problem));
    if (!problem->dt_follows)
        return;
    const drs_lookups lookups = lookups_with(problem, row);
    drs_value *nodes = drs_evaluate_graph(&problem->host->dt_graph.graph, &lookups, 0, NULL);
    row->stepping.dt = nodes[problem->host->dt_node].real;
    free(nodes);
}

bool drs_feedback_has_row(const drs_problem *problem, int64_t step)
{
    return problem->monitors.are_held && latest_row(problem)->since == step;
}

bool drs_feedback_needs_row(const drs_problem *problem, int64_t step)
{
    return problem->monitors.are_held && !drs_feedback_has_row(problem, step) &&
           (step % problem->monitors.every == 0 || latest_row(problem)->is_guess);
}

bool drs_feedback_begin_guess(drs_problem *problem)
{
    if (!problem->monitors.are_held || !latest_row(problem)->is_guess)
        return false;
    drs_feedback_rewind(problem);
    return true;
}

void drs_feedback_guess(drs_problem *problem, const double *values)
{
    hold(problem, latest_row(problem), values);
}

bool drs_feedback_take_row(drs_problem *problem, int64_t step, const double *values)
{
    drs_feedback *feedback = problem->host->feedback;
    held_row *row = row_number(feedback, feedback->count);
    *row = (held_row){.since = step, .stepping.base = {step, drs_problem_time(problem, step)}, .values = row->values};
    hold(problem, row, values);
    find_last_step(problem, row);
    return ++feedback->count % DRS_KEPT_ROWS == 0;
}

void drs_feedback_drop_row(drs_problem *problem, int64_t step)
{
    if (!drs_feedback_has_row(problem, step))
        return;
    problem->host->feedback->count--;
    find_last_step(problem, latest_row(problem));
}

void drs_feedback_rewind(drs_problem *problem)
{
    drs_feedback *feedback = problem->host->feedback;
    if (!feedback)
        return;
    feedback->count = 1;
    copy_row(problem, feedback->ring, &feedback->first);
    find_last_step(problem, feedback->ring);
}

drs_status drs_feedback_check_dt(const drs_problem *problem, drs_error *err)
{
    if (!problem->dt_follows)
        return DRS_OK;
    const drs_stepping *stepping = &latest_row(problem)->stepping;
    if (!can_step(stepping))
        return DRS_FAIL(err, DRS_NOT_FINITE, "%s: the monitors of step %" PRId64 " give dt = %g, %s", problem->dt_place,
                        stepping->base.step, isnan(stepping->dt) ? NAN : stepping->dt,
                        isinf(stepping->dt) ? "which is no time step: limit it with min()"
                                            : "with which the time does not go on");
    for (const drs_receivers *group = problem->receivers; group < problem->receivers + problem->receivers_count;
         group++)
        if (group->interval > 0 && group->interval * DRS_MOST_SAMPLES_PER_STEP < stepping->dt)
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "%s: the monitors of step %" PRId64 " give dt = %g, but the interval of [receivers %s] is "
                            "%g, and must be at least dt / %d",
                            problem->dt_place, stepping->base.step, stepping->dt, group->name, group->interval,
                            DRS_MOST_SAMPLES_PER_STEP);
    return DRS_OK;
}

/* A line is "NAME MEANING VALUE", so a monitor that now means something else is not taken for the saved one. */
static char *line_start(const char *name, uint64_t meaning)
{
    return drs_format("\n%s %016" PRIx64 " ", name, meaning);
}

static void save_value(FILE *out, const char *name, uint64_t meaning, double value)
{
    char *start = line_start(name, meaning);
    fprintf(out, "%s%.17g", start, isnan(value) ? NAN : value);
    free(start);
}

static bool restore_value(const char *saved, const char *name, uint64_t meaning, double *value)
{
    char *start = line_start(name, meaning);
    const char *found = strstr(saved, start);
    *value = found ? strtod(found + strlen(start), NULL) : NAN;
    free(start);
    return found;
}

char *drs_feedback_save(const drs_problem *problem, int64_t step)
{
    const drs_host_values *host = problem->host;
    const held_row *row = host->feedback ? row_at(problem, step - 1) : NULL;
    if (!row || row->is_guess)
        return NULL;
    drs_text text;
    FILE *out = drs_text_open(&text);
    fputs("name meaning value", out);
    for (int m = 0; m < problem->monitors.count; m++)
        if (host->monitors[m].first_read.at)
            save_value(out, problem->monitors.names[m], host->monitors[m].meaning, row->values[m]);
    if (problem->dt_follows)
        save_value(out, "dt", host->dt_meaning, row->stepping.dt);
    fputc('\n', out);
    return drs_text_close(&text);
}

/* Returns whether the text has all that steers the fields. */
static bool restore(const drs_problem *problem, const char *saved, held_row *row)
{
    const drs_host_values *host = problem->host;
    bool is_whole = !problem->dt_follows || restore_value(saved, "dt", host->dt_meaning, &row->stepping.dt);
    for (int m = 0; m < problem->monitors.count; m++)
        if (host->monitors[m].first_read.at)
            is_whole &= restore_value(saved, problem->monitors.names[m], host->monitors[m].meaning, &row->values[m]) ||
                        !host->monitors[m].steers;
    return is_whole;
}

void drs_feedback_continue(drs_problem *problem, const drs_saved_time *saved)
{
    drs_feedback *feedback = problem->host->feedback;
    held_row *first = &feedback->first;
    copy_row(problem, first, &feedback->blank);
    first->is_guess = !saved->held || !restore(problem, saved->held, first);
    if (first->is_guess)
        copy_row(problem, first, &feedback->blank);
    const bool has_same_dt = drs_time_at(saved->base, (double)saved->step, first->stepping.dt) == saved->time;
    const bool keeps_base = !first->is_guess && has_same_dt && !(problem->has_end && saved->time >= problem->end);
    first->stepping.base = keeps_base ? saved->base : (drs_time_base){saved->step, saved->time};
    feedback->first_step = saved->step;
    drs_feedback_rewind(problem);
    if (problem->dt_follows && problem->has_end && saved->time > problem->end)
        problem->steps = saved->step - 1;
}

void drs_feedback_create(drs_problem *problem)
{
    drs_arena *arena = &problem->host->arena;
    drs_feedback *feedback = problem->host->feedback = drs_arena_allocate(arena, 1, sizeof *feedback);
    const size_t count = (size_t)problem->monitors.count;
    double *values = drs_arena_allocate(arena, (RING_ROWS + 2) * count, sizeof *values);
    feedback->blank = (held_row){.since = -1, .is_guess = true, .stepping.last_step = INT64_MAX, .values = values};
    feedback->first.values = values + count;
    feedback->sets_dt = problem->dt_follows;
    for (size_t number = 0; number < RING_ROWS; number++)
        feedback->ring[number].values = values + (number + 2) * count;
    drs_feedback_continue(problem, &(drs_saved_time){0});
}
