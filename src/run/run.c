/* The life of a run: created, loaded, advanced, concluded. */
#include "base/clock.h"
#include "io/h5.h"
#include "run/call.h"
#include "run/loop.h"
#include "run/report.h"
#include "run/setup.h"
#include "run/summary.h"
#include "run/verify.h"

#include <inttypes.h>
#include <stdlib.h>

const char *drs_version(void)
{
    return DRS_VERSION;
}

static drs_status release_parts(drs_run *run)
{
    drs_error ignored;
    if (run->phase == DRS_PHASE_RUNNING)
        drs_results_flush(run->results, &ignored);
    drs_loop_release(run);
    if (run->twin.state)
        run->twin.table->destroy(run->twin.state);
    if (run->engine.state)
        run->engine.table->destroy(run->engine.state);
    if (run->results)
        drs_results_close(run->results);
    drs_claim_release(run->checkpoint_claim);
    drs_hardware_close(&run->hardware);
    drs_origin_close(&run->origin);
    drs_problem_destroy(run->problem);
    drs_arena_release(&run->arena);
    free(run->options.overrides);
    drs_comm_stop(run->comm);
    run->comm = NULL;
    return DRS_OK;
}

/* Returns false if the run was abandoned, and so must stay where it is. */
static bool release(drs_run *run)
{
    drs_error ignored;
    DRS_PUBLIC_CALL(run, &ignored, release_parts(run));
    drs_guard_close(&run->guard);
    return !run->guard.has_escaped;
}

void drs_run_destroy(drs_run *run)
{
    if (run && release(run))
        free(run);
}

static drs_status join(const int64_t *communicator, drs_run *draft, drs_run **out, drs_error *err)
{
    if (!communicator)
        drs_h5_start();
    const drs_status status =
        communicator ? drs_comm_start_on(*communicator, &draft->comm, err) : drs_comm_start(&draft->comm, err);
    if (status != DRS_OK)
        return status;
    *out = drs_allocate(1, sizeof **out);
    return drs_comm_agree(draft->comm, DRS_OK, err);
}

/* The run begins on the stack, since even its own allocation needs a guard. */
static drs_status create(const int64_t *communicator, drs_run **out, drs_error *err)
{
    drs_run draft = {.created_at_s = drs_clock_s()};
    drs_guard_open(&draft.guard);
    *out = NULL;
    const drs_status status = DRS_PUBLIC_CALL(&draft, err, join(communicator, &draft, out, err));
    if (status == DRS_OK) {
        **out = draft;
        return DRS_OK;
    }
    release(&draft);
    free(*out);
    *out = NULL;
    return status;
}

drs_status drs_run_create_on(int64_t communicator, drs_run **out, drs_error *err)
{
    return create(&communicator, out, err);
}

drs_status drs_run_create(drs_run **out, drs_error *err)
{
    return create(NULL, out, err);
}

void drs_run_listen(drs_run *run, drs_listener *listener, void *context)
{
    if (drs_run_rank(run) == 0)
        run->voice = (drs_voice){listener, context};
}

void drs_run_watch(drs_run *run, drs_watcher *watcher, void *context)
{
    run->watcher = watcher;
    run->watcher_context = context;
}

static const char **text_of_option(drs_options *options, drs_option option)
{
    switch (option) {
    case DRS_OPTION_SET:
        options->overrides = drs_grow(options->overrides, (size_t)options->override_count, sizeof(char *));
        return &options->overrides[options->override_count++];
    case DRS_OPTION_RESTART:
        return &options->restart;
    case DRS_OPTION_REPORT:
        return &options->report;
    case DRS_OPTION_TRACE:
        return &options->trace;
    case DRS_OPTION_EMIT:
        return &options->emit;
    default:
        return NULL;
    }
}

static drs_status take_option(drs_run *run, drs_option option, const char *value, drs_error *err)
{
    if (run->phase != DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "options must be given before the run file is loaded");
    if (option == DRS_OPTION_FRESH || option == DRS_OPTION_VERIFY) {
        *(option == DRS_OPTION_FRESH ? &run->options.fresh : &run->options.verify) = true;
        return DRS_OK;
    }
    if (!value || !*value)
        return DRS_FAIL(err, DRS_BAD_INPUT, "an option's value is empty");
    const char **text = text_of_option(&run->options, option);
    if (!text)
        return DRS_FAIL(err, DRS_BAD_INPUT, "there is no option number %d in version %s", (int)option, drs_version());
    *text = drs_arena_adopt(&run->arena, drs_format("%s", value));
    return DRS_OK;
}

drs_status drs_run_option(drs_run *run, drs_option option, const char *value, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, take_option(run, option, value, err));
}

static drs_status load(drs_run *run, const char *path, const char *text, drs_error *err)
{
    if (run->phase != DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a run can load only one run file");
    const drs_status status = drs_setup_problem(run, path, text, err);
    run->phase = DRS_PHASE_LOADED;
    return status == DRS_OK ? status : drs_run_close(run, status, err);
}

drs_status drs_run_load(drs_run *run, const char *path, const char *text, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, load(run, path, text, err));
}

