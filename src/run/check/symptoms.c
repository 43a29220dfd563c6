#include "run/check/symptoms.h"

#include <math.h>

/* A replay is judged in spans, each as long as all before it. */
enum {
    FIRST_SPAN = 3,
    LEAST_STEPS = 12,
    SWINGING_STEPS = 96,
    MOST_STEPS = 1 << 14
};

static const double most_work = 4e8;

/* Of a field's size: smaller changes have spoilt nothing yet. Of the largest field's: those may be rounding errors. */
static const double least_change = 1e-3, rounding = 1e-10;
/* Correlations: that of a wave of seven samples, and one that neither noise nor a moving pulse reaches. */
static const double coarse = 0.62, reversing = -0.75;
/* Growth counts if it reaches this factor in the replay, and would have in the run. */
static const double grown = 30;
/* From one span's rate to the next. A wave that reaches a field at rest slows down, and a rate that shoots up belongs
 * to what the replay makes of the fields. */
static const double least_speed_up = 0.6, most_speed_up = 3;
static const double lasting = 0.7;
/* Of its first change: a field that ends with less takes no part in a symptom. */
static const double part_in_growth = 3, part_in_swing = 0.4;
/* Growth by this factor in each step, which also turns the sign of this share of a field, resolves nothing. */
static const double wild_growth = 1.2, wild_share = 0.25;
/* Of the change in a unit of time. A swing may be little more than the motion and noise beneath it. */
static const double cured_growth = 0.1, cured_swing = 0.75;

/* What is known of a field. */
typedef struct {
    double first_change, rate;
    double change, size; /* the greatest in the span under way */
    double earlier_change;
    double in_time, in_space, turned; /* over the first span, where the window's cuts have had the least effect */
    bool may_grow, may_swing;
} course;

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
                own->turned += motions[field].turned / FIRST_SPAN;
                own->in_space += motions[field].in_space / FIRST_SPAN;
            }
        }
    }
}

/* A smooth wave may seem coarse in time if steps are passed over. */
static void screen(course *courses, int count, int64_t stride)
{
    double largest = 0;
    for (const course *own = courses; own < courses + count; own++)
        largest = fmax(largest, own->size);
    for (course *own = courses; own < courses + count; own++) {
        own->first_change = own->change;
        own->may_grow = own->change > least_change * own->size &&
                        (own->in_space < coarse || (stride == 1 && own->in_time < coarse));
        own->may_swing = own->may_grow && own->in_time < reversing && own->change > rounding * largest;
    }
}

/* After the span that ends at `steps`. Returns the factor per step if the growth counts, and else 0. */
static double judge_growth(course *own, int64_t steps, int64_t run_steps)
{
    const bool reverses = own->in_time < reversing;
    if (!isfinite(own->change)) {
        own->may_grow &= reverses;
        return own->may_grow ? INFINITY : 0;
    }
    const double rate = log(own->change / own->earlier_change) / ((double)steps / 2), before = own->rate;
    const bool is_steady =
        before == 0 || (rate > least_speed_up * before && (reverses || rate < most_speed_up * before));
    own->rate = rate;
    own->may_grow &= is_steady && rate * (double)run_steps > log(grown);
    return own->may_grow && steps >= LEAST_STEPS && own->change > grown * own->first_change ? exp(rate) : 0;
}

static bool is_wild(const course *own, double growth)
{
    return own->in_time < reversing || (growth > wild_growth && own->turned > wild_share);
}

static bool any_may_grow(const course *courses, int count)
{
    for (const course *own = courses; own < courses + count; own++)
        if (own->may_grow)
            return true;
    return false;
}

static drs_symptom find_growth(drs_replay *replay, course *courses, drs_motion *motions, int64_t most_steps)
{
    const int count = replay->problem->field_count;
    const drs_scene *scene = replay->scene;
    while (any_may_grow(courses, count) && 2 * replay->steps <= most_steps) {
        take_span(replay, 2 * replay->steps, courses, motions);
        for (int field = 0; field < count; field++) {
            course *own = &courses[field];
            own->may_swing &= own->change > lasting * own->earlier_change;
            const double growth = judge_growth(own, replay->steps, scene->step / scene->stride);
            if (growth > 0)
                return (drs_symptom){field,
                                     pow(growth, 1 / (double)scene->stride),
                                     is_wild(own, growth),
                                     replay->steps,
                                     own->first_change,
                                     own->change};
        }
    }
    return (drs_symptom){.field = DRS_NO_FIELD};
}

/* A scheme right at its limit swings too, but only an unstable one builds the swing up again once it is damped.
 * It gets no longer for that than the run has had. */
