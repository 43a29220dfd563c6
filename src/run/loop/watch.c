#include "run/loop/watch.h"

#include "base/clock.h"
#include "run/backward/backward.h"
#include "run/loop/loop_state.h"

#include <inttypes.h>
#include <math.h>

/* The watcher is passed over while the recorder has HDF5, but for no longer than this. */
static const double longest_silence_s = 1;

static drs_progress progress_of(const drs_run *run, double steps_ahead)
{
    const drs_loop *loop = run->loop;
    drs_progress progress = {.step = run->step + (int64_t)steps_ahead, .last_step = run->problem->steps};
    /* A segment under way may have compiled, which would spoil the rate of a short one. */
    const bool counts_segment = steps_ahead > 0 && !loop->pace.is_resident;
    const double done = (double)(run->step - run->first_step) + (counts_segment ? steps_ahead : 0);
    const double in_segment_s = counts_segment ? drs_clock_s() - run->times.created_at_s - loop->now_s : 0;
    const double spent_s = loop->segments_s + in_segment_s;
    if (done > 0 && spent_s > 0) {
        const double all_s = loop->now_s - run->times.setup_s - loop->preparing_s + in_segment_s;
        progress.gcells_per_second = done * (double)drs_run_cells(run) / spent_s / 1e9;
        progress.seconds_left = ((double)(progress.last_step - run->first_step) - done) * all_s / done;
        if (run->problem->backward.exists)
            progress.seconds_left += drs_backward_seconds_left(run, all_s / done);
    }
    return progress;
}

static void keep_request(drs_run *run, drs_request request)
{
    if (request != DRS_RETURN && request > run->watcher.request)
        run->watcher.request = request;
}

void drs_watch_poll(drs_run *run, double steps_ahead)
{
    drs_loop *loop = run->loop;
    if (!run->watcher.function ||
        !drs_results_lock(run->results, drs_clock_s() > loop->watched_at_s + longest_silence_s))
        return;
    const drs_progress progress = progress_of(run, steps_ahead);
    const drs_request request = run->watcher.function(run->watcher.context, &progress);
    drs_results_unlock(run->results);
    loop->watched_at_s = drs_clock_s();
    loop->wants_return |= request == DRS_RETURN;
    keep_request(run, request);
}

static drs_status interrupt(const drs_run *run, drs_error *err)
{
    return DRS_FAIL(err, DRS_FAILED, "interrupted after step %" PRId64 ", with no [checkpoint] to resume from",
                    run->step);
}

/* A run answers only its first request. */
static void answer(drs_run *run, const char *text)
{
    if (run->loop->has_answered_request)
        return;
    run->loop->has_answered_request = true;
    drs_results_lock(run->results, true);
    drs_say(&run->messenger, DRS_MESSAGE_WARNING, "%s", text);
    drs_results_unlock(run->results);
}

/* Whoever asked for a stop should know if it will take a while, and what a kill would cost. */
static void announce_delay(drs_run *run, double steps_ahead)
{
    drs_loop *loop = run->loop;
    const int64_t steps = loop->segment_end - run->step;
    const double left_s = steps > 0 ? drs_pace_expected_s(&loop->pace, steps) * (1 - steps_ahead / (double)steps) : 0;
    if (left_s < 1)
        return;
    drs_error text;
    drs_error_set(&text,
                  "the fields are whole again at step %" PRId64 ", in about %s, and the run stops there; if it is "
                  "killed sooner, it resumes from step %" PRId64,
                  loop->segment_end, drs_duration_phrase(left_s).text,
                  drs_max(drs_backlog_checkpoint_step(loop->backlog), 0));
    answer(run, text.message);
}

drs_status drs_watch_segment(drs_run *run, double steps_ahead, drs_error *err)
{
    drs_loop *loop = run->loop;
    drs_watch_poll(run, steps_ahead);
    if (run->watcher.request == DRS_GO_ON || loop->pace.is_resident)
        return DRS_OK;
    if (!run->problem->checkpoint.file)
        return run->watcher.request == DRS_QUIT ? interrupt(run, err) : DRS_OK;
    announce_delay(run, steps_ahead);
    return DRS_OK;
}

drs_status drs_watch_compiling(drs_run *run, drs_error *err)
{
    if (!run->watcher.function || !run->watcher.is_on_duty || run->step > run->first_step || run->writes.is_pending)
        return DRS_OK;
    const drs_progress progress = {.step = run->step, .last_step = run->problem->steps};
    if (run->loop) {
        run->loop->watched_at_s = -INFINITY; /* so that it is not passed over */
        drs_watch_poll(run, 0);
    } else {
        keep_request(run, run->watcher.function(run->watcher.context, &progress));
    }
    if (run->watcher.request != DRS_QUIT)
        return DRS_OK;
    return DRS_FAIL(err,
                    run->problem->checkpoint.file || run->problem->backward.checkpoint.file ? DRS_STOPPED : DRS_FAILED,
                    "stopped on request at step %" PRId64 ", while compiling kernels", run->step);
}

drs_status drs_watch_stop(drs_run *run, drs_request request, drs_error *err)
{
    const char *file = run->problem->checkpoint.file;
    if (file)
        return DRS_FAIL(err, DRS_STOPPED, "stopped %s at step %" PRId64 " of %" PRId64 ", with a checkpoint in %s",
                        request == DRS_GO_ON ? "before the time limit" : "on request", run->step, run->problem->steps,
                        file);
    if (run->problem->backward.checkpoint.file)
        return request == DRS_GO_ON
                   ? DRS_FAIL(err, DRS_FAILED,
                              "the time limit came before any backward step, so there is nothing new to save: each job "
                              "must have time for all forward steps and more")
                   : DRS_FAIL(err, DRS_STOPPED,
                              "stopped on request before any backward step, so there is nothing new to save");
    if (request == DRS_QUIT)
        return interrupt(run, err);
    answer(run, "asked to stop with a checkpoint, but the run file has no [checkpoint] section: going on");
    return DRS_OK;
}
