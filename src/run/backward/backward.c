#include "run/backward/backward.h"

#include "base/clock.h"
#include "base/units.h"
#include "run/backward/copies.h"
#include "run/backward/halts.h"
#include "run/backward/resume.h"
#include "run/backward/ticks.h"
#include "run/backward/traces.h"
#include "run/loop/loop_state.h"
#include "run/loop/monitors.h"

#include <inttypes.h>

/* A clock that stands still while kernels are compiled. */
static double working_s(const drs_run *run)
{
    return drs_clock_s() - run->times.compiling.seconds;
}

/* Nothing is recorded of these steps. */
static drs_status go_forward(drs_run *run, int64_t from, int64_t to, drs_error *err)
{
    const drs_advance advance = drs_ticks_forward(run->problem, from, to);
    return run->engine.table->advance(run->engine.state, &advance, err);
}

/* In pieces, so that a signal is heard. */
static drs_status repeat_steps(drs_run *run, int64_t from, int64_t to, drs_error *err)
{
    drs_status status = DRS_OK;
    while (from < to && status == DRS_OK) {
        const double begin_s = working_s(run);
        const int64_t whole = run->engine.table->next_steps(&run->plan, to - from);
        const int64_t count = drs_min(whole, drs_max(DRS_STEPS_PER_CHECK, run->plan.sweep_steps));
        status = go_forward(run, from, from + count, err);
        from += count;
        run->times.way_back.repeated_steps += count;
        run->times.way_back.repeating_s += working_s(run) - begin_s;
        if (status == DRS_OK && from < to)
            status = drs_way_back_halt(run, err);
    }
    return status;
}

static drs_status step_back(drs_run *run, int64_t tick, drs_error *err)
{
    const double begin_s = working_s(run);
    const int64_t lead_steps = run->history.lead_steps > 0 ? tick - run->loop->history.at : 0;
    const drs_advance lead = drs_ticks_forward(run->problem, tick - lead_steps, tick);
    drs_advance advance = drs_tick_back(run->problem, tick);
    advance.lead = lead_steps > 0 ? &lead : NULL;
    run->times.way_back.repeated_steps += drs_advance_only_observes(&advance) ? 0 : lead_steps;
    const drs_status status = run->engine.table->advance(run->engine.state, &advance, err);
    run->times.way_back.backward_s += working_s(run) - begin_s;
    return status == DRS_OK ? drs_way_back_halt(run, err) : status;
}

static drs_status carry_out(drs_run *run, const drs_history_action *action, drs_error *err)
{
    if (action->verb == DRS_HISTORY_ADVANCE)
        return repeat_steps(run, action->step, run->loop->history.at, err);
    if (action->verb == DRS_HISTORY_STEP_BACK)
        return step_back(run, action->step, err);
    const double begin_s = working_s(run);
    const drs_status status = drs_copies_store_move(run, action, err);
    run->times.way_back.copying_s += working_s(run) - begin_s;
    return status;
}

void drs_backward_begin(drs_run *run)
{
    const drs_problem *problem = run->problem;
    run->loop->history =
        drs_history_begin(&run->history, drs_tick_of(problem, problem->steps) - drs_resume_first_ticks(run),
                          drs_tick_of(problem, problem->backward.last_step));
}

int64_t drs_backward_next_save(const drs_run *run)
{
    return drs_tick_step(run->problem, run->loop->history.at);
}

drs_status drs_backward_save(drs_run *run, drs_error *err)
{
    drs_loop *loop = run->loop;
    const int64_t first = drs_tick_of(run->problem, run->step);
    drs_status status = DRS_OK;
    while (status == DRS_OK && drs_backward_next_save(run) == run->step) {
        if (first + loop->iterations_done < loop->history.at) {
            status = go_forward(run, first + loop->iterations_done, loop->history.at, err);
            loop->iterations_done = loop->history.at - first;
            continue;
        }
        const drs_history_action action = drs_history_next(&loop->history);
        if (action.verb == DRS_HISTORY_SAVE)
            status = carry_out(run, &action, err);
    }
    return status;
}

static void describe_way_back(const drs_run *run)
{
    drs_results_lock(run->results, true);
    drs_say(&run->messenger, DRS_MESSAGE_NOTE,
            "The way back took %" PRId64 " forward %s again in %s, the backward ones %s, and all copies %s",
            run->times.way_back.repeated_steps, run->problem->backward.has_stages ? "iterations" : "steps",
            drs_duration_phrase(run->times.way_back.repeating_s).text,
            drs_duration_phrase(run->times.way_back.backward_s).text,
            drs_duration_phrase(run->times.way_back.copying_s).text);
    drs_results_unlock(run->results);
}

drs_status drs_backward_go_back(drs_run *run, drs_error *err)
{
    const drs_backward_spec *spec = &run->problem->backward;
    run->loop->turned_at_s = drs_clock_s();
    if (spec->objective_value)
        *spec->objective_value = run->monitors.values[spec->objective];
    if (!drs_problem_slopes_are_finite(run->problem))
        return DRS_FAIL(
            err, DRS_NOT_FINITE,
            "%s = %g has no gradient: its slope by a reduction or a misfit is not finite, as that of sqrt() is at 0",
            run->problem->monitors.names[spec->objective], run->monitors.values[spec->objective]);
    drs_status status = drs_monitors_locate(run, err);
    if (status == DRS_OK && !drs_run_is_interpreted(run))
        status = drs_sweep_renew_residuals(run->engine.state, err);
    void **traces = drs_backward_traces_create(run);
    if (status == DRS_OK)
        status = drs_backward_traces_sample(run, traces, run->step, err);
    while (status == DRS_OK) {
        const drs_history_action action = drs_history_next(&run->loop->history);
        if (action.verb == DRS_HISTORY_DONE)
            break;
        status = carry_out(run, &action, err);
        const int64_t step = action.verb == DRS_HISTORY_STEP_BACK ? drs_tick_step(run->problem, action.step) : 0;
        if (status == DRS_OK && step > 0 && drs_tick_of(run->problem, step) == action.step)
            status = drs_backward_traces_sample(run, traces, step - 1, err);
    }
    if (status == DRS_OK)
        status = drs_backward_traces_record(run, traces, err);
    drs_backward_traces_destroy(run, traces);
    if (status == DRS_OK)
        describe_way_back(run);
    run->holds_fields &= status == DRS_OK;
    return status;
}

drs_status drs_backward_return(drs_run *run, drs_error *err)
{
    drs_history_cursor *cursor = &run->loop->history;
    if (!run->problem->backward.exists || run->step < run->problem->steps || cursor->at == run->history.needs.steps)
        return DRS_OK;
    const drs_history_action rewind = drs_history_rewind(cursor);
    const drs_status status = drs_copies_store_move(run, &rewind, err);
    cursor->at = run->history.needs.steps;
    return status == DRS_OK ? go_forward(run, 0, cursor->at, err) : status;
}

double drs_backward_seconds_left(const drs_run *run, double step_s)
{
    const drs_history_cursor *cursor = &run->loop->history;
    const drs_history_needs *needs = &run->history.needs;
    const double left = (double)(cursor->wanted + 1 - cursor->last);
    const double done = (double)(needs->steps - drs_resume_first_ticks(run) - cursor->wanted);
    if (done > left / 20)
        return left / done * (drs_clock_s() - run->loop->turned_at_s);
    const double forward_s = needs->step_s * (double)needs->steps;
    const double ratio = (run->plan.stepping_s + run->history.extra_s) / forward_s - 1;
    return ratio * step_s * (double)run->problem->steps * left / (double)(needs->steps + 1);
}