static drs_symptom find_swing(drs_replay *replay, course *courses, drs_motion *motions, int64_t most_steps)
{
    const int count = replay->problem->field_count;
    bool may_swing = false;
    for (int field = 0; field < count; field++)
        may_swing |= courses[field].may_swing;
    const int64_t first = replay->steps, steps = drs_min(SWINGING_STEPS, replay->scene->step / replay->scene->stride);
    const int64_t end = may_swing ? drs_min(first + steps, most_steps) : first;
    if (may_swing)
        drs_replay_damp(replay);
    while (replay->steps < end) {
        take_span(replay, replay->steps + 1, courses, motions);
        for (int field = 0; field < count && replay->steps - first >= LEAST_STEPS; field++) {
            const double before = courses[field].first_change, change = motions[field].change;
            if (courses[field].may_swing && motions[field].in_time < reversing && change > lasting * before)
                return (drs_symptom){field, 0, false, SWINGING_STEPS, before, before};
        }
    }
    return (drs_symptom){.field = DRS_NO_FIELD};
}

/* It must stay small all along, since a burst may only have come sooner. And it must grow less, since a field may
 * simply be in proportion to dt; such a one jumps in the first steps. */
static bool stops_growing(const drs_symptom *symptom, drs_replay *replay, drs_motion *motions, int64_t shrink)
{
    const double most_growth = sqrt(symptom->change / symptom->first_change);
    double first_change = 0;
    while (replay->steps < symptom->steps * shrink) {
        drs_replay_step(replay, motions);
        const double change = motions[symptom->field].change * (double)shrink;
        if (replay->steps >= FIRST_SPAN && replay->steps <= FIRST_SPAN * shrink)
            first_change = fmax(first_change, change);
        if (!(change < cured_growth * symptom->change) ||
            (replay->steps > FIRST_SPAN * shrink && change > most_growth * first_change))
            return false;
    }
    return true;
}

/* It needs time to die down. One that the equations force may get weaker, but goes on. */
static bool stops_swinging(const drs_symptom *symptom, drs_replay *replay, drs_motion *motions, int64_t shrink)
{
    const drs_motion *own = &motions[symptom->field];
    const int64_t steps = symptom->steps * shrink;
    while (replay->steps < steps && isfinite(own->change)) {
        drs_replay_step(replay, motions);
        if (replay->steps > steps / 2 && !(own->change * (double)shrink < cured_swing * symptom->change))
            return false;
    }
    return isfinite(own->change) && (own->in_time > reversing / 2 || own->change < rounding * symptom->change);
}

static bool stops(const drs_symptom *symptom, drs_problem *problem, const drs_scene *scene, int64_t shrink,
                  const bool *held)
{
    drs_replay replay;
    const bool is_open = drs_replay_open(&replay, problem, scene);
    replay.held = held;
    drs_motion *motions = drs_arena_allocate(&replay.window.arena, (size_t)problem->field_count, sizeof *motions);
    const bool has_stopped =
        is_open && (symptom->growth > 0 ? stops_growing : stops_swinging)(symptom, &replay, motions, shrink);
    drs_replay_close(&replay);
    return has_stopped;
}

/* A wave that reaches a field at rest looks like an instability, but not once the fields that bring it are held. */
static bool is_driven(const drs_symptom *symptom, drs_replay *replay, const course *courses)
{
    const int count = replay->problem->field_count;
    const double part = symptom->growth > 0 ? part_in_growth : part_in_swing;
    bool *held = drs_arena_allocate(&replay->window.arena, (size_t)count, sizeof *held);
    for (int field = 0; field < count; field++)
        held[field] = courses[field].change < part * courses[field].first_change;
    return stops(symptom, replay->problem, replay->scene, 1, held);
}

static drs_symptom follow(drs_replay *replay, int64_t most_steps)
{
    const int count = replay->problem->field_count;
    course *courses = drs_arena_allocate(&replay->window.arena, (size_t)count, sizeof *courses);
    drs_motion *motions = drs_arena_allocate(&replay->window.arena, (size_t)count, sizeof *motions);
    take_span(replay, FIRST_SPAN, courses, motions);
    screen(courses, count, replay->scene->stride);
    drs_symptom symptom = find_growth(replay, courses, motions, most_steps);
    if (symptom.field == DRS_NO_FIELD)
        symptom = find_swing(replay, courses, motions, most_steps);
    if (symptom.field != DRS_NO_FIELD && is_driven(&symptom, replay, courses))
        symptom.field = DRS_NO_FIELD;
    return symptom;
}

drs_symptom drs_symptom_find(drs_problem *problem, const drs_scene *scene)
{
    drs_symptom symptom = {.field = DRS_NO_FIELD};
    const int64_t most_steps = (int64_t)fmin(most_work / scene->work, MOST_STEPS);
    if (most_steps < LEAST_STEPS)
        return symptom;
    drs_replay replay;
    if (drs_replay_open(&replay, problem, scene))
        symptom = follow(&replay, most_steps);
    drs_replay_close(&replay);
    return symptom;
}

bool drs_symptom_is_cured(const drs_symptom *symptom, drs_problem *problem, const drs_scene *scene, int64_t shrink)
{
    return stops(symptom, problem, scene, shrink, NULL);
}
