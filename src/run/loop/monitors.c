#include "run/loop/monitors.h"

#include "model/feedback.h"

#include <stdlib.h>

void drs_monitors_note(drs_run *run, int64_t step, const drs_tally *tallies)
{
    run->monitors.stop_holds = drs_problem_monitor(run->problem, step, tallies, run->monitors.values);
    run->monitors.step = step;
    if (drs_feedback_needs_row(run->problem, step))
        run->monitors.ring_is_full |= drs_feedback_take_row(run->problem, step, run->monitors.values);
}

/* Collective. Release the tallies with free(), whatever the result. */
static drs_status reduce(const drs_run *run, const drs_engine *engine, int64_t step, drs_tally **tallies,
                         drs_error *err)
{
    const drs_view *view = &run->problem->monitors.view;
    *tallies = drs_allocate((size_t)view->program.result_count, sizeof **tallies);
    const drs_observation observation = {.step = step, .view = view, .tallies = *tallies};
    const drs_advance advance = {.first_step = step, .observations = &observation, .observation_count = 1};
    const drs_status status = engine->table->advance(engine->state, &advance, err);
    if (status == DRS_OK)
        drs_comm_join_tallies(run->comm, *tallies, view->program.result_count);
    return status;
}

static drs_status guess(drs_run *run, const drs_engine *engine, int64_t step, drs_error *err)
{
    drs_tally *tallies = NULL;
    const drs_status status = reduce(run, engine, step, &tallies, err);
    if (status == DRS_OK) {
        (void)drs_problem_monitor(run->problem, step, tallies, run->monitors.values);
        drs_feedback_guess(run->problem, run->monitors.values);
    }
    free(tallies);
    return status;
}

drs_status drs_monitors_take(drs_run *run, const drs_engine *engine, int64_t step, drs_error *err)
{
    drs_status status = drs_feedback_begin_guess(run->problem) ? guess(run, engine, step, err) : DRS_OK;
    drs_tally *tallies = NULL;
    if (status == DRS_OK)
        status = reduce(run, engine, step, &tallies, err);
    if (status == DRS_OK)
        drs_monitors_note(run, step, tallies);
    free(tallies);
    return status;
}

drs_status drs_monitors_settle(drs_run *run, drs_error *err)
{
    return drs_feedback_needs_row(run->problem, run->step) ? drs_monitors_take(run, &run->engine, run->step, err)
                                                           : DRS_OK;
}

drs_status drs_monitors_locate(drs_run *run, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int digit = 0; digit < run->problem->backward.cell_digits && status == DRS_OK; digit++) {
        drs_tally *tallies = NULL;
        status = reduce(run, &run->engine, run->step, &tallies, err);
        if (status == DRS_OK)
            drs_problem_locate(run->problem, digit, tallies);
        free(tallies);
    }
    return status;
}
