/* The public calls that load, start and advance a run, and how it ends. */
#include "base/clock.h"
#include "io/checkpoint/restart_note.h"
#include "run/api/call.h"
#include "run/backward/backward.h"
#include "run/cases/cases.h"
#include "run/check/stability.h"
#include "run/check/verify.h"
#include "run/loop/loop.h"
#include "run/report.h"
#include "run/start/destination.h"
#include "run/start/setup.h"
#include "run/start/working_folder.h"
#include "run/summary.h"

#include <inttypes.h>

static drs_status load(drs_run *run, const char *path, const char *text, drs_error *err)
{
    if (run->phase != DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a run can load only one run file");
    const drs_status status = drs_setup_problem(run, path, text, err);
    run->phase = DRS_PHASE_LOADED;
    if (status != DRS_OK)
        return drs_run_close(run, status, err);
    run->whole_problem = run->origin.problem;
    drs_working_folder_note(run);
    return DRS_OK;
}

drs_status drs_run_load(drs_run *run, const char *path, const char *text, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, load(run, path, text, err));
}

/* A run that only finds the checkpoint of such an end does not know the stage. */
static drs_status gave_up(const drs_run *run, drs_error *err)
{
    const drs_problem *problem = run->problem;
    drs_error_set(err, "a stage did not meet its 'until' in step %" PRId64 ": raise its 'repeat'", run->step);
    for (int s = problem->stage_count - 1; s >= 0; s--)
        if (run->stage_records[s].is_unmet)
            drs_error_set(
                err, "%s did not meet %s within %" PRId64 " iterations, in step %" PRId64 ": raise its 'repeat'",
                problem->stages[s].title, problem->stages[s].until.text, problem->stages[s].iterations, run->step);
    if (problem->checkpoint.file)
        drs_error_set(err, "%s, and go on with --restart %s or start again with --fresh", err->message,
                      problem->checkpoint.file);
    return DRS_NEVER_MET;
}

static drs_status never_met(const drs_run *run, drs_error *err)
{
    if (run->gave_up)
        return gave_up(run, err);
    if (run->problem->monitors.stop_every == 0 || run->stop_met)
        return DRS_OK;
    return DRS_FAIL(err, DRS_NEVER_MET, "stop_when was not met by the last step, %" PRId64 ": raise time.%s%s",
                    run->step, run->problem->has_end ? "end" : "steps",
                    run->problem->checkpoint.file ? " to go on from there" : "");
}

/* A failure while closing outranks an ending that is no failure, and otherwise becomes a warning. */
static drs_status combine(const drs_run *run, drs_status status, drs_error *err, drs_status later,
                          const drs_error *later_err)
{
    if (later == DRS_OK)
        return status;
    if (status == DRS_OK || status == DRS_NEVER_MET) {
        *err = *later_err;
        return later;
    }
    if (status != DRS_FAILED) /* else it is most likely the same full disk */
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "%s", later_err->message);
    return status;
}

static void name_last_checkpoint(const drs_run *run, drs_error *err)
{
    if (run->recorded.checkpoint != DRS_NO_STEP)
        drs_error_set(err, "%s\nThe checkpoint of step %" PRId64 " is kept in %s", err->message,
                      run->recorded.checkpoint, run->problem->checkpoint.file);
}

/* Ends a run whose fields were loaded, however it went. */
static drs_status conclude(drs_run *run, drs_status status, drs_error *err)
{
    drs_error later;
    run->holds_fields &= status == DRS_OK || status == DRS_STOPPED;
    if (!run->holds_fields)
        name_last_checkpoint(run, err);
    const double begin_s = drs_clock_s();
    status = combine(run, status, err, drs_results_flush(run->results, &later), &later);
    if (drs_run_at_end(run) || !run->problem->checkpoint.file) {
        drs_error warning;
        status = combine(run, status, err, drs_results_keep_retired(run->results, &warning, &later), &later);
        drs_pass_on(&run->messenger, &warning);
    }
    run->times.files_s += drs_clock_s() - begin_s;

    drs_sweep_figures figures;
    run->engine.table->statistics(run->engine.state, &figures);
    figures.stepping_s += run->times.way_back.copying_s;
    if (run->holds_fields)
        drs_summary_end(run, &figures);
    if (run->options.trace && run->engine.table->write_trace)
        status = combine(run, status, err,
                         run->engine.table->write_trace(run->engine.state, run->options.trace, &later), &later);
    if (run->options.verify && status == DRS_OK)
        status = drs_verify_end(run, err);
    else if (run->options.verify && status == DRS_STOPPED)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "the steps of a run that stops early are not verified");
    if (status == DRS_OK)
        status = never_met(run, err);
    status = combine(run, status, err, drs_report_write(run, &figures, status, &later), &later);
    return drs_run_close(run, status, err);
}

/* Ends a run that takes no step. */
static drs_status conclude_at_start(drs_run *run, drs_status status, drs_error *err)
{
    drs_error later;
    run->times.setup_s = drs_clock_s() - run->times.created_at_s;
    status = combine(run, status, err, drs_report_write(run, &(drs_sweep_figures){0}, status, &later), &later);
    return drs_run_close(run, status, err);
}

