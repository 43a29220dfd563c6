#include "run/pace.h"

#include <math.h>

/* Ending a resident leg costs under a millisecond, and mpirun leaves a second between SIGTERM and SIGKILL. */
static const double resident_leg_s = 0.25;
/* But each leg begins with an exchange that nothing hides, which on a slow network calls for longer ones. */
static const double starts_per_leg = 60, longest_resident_leg_s = 10;

double drs_pace_expected_s(const drs_pace *pace, int64_t steps)
{
    return pace->predict_s(pace->plan, steps) * (pace->slowdown > 0 ? pace->slowdown : 1);
}

void drs_pace_learn(drs_pace *pace, int64_t steps, double seconds)
{
    const double predicted_s = pace->predict_s(pace->plan, steps);
    if (predicted_s > 0 && seconds > 0)
        pace->slowdown = seconds / predicted_s;
}

/* The time left for stepping. The margin is for start-up before our clock began, and for leaving. */
static double spare_s(const drs_pace *pace, double now_s)
{
    const double margin_s = fmin(fmin(0.3 + 0.02 * pace->limit_s, 0.25 * pace->limit_s), 60);
    const double files_s = pace->checkpoint_s + pace->traces_s + pace->outputs_s;
    return pace->limit_s - now_s - margin_s - pace->compile_s - 1.5 * files_s;
}

static double leg_budget_s(const drs_pace *pace, double now_s)
{
    const bool is_measured = pace->slowdown > 0;
    double budget_s = spare_s(pace, now_s) * (is_measured ? 0.8 : 0.3);
    if (pace->is_resident)
        return fmin(budget_s, fmax(resident_leg_s * (is_measured ? 1 : 0.3),
                                   fmin(starts_per_leg * pace->plan->costs.start_s, longest_resident_leg_s)));
    /* A streamed leg moves all the fields however few its steps, so a very short one would be all overhead. */
    if (pace->checkpoint_every_s > 0)
        budget_s = fmin(budget_s, fmax(pace->checkpoint_every_s, 2 * drs_pace_expected_s(pace, 1)));
    return budget_s;
}

int64_t drs_pace_steps(const drs_pace *pace, double now_s, int64_t wanted)
{
    const double budget_s = leg_budget_s(pace, now_s);
    if (drs_pace_expected_s(pace, wanted) <= budget_s)
        return wanted;
    /* Whole launches only: a shorter one would be another kernel to compile. */
    const int64_t depth = drs_min(pace->plan->kernel.depth, wanted);
    int64_t fitting = 1, too_many = wanted / depth + 1;
    while (too_many - fitting > 1) {
        const int64_t launches = fitting + (too_many - fitting) / 2;
        if (drs_pace_expected_s(pace, launches * depth) <= budget_s)
            fitting = launches;
        else
            too_many = launches;
    }
    return fitting * depth;
}

bool drs_pace_checkpoint_is_due(const drs_pace *pace, double at_s)
{
    return pace->checkpoint_every_s > 0 && at_s - pace->last_checkpoint_at_s >= pace->checkpoint_every_s;
}

bool drs_pace_time_is_up(const drs_pace *pace, double at_s)
{
    return 0.8 * spare_s(pace, at_s) < drs_pace_expected_s(pace, pace->plan->kernel.depth);
}

bool drs_pace_must_catch_up(const drs_pace *pace, double now_s)
{
    return isfinite(pace->limit_s) && pace->backlog_s > 0 && drs_pace_time_is_up(pace, now_s + 1.5 * pace->backlog_s);
}
