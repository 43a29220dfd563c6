#include "run/backward/halts.h"

#include "base/clock.h"
#include "run/backward/resume.h"
#include "run/backward/ticks.h"
#include "run/loop/loop_state.h"
#include "run/loop/watch.h"

#include <inttypes.h>

/* Collective. */
static drs_request synchronise(drs_run *run)
{
    double most[] = {drs_clock_s() - run->times.created_at_s, run->watcher.request};
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, most, 2);
    run->loop->now_s = most[0];
    return (drs_request)most[1];
}

static bool checkpoint_is_due(const drs_run *run)
{
    const drs_loop *loop = run->loop;
    const int64_t every = run->problem->backward.checkpoint.every_steps, reached = loop->history.wanted + 1;
    const int64_t step = drs_tick_step(run->problem, reached);
    return reached == loop->history.last || drs_pace_checkpoint_is_due(&loop->pace, loop->now_s) ||
           (every > 0 && step % every == 0 && step < run->problem->steps && drs_tick_of(run->problem, step) == reached);
}

static drs_status save(drs_run *run, int64_t ticks, drs_error *err)
{
    drs_loop *loop = run->loop;
    const double begin_s = loop->now_s;
    drs_status status = drs_backlog_drain(loop->backlog, err);
    if (status == DRS_OK)
        status = drs_resume_save(run, ticks, err);
    (void)synchronise(run);
    loop->pace.checkpoint_s = loop->now_s - begin_s;
    loop->pace.last_checkpoint_at_s = loop->now_s;
    return status;
}

drs_status drs_way_back_halt(drs_run *run, drs_error *err)
{
    drs_loop *loop = run->loop;
    const char *file = run->problem->backward.checkpoint.file;
    const int64_t ticks = run->history.needs.steps - loop->history.wanted;
    const int64_t step = drs_tick_step(run->problem, loop->history.wanted + 1);
    drs_watch_poll(run, 0);
    const drs_request request = synchronise(run);
    const bool is_over = loop->history.wanted < loop->history.last;
    if (!file)
        return request == DRS_QUIT && !is_over
                   ? DRS_FAIL(err, DRS_FAILED,
                              "interrupted at backward step %" PRId64 ", with no [checkpoint] to resume from", step)
                   : DRS_OK;
    const bool stops = !is_over && (request != DRS_GO_ON || drs_pace_time_is_up(&loop->pace, loop->now_s));
    const bool saves = ticks > drs_resume_saved_ticks(run) && (stops || checkpoint_is_due(run));
    const drs_status status = saves ? save(run, ticks, err) : DRS_OK;
    if (status != DRS_OK || !stops)
        return status;
    if (ticks == drs_resume_first_ticks(run))
        return drs_watch_stop(run, request, err);
    return DRS_FAIL(err, DRS_STOPPED, "stopped %s at backward step %" PRId64 ", with a checkpoint in %s",
                    request == DRS_GO_ON ? "before the time limit" : "on request", step, file);
}
