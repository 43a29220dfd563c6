#include "run/check/symptoms.h"

#include "model/lower/operations.h"
#include "stencil/weights.h"

#include <math.h>
#include <stdlib.h>

/* A replay is judged in spans, each as long as all before it. */
enum {
    FIRST_SPAN = 3,
    SWINGING_STEPS = 96,
    MOST_STEPS = 1 << 14
};

static const double most_work = 4e8;

/* Of a field's size. Smaller changes have spoilt nothing yet. */
static const double least_change = 1e-3;
/* Correlations: that of a wave of seven samples, and one that neither noise nor a moving pulse reaches. */
static const double coarse = 0.62, reversing = -0.75;
/* Growth counts if it reaches this factor in the replay, and would have in the run. */
static const double grown = 30;
/* A rate that rises by more belongs to what the replay makes of the fields, not to them. */
static const double most_speed_up = 4;
static const double lasting = 0.8, cured = 0.1;

/* What is known of a field. */
typedef struct {
    double first_change, first_rate;
    double change, size; /* the greatest in the span under way */
    double earlier_change;
    double in_time, in_space; /* over the first span, where the window's cuts have had the least effect */
    bool may_grow, may_swing;
} course;

static bool is_linear(const drs_problem *problem)
{
    bool *is_updated = drs_allocate(problem->field_count, sizeof *is_updated), result = true;
    for (int field = 0; field < problem->field_count; field++)
        is_updated[field] = problem->fields[field].updated;
    drs_operations operations = drs_operations_of(problem);
    for (int o = 0; o < operations.count && operations.items[o].stage->way != DRS_WAY_BACK; o++) {
        drs_weights weights;
        drs_weights_init(&weights, &problem->graph, &operations.items[o].problem->step, is_updated, NULL);
        result &= weights.is_linear;
        drs_weights_release(&weights);
    }
    drs_operations_release(&operations);
    free(is_updated);
    return result;
}

static void take_span(drs_replay *replay, int64_t end, course *courses, drs_motion *motions)
{
    const int count = replay->problem->field_count;
    for (course *own = courses; own < courses + count; own++) {
        own->earlier_change = own->change;
        own->change = own->size = 0;
    }
    while (replay->steps < end) {
        drs_replay_step(replay, motions);
        for (int field = 0; field < count; field++) {
            course *own = &courses[field];
            own->change = fmax(own->change, motions[field].change);
            own->size = fmax(own->size, motions[field].size);
            if (end == FIRST_SPAN && isfinite(motions[field].change)) {
                own->in_time += motions[field].in_time / (FIRST_SPAN - 1);
                own->in_space += motions[field].in_space / FIRST_SPAN;
            }
        }
    }
}

/* A linear scheme right at its limit swings too, and is stable. */
static void screen(course *own, bool is_nonlinear)
{
    own->first_change = own->change;
    own->may_grow = own->change > least_change * own->size && fmin(own->in_time, own->in_space) < coarse;
    own->may_swing = own->may_grow && own->in_time < reversing && is_nonlinear;
}

/* After the span that ends at `steps`. */
static drs_symptom judge(course *own, int field, int64_t steps, int64_t run_steps)
{
    const double rate = log(own->change / own->earlier_change) / ((double)steps / 2);
    drs_symptom symptom = {field, 0, own->in_time < reversing, steps, own->change};
    if (own->first_rate == 0)
        own->first_rate = rate;
    own->may_grow &=
        rate * (double)run_steps > log(grown) && (symptom.reverses || rate < most_speed_up * own->first_rate);
    own->may_swing &= own->change > lasting * own->earlier_change && isfinite(own->change);
    if (own->may_grow && own->change > grown * own->first_change)
        symptom.growth = exp(isfinite(rate) ? rate : log(grown) / (double)steps);
    else if (!own->may_swing || steps < SWINGING_STEPS)
        symptom.field = DRS_NO_FIELD;
    return symptom;
}

static bool any_is_open(const course *courses, int count)
{
    for (const course *own = courses; own < courses + count; own++)
        if (own->may_grow || own->may_swing)
            return true;
    return false;
}

static drs_symptom follow(drs_replay *replay, int64_t most_steps)
{
    const int count = replay->problem->field_count;
    course *courses = drs_arena_allocate(&replay->window.arena, (size_t)count, sizeof *courses);
    drs_motion *motions = drs_arena_allocate(&replay->window.arena, (size_t)count, sizeof *motions);
    take_span(replay, FIRST_SPAN, courses, motions);
    const bool is_nonlinear = !is_linear(replay->problem);
    for (int field = 0; field < count; field++)
        screen(&courses[field], is_nonlinear);
    while (any_is_open(courses, count) && 2 * replay->steps <= most_steps) {
        take_span(replay, 2 * replay->steps, courses, motions);
        for (int field = 0; field < count; field++) {
            const drs_symptom symptom = judge(&courses[field], field, replay->steps, replay->scene->step);
            if (symptom.field != DRS_NO_FIELD)
                return symptom;
        }
    }
    return (drs_symptom){.field = DRS_NO_FIELD};
}

drs_symptom drs_symptom_find(drs_problem *problem, const drs_scene *scene, double work)
{
    drs_symptom symptom = {.field = DRS_NO_FIELD};
    const int64_t most_steps = (int64_t)fmin(most_work / work, MOST_STEPS);
    if (most_steps < (int64_t)2 * FIRST_SPAN)
        return symptom;
    drs_replay replay;
    if (drs_replay_open(&replay, problem, scene))
        symptom = follow(&replay, most_steps);
    drs_replay_close(&replay);
    return symptom;
}

/* A swing needs time to die down, but what grows must stay small all along: a burst may only have come sooner. */
bool drs_symptom_is_cured(const drs_symptom *symptom, drs_problem *problem, const drs_scene *scene, int64_t shrink)
{
    const int64_t steps = symptom->steps * shrink, settled = symptom->growth > 0 ? 0 : steps / 2;
    drs_replay replay;
    bool is_calm = drs_replay_open(&replay, problem, scene);
    drs_motion *motions = drs_arena_allocate(&replay.window.arena, (size_t)problem->field_count, sizeof *motions);
    while (is_calm && replay.steps < steps) {
        drs_replay_step(&replay, motions);
        const double change = motions[symptom->field].change * (double)shrink;
        is_calm = replay.steps <= settled ? isfinite(change) : change < cured * symptom->change;
    }
    drs_replay_close(&replay);
    return is_calm;
}