static drs_status conclude_finished(drs_run *run, drs_error *err)
{
    drs_say(&run->messenger, DRS_MESSAGE_NOTE,
            "Nothing to do: the run finished at step %" PRId64 ", as %s shows. To run it again, add --fresh", run->step,
            drs_restart_path(run->origin.restart));
    if (run->options.verify)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "no step was taken, so nothing was verified");
    const drs_status status = run->options.report ? drs_setup_plan(run, err) : DRS_OK;
    return status == DRS_OK ? conclude_at_start(run, never_met(run, err), err) : drs_run_close(run, status, err);
}

/* A job that is killed meanwhile must not forget its --restart, but one that is refused leaves all as it was. */
static drs_status plan_and_load(drs_run *run, drs_error *err)
{
    const drs_checkpoint_spec *spec = &run->problem->checkpoint;
    const bool writes_note = run->options.restart && run->checkpoint_claim;
    const bool had_note = writes_note && drs_restart_note_exists(spec);
    drs_status status = DRS_OK;
    if (writes_note)
        status = drs_restart_note_write(spec, run->checkpoint_claim, drs_restart_definition(run->origin.restart),
                                        run->options.restart, err);
    status = drs_comm_agree(run->comm, status, err);
    if (status == DRS_OK && !run->engine.table) /* a reset keeps the plan, and a case has one already */
        status = drs_setup_plan(run, err);
    if (status == DRS_OK) {
        drs_summary_start(run);
        drs_backward_describe(run, DRS_MESSAGE_NOTE);
        status = drs_setup_fields(run, err);
    }
    if (status == DRS_BAD_INPUT && writes_note && !had_note)
        drs_restart_note_remove(spec);
    return status;
}

static drs_status start(drs_run *run, drs_error *err)
{
    drs_status status = drs_destination_check(run, run->options.report, NULL, err);
    if (status == DRS_OK)
        status = drs_destination_check(run, run->options.trace, run->options.report, err);
    if (status == DRS_OK)
        status = drs_setup_claimed_restart(run, err);
    if (status == DRS_OK && drs_run_has_nothing_to_do(run))
        return conclude_finished(run, err);
    if (status == DRS_OK)
        status = drs_problem_check_signals(run->problem, err);
    if (status == DRS_OK && !drs_stability_needs_inputs(run->origin.problem))
        status = drs_stability_check(run->comm, &run->origin, err);
    if (status == DRS_OK)
        status = plan_and_load(run, err);
    if (status == DRS_OK)
        status = drs_loop_begin(run, err);
    if (status != DRS_OK)
        return status == DRS_NOT_FINITE ? conclude_at_start(run, status, err) : drs_run_close(run, status, err);
    run->phase = DRS_PHASE_RUNNING;
    run->holds_fields = true;
    return DRS_OK;
}

static drs_status start_cases(drs_run *run, drs_error *err)
{
    const drs_status status = drs_cases_begin(run, err);
    run->phase = DRS_PHASE_RUNNING;
    return status == DRS_OK ? status : drs_run_close(run, status, err);
}

static drs_status start_once(drs_run *run, drs_error *err)
{
    if (run->phase == DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "no run file is loaded");
    const drs_status in_place = run->phase == DRS_PHASE_OVER ? DRS_OK : drs_working_folder_check(run, err);
    if (in_place != DRS_OK)
        return in_place;
    if (run->phase == DRS_PHASE_LOADED)
        (drs_run_has_cases(run) ? start_cases : start)(run, err);
    if (run->outcome != DRS_OK)
        *err = run->failure;
    return run->outcome;
}

drs_status drs_run_start(drs_run *run, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, start_once(run, err));
}

static drs_status advance_cases(drs_run *run, int64_t steps, drs_error *err)
{
    if (steps != DRS_ALL_STEPS)
        return DRS_FAIL(err, DRS_BAD_INPUT, "[cases] cannot be advanced by a number of steps, but only to their end");
    const drs_status status = start_once(run, err);
    return status == DRS_OK && run->phase == DRS_PHASE_RUNNING ? drs_cases_advance(run, err) : status;
}

static drs_status advance(drs_run *run, int64_t steps, drs_error *err)
{
    if (steps < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a run cannot go back: the number of steps is %" PRId64, steps);
    if (drs_run_has_cases(run))
        return advance_cases(run, steps, err);
    run->watcher.is_on_duty = true;
    drs_status status = start_once(run, err);
    const bool takes_steps = status == DRS_OK && run->phase == DRS_PHASE_RUNNING;
    if (takes_steps)
        status = drs_loop_advance(run, run->step + drs_min(steps, INT64_MAX - run->step), err);
    run->watcher.is_on_duty = false;
    return takes_steps && (status != DRS_OK || drs_run_at_end(run)) ? conclude(run, status, err) : status;
}

drs_status drs_run_advance(drs_run *run, int64_t steps, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, advance(run, steps, err));
}