static drs_status never_met(const drs_run *run, drs_error *err)
{
    if (run->problem->monitors.stop_every == 0 || run->stop_met)
        return DRS_OK;
    return DRS_FAIL(err, DRS_NEVER_MET, "stop_when was not met by the last step, %" PRId64 ": raise time.steps%s",
                    run->step, run->problem->checkpoint.file ? " to go on from there" : "");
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
        drs_say(&run->voice, DRS_MESSAGE_WARNING, "%s", later_err->message);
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
    run->holds_fields = status == DRS_OK || status == DRS_STOPPED;
    if (!run->holds_fields)
        name_last_checkpoint(run, err);
    drs_results_abandon(run->results, run->checkpoint);
    run->checkpoint = NULL;
    const double begin_s = drs_clock_s();
    status = combine(run, status, err, drs_results_flush(run->results, &later), &later);
    run->files_s += drs_clock_s() - begin_s;

    drs_sweep_figures figures;
    run->engine.table->statistics(run->engine.state, &figures);
    if (run->holds_fields)
        drs_summary_end(run, &figures);
    if (run->options.trace && run->engine.table->write_trace)
        status = combine(run, status, err,
                         run->engine.table->write_trace(run->engine.state, run->options.trace, &later), &later);
    if (run->options.verify && status == DRS_OK)
        status = drs_verify_end(run, err);
    else if (run->options.verify && status == DRS_STOPPED)
        drs_say(&run->voice, DRS_MESSAGE_WARNING, "the steps of a run that stops early are not verified");
    if (status == DRS_OK)
        status = never_met(run, err);
    status = combine(run, status, err, drs_report_write(run, &figures, status, &later), &later);
    return drs_run_close(run, status, err);
}

/* Ends a run that takes no step. */
static drs_status conclude_at_start(drs_run *run, drs_status status, drs_error *err)
{
    drs_error later;
    run->setup_s = drs_clock_s() - run->created_at_s;
    status = combine(run, status, err, drs_report_write(run, &(drs_sweep_figures){0}, status, &later), &later);
    return drs_run_close(run, status, err);
}

static drs_status conclude_finished(drs_run *run, drs_error *err)
{
    drs_say(&run->voice, DRS_MESSAGE_NOTE,
            "Nothing to do: the run finished at step %" PRId64 ", as %s shows. To run it again, add --fresh", run->step,
            drs_restart_path(run->origin.restart));
    if (run->options.verify)
        drs_say(&run->voice, DRS_MESSAGE_WARNING, "no step was taken, so nothing was verified");
    const drs_status status = run->options.report ? drs_setup_plan(run, err) : DRS_OK;
    return status == DRS_OK ? conclude_at_start(run, never_met(run, err), err) : drs_run_close(run, status, err);
}

static drs_status start(drs_run *run, drs_error *err)
{
    drs_status status = drs_setup_check_writable(run, run->options.report, err);
    if (status == DRS_OK)
        status = drs_setup_check_writable(run, run->options.trace, err);
    if (status == DRS_OK)
        status = drs_setup_claimed_restart(run, err);
    if (status == DRS_OK && drs_run_has_nothing_to_do(run))
        return conclude_finished(run, err);
    if (status == DRS_OK)
        status = drs_setup_plan(run, err);
    if (status == DRS_OK) {
        drs_summary_start(run);
        status = drs_setup_fields(run, err);
    }
    if (status == DRS_OK)
        status = drs_loop_begin(run, err);
    if (status != DRS_OK)
        return status == DRS_NOT_FINITE ? conclude_at_start(run, status, err) : drs_run_close(run, status, err);
    run->phase = DRS_PHASE_RUNNING;
    run->holds_fields = true;
    return DRS_OK;
}

static drs_status start_once(drs_run *run, drs_error *err)
{
    if (run->phase == DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "no run file is loaded");
    if (run->phase == DRS_PHASE_LOADED)
        start(run, err);
    if (run->outcome != DRS_OK)
        *err = run->failure;
    return run->outcome;
}

drs_status drs_run_start(drs_run *run, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, start_once(run, err));
}

static drs_status advance(drs_run *run, int64_t steps, drs_error *err)
{
    if (steps < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a run cannot go back: the number of steps is %" PRId64, steps);
    const drs_status started = start_once(run, err);
    if (run->phase != DRS_PHASE_RUNNING)
        return started;
    const drs_status status = drs_loop_advance(run, run->step + drs_min(steps, run->problem->steps - run->step), err);
    return status != DRS_OK || drs_run_at_end(run) ? conclude(run, status, err) : DRS_OK;
}

drs_status drs_run_advance(drs_run *run, int64_t steps, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, advance(run, steps, err));
}
