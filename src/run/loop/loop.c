#include "run/loop/loop.h"

#include "base/clock.h"
#include "base/host.h"
#include "model/feedback.h"
#include "model/lower/confined.h"
#include "run/backward/backward.h"
#include "run/backward/resume.h"
#include "run/check/blow_up.h"
#include "run/loop/due.h"
#include "run/loop/monitors.h"
#include "run/loop/watch.h"

#include <math.h>
#include <stdlib.h>

/* Until a checkpoint has been timed: a node's share of a busy file system. */
static const double cautious_write_bytes_per_s = 200e6;

/* A segment that took less than this compiled no kernel. */
static const double shortest_compile_s = 0.02;

/* What all ranks agree on between segments. */
typedef struct {
    double elapsed_s; /* since they last did */
    drs_request request;
    bool has_failed; /* a file could not be written */
    bool wants_return;
} agreement;

/* A job's last checkpoint copies the traces twice: into their own files and into itself. */
static double traces_s_per_step(const drs_problem *problem)
{
    double values = 0;
    for (int number = 0; number < problem->receivers_count; number++)
        values += (double)problem->receivers[number].point_count / (double)problem->receivers[number].every;
    return 2 * values * (double)drs_element_bytes(problem->grid.real) / cautious_write_bytes_per_s;
}

static void learn_file_times(drs_pace *pace, const drs_backlog_times *times)
{
    pace->backlog_s = times->left_s;
    pace->outputs_s = fmax(pace->outputs_s, times->outputs_s);
    pace->naming_s = pace->is_resident ? 0 : times->step_s;
    /* A streamed checkpoint is written by its segment, so only its end is timed. */
    if (times->checkpoint_s > 0)
        pace->checkpoint_s = pace->is_resident ? times->checkpoint_s : fmax(pace->checkpoint_s, times->checkpoint_s);
}

/* Collective. */
static agreement synchronise(drs_run *run)
{
    drs_loop *loop = run->loop;
    drs_error ignored; /* draining reports it */
    const bool has_failed = drs_backlog_poll(loop->backlog, &ignored) != DRS_OK;
    const drs_backlog_times times = drs_backlog_estimate(loop->backlog);
    enum {
        NOW,
        REQUEST,
        HAS_FAILED,
        WANTS_RETURN,
        LEFT,
        OUTPUTS,
        STEP,
        CHECKPOINT,
        COUNT
    };
    double most[COUNT] = {
        [NOW] = drs_clock_s() - run->times.created_at_s,
        [REQUEST] = run->watcher.request,
        [HAS_FAILED] = has_failed,
        [WANTS_RETURN] = loop->wants_return,
        [LEFT] = times.left_s,
        [OUTPUTS] = times.outputs_s,
        [STEP] = times.step_s,
        [CHECKPOINT] = times.checkpoint_s,
    };
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, most, COUNT);
    const agreement agreed = {most[NOW] - loop->now_s, (drs_request)most[REQUEST], most[HAS_FAILED] > 0,
                              most[WANTS_RETURN] > 0};
    loop->now_s = most[NOW];
    learn_file_times(&loop->pace, &(drs_backlog_times){most[LEFT], most[OUTPUTS], most[STEP], most[CHECKPOINT]});
    /* However long the earlier traces are, a job must get some work done. */
    const double per_step_s = traces_s_per_step(run->problem);
    loop->pace.traces_s = fmin((double)run->first_step * per_step_s, loop->pace.limit_s / 3) +
                          (double)(run->step - run->first_step) * per_step_s;
    return agreed;
}

/* Collective. The same, less the time spent compiling, which says nothing about later segments. */
static agreement synchronise_after_work(drs_run *run)
{
    drs_loop *loop = run->loop;
    agreement agreed = synchronise(run);
    if (agreed.elapsed_s < shortest_compile_s)
        return agreed;
    drs_sweep_figures figures;
    run->engine.table->statistics(run->engine.state, &figures);
    const double preparing_s = figures.compiling_s - loop->preparing_s;
    loop->preparing_s = figures.compiling_s;
    loop->pace.compile_s = fmax(loop->pace.compile_s, preparing_s);
    agreed.elapsed_s = fmax(agreed.elapsed_s - preparing_s, 0);
    return agreed;
}

/* Collective. */
static double time_limit_s(const drs_run *run)
{
    double limit_s = run->problem->machine.walltime_s > 0 ? run->problem->machine.walltime_s : INFINITY;
    if (drs_comm_rank(run->comm) == 0)
        limit_s = fmin(limit_s, run->loop->now_s + drs_host_time_left_s());
    drs_comm_broadcast(run->comm, &limit_s, sizeof limit_s, 0);
    return limit_s;
}

static void start_clocks(drs_run *run)
{
    drs_loop *loop = run->loop;
    const drs_problem *problem = run->problem;
    synchronise(run);
    run->times.setup_s = loop->now_s;
    const double limit_s = time_limit_s(run);
    const double state_bytes =
        (double)drs_confined_values(problem, &problem->state) * (double)drs_element_bytes(problem->grid.real);
    const double nodes = (double)drs_max(run->plan.machine.nodes, 1);
    const double guess_s = state_bytes / nodes / cautious_write_bytes_per_s;
    const drs_checkpoint_spec *checkpoint =
        problem->backward.exists ? &problem->backward.checkpoint : &problem->checkpoint;
    loop->pace = (drs_pace){
        .plan = &run->plan,
        .predict_s = run->engine.table->seconds,
        /* The last outputs wait for the backward steps, so none is written as the fields pass. */
        .is_resident = run->plan.tier == DRS_TIER_DEVICE || drs_run_is_interpreted(run) || problem->backward.exists,
        .limit_s = checkpoint->file ? limit_s : INFINITY,
        .checkpoint_every_s = checkpoint->every_s,
        .checkpoint_s = fmin(guess_s, limit_s / 3),
        .last_checkpoint_at_s = loop->now_s,
    };
    const bool has_known_length = !drs_problem_has_conditions(problem) && !(problem->dt_follows && problem->has_end);
    if (has_known_length && !checkpoint->file && loop->now_s + run->plan.stepping_s + run->history.extra_s > limit_s)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING,
                problem->cases
                    ? "a case is expected to outlast the batch job's time limit, and nothing of it is saved"
                    : "the run is expected to outlast the batch job's time limit, and has no [checkpoint] section");
}

/* Collective. Its compiling is no part of the first segment. */
static drs_status take_first_row(drs_run *run, drs_error *err)
{
    if (!drs_feedback_needs_row(run->problem, run->step))
        return DRS_OK;
    const drs_status status = drs_monitors_settle(run, err);
    synchronise_after_work(run);
    return status;
}

drs_status drs_loop_begin(drs_run *run, drs_error *err)
{
    drs_loop *loop = run->loop = drs_allocate(1, sizeof *loop);
    const drs_status status =
        drs_backlog_create(run->comm, run->problem, run->results, run->recorded.checkpoint, &loop->backlog, err);
    if (status != DRS_OK)
        return status;
    loop->samples = drs_samples_create(run->comm, run->problem, run->results, drs_backlog_recorder(loop->backlog));
    loop->first_not_finite = drs_allocate((size_t)run->problem->output_count, sizeof(int64_t));
    start_clocks(run);
    if (run->problem->backward.exists)
        drs_backward_begin(run);
    return take_first_row(run, err);
}

void drs_loop_release(drs_run *run)
{
    run->watcher.request = DRS_GO_ON;
    drs_resume_release(run);
    if (!run->loop)
        return;
    drs_backlog_destroy(run->loop->backlog);
    drs_samples_destroy(run->loop->samples);
    drs_history_release(&run->loop->history);
    free(run->loop->first_not_finite);
    free(run->loop);
    run->loop = NULL;
}

static int64_t steps_to_multiple(int64_t step, int64_t every)
{
    return every > 0 ? every - step % every : INT64_MAX;
}

/* A segment with records before its end steps on past a NaN to complete them, so it is as short as a check. */
static int64_t steps_to_check(int64_t step, int64_t every)
{
    return every > 0 ? steps_to_multiple(step, every * drs_max(DRS_STEPS_PER_CHECK / every, 1)) : INT64_MAX;
}

/* Where the run decides how it goes on. A stage that misses its condition ends it after that step. */
static int64_t steps_to_decision(const drs_problem *problem, int64_t step)
{
    int64_t steps = drs_min(problem->steps - step, steps_to_multiple(step, problem->monitors.stop_every));
    if (problem->monitors.are_held)
        steps = drs_min(steps, steps_to_multiple(step, problem->monitors.every));
    for (const drs_stage *stage = problem->stages; stage < problem->stages + problem->stage_count; stage++)
        if (stage->until.text)
            steps = drs_min(steps, drs_round_up(step, stage->every) + 1 - step);
    return steps;
}

static int64_t steps_to_segment_end(const drs_run *run, int64_t target)
{
    const drs_problem *problem = run->problem;
    int64_t steps = drs_min(target - run->step, steps_to_multiple(run->step, problem->checkpoint.every_steps));
    steps = drs_min(steps, steps_to_decision(problem, run->step));
    if (problem->backward.exists)
        steps = drs_min(steps, drs_backward_next_save(run) - run->step);
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        if (run->loop->pace.is_resident || drs_output_needs_halt(problem, output))
            steps = drs_output_next_write(problem, output, run->step, run->step + steps) - run->step;
    if (!run->loop->pace.is_resident)
        return steps;
    /* Samples, unlike monitors, cut no launch short. */
    const bool samples_often = problem->probe_count > 0 && problem->probe_every < DRS_STEPS_PER_CHECK;
    steps = drs_min(
        steps, steps_to_check(run->step, samples_often ? drs_plan_launch_steps(&run->plan) : problem->probe_every));
    return drs_min(steps, steps_to_check(run->step, problem->monitors.every));
}

static bool checkpoint_is_due(const drs_run *run, int64_t step, double at_s)
{
    const drs_checkpoint_spec *spec = &run->problem->checkpoint;
    return step == run->problem->steps || (spec->every_steps > 0 && step % spec->every_steps == 0) ||
           drs_pace_checkpoint_is_due(&run->loop->pace, at_s);
}

/* Resident fields are observed between segments, when they are known to be finite. Streamed ones are observed as they
 * pass, which saves a trip, so their checkpoint has to be foreseen. */
static drs_segment next_segment(const drs_run *run, int64_t target)
{
    const drs_loop *loop = run->loop;
    const int64_t whole = run->engine.table->next_steps(&run->plan, steps_to_segment_end(run, target));
    const int64_t wanted = drs_min(whole, drs_due_step_limit(run));
    drs_segment segment = {.steps = drs_pace_steps(&loop->pace, loop->now_s, wanted)};
    if (!loop->pace.is_resident) {
        /* A third of a segment early is better than two thirds late. */
        const double soon_s = loop->now_s + drs_pace_expected_s(&loop->pace, segment.steps) * 4 / 3;
        const bool may_be_last = loop->pace.slowdown > 0 && drs_pace_time_is_up(&loop->pace, soon_s);
        segment.with_outputs = true;
        segment.with_checkpoint =
            run->problem->checkpoint.file && (may_be_last || checkpoint_is_due(run, run->step + segment.steps, soon_s));
    }
    return segment;
}

/* Collective. Waits until all files have their names. */
static drs_status finish_files(drs_run *run, drs_error *err)
{
    const double begin_s = drs_clock_s();
    const drs_status status = drs_backlog_drain(run->loop->backlog, err);
    run->times.files_s += drs_clock_s() - begin_s;
    if (status != DRS_OK)
        run->recorded.checkpoint = drs_backlog_checkpoint_step(run->loop->backlog);
    return status;
}

static drs_checkpoint_cause cause_of_checkpoint(const drs_run *run, bool stops)
{
    if (run->gave_up)
        return DRS_CHECKPOINT_GAVE_UP;
    if (drs_run_at_end(run))
        return run->stop_met ? DRS_CHECKPOINT_STOP_MET : DRS_CHECKPOINT_LAST_STEP;
    return stops ? DRS_CHECKPOINT_PAUSED : DRS_CHECKPOINT_ON_THE_WAY;
}

/* Collective. Gives the backlog the records that are still due at run->step, and then its checkpoint, if wanted. */
static drs_status record_step(drs_run *run, bool with_checkpoint, bool stops, bool is_final, drs_error *err)
{
    drs_loop *loop = run->loop;
    const drs_segment segment = {
        .with_outputs = true,
        .with_checkpoint = with_checkpoint && run->problem->checkpoint.file && !loop->checkpoint &&
                           run->recorded.checkpoint < run->step,
        .is_final = is_final,
    };
    const drs_status status = drs_segment_take(run, &segment, err);
    if (status != DRS_OK)
        return status;
    const bool has_checkpoint = loop->checkpoint != NULL;
    if (has_checkpoint) {
        drs_backlog_add_checkpoint(loop->backlog, loop->checkpoint, run->step, cause_of_checkpoint(run, stops),
                                   loop->checkpoint_since_s);
        loop->checkpoint = NULL;
        run->recorded.checkpoint = run->step;
    }
    const bool has_failed = synchronise_after_work(run).has_failed;
    if (has_checkpoint)
        loop->pace.last_checkpoint_at_s = loop->now_s;
    return has_failed ? finish_files(run, err) : DRS_OK;
}

/* Collective. Stepping waits for the files near the time limit, and before it reuses the room of rows they read. */
static drs_status catch_up(drs_run *run, drs_error *err)
{
    if (!run->monitors.ring_is_full && !drs_pace_must_catch_up(&run->loop->pace, run->loop->now_s))
        return DRS_OK;
    run->monitors.ring_is_full = false;
    const drs_status status = finish_files(run, err);
    synchronise(run);
    return status;
}

/* Collective. */
static drs_status check_fields(drs_run *run, drs_error *err)
{
    const int64_t steps = run->step - run->first_step - run->loop->checked_steps;
    run->loop->checked_steps += steps;
    return drs_blow_up_check(run, steps, err);
}

/* A spoilt run should not step on for hours, and a caller may never take it to its end. A job that must stop has no
 * time for the check. */
static bool check_is_due(const drs_run *run, int64_t target, bool stops, bool wants_checkpoint)
{
    const bool saves = run->problem->checkpoint.file && (wants_checkpoint || run->loop->checkpoint);
    const bool has_doubled = run->step - run->first_step >= 2 * run->loop->checked_steps;
    return drs_run_at_end(run) || ((saves || run->step == target) && has_doubled && !stops);
}

/* Collective. The outputs of spoilt fields show what went wrong, but a checkpoint would call the run finished. */
static drs_status record_spoilt_step(drs_run *run, drs_error *err)
{
    drs_results_abandon(run->results, run->loop->checkpoint);
    run->loop->checkpoint = NULL;
    drs_error failure;
    const drs_status status = record_step(run, false, false, true, &failure);
    if (status != DRS_OK)
        drs_error_set(err, "%s\n%s", err->message, failure.message);
    return DRS_NOT_FINITE;
}

/* Collective. Makes the records of run->step, and stops there if asked to or if time is up. */
static drs_status end_segment(drs_run *run, int64_t target, drs_request request, bool wants_checkpoint, drs_error *err)
{
    const bool has_stepped = run->step > run->first_step;
    const bool stops = request != DRS_GO_ON || (has_stepped && drs_pace_time_is_up(&run->loop->pace, run->loop->now_s));
    const bool is_final = run->step == target || drs_run_at_end(run) || (stops && run->problem->checkpoint.file);
    drs_status status = check_is_due(run, target, stops, wants_checkpoint) ? check_fields(run, err) : DRS_OK;
    if (status != DRS_OK)
        return status == DRS_NOT_FINITE ? record_spoilt_step(run, err) : status;
    status = record_step(run, stops || wants_checkpoint || drs_run_at_end(run), stops, is_final, err);
    if (status == DRS_OK && stops && !drs_run_at_end(run))
        return drs_watch_stop(run, request, err);
    return status == DRS_OK ? catch_up(run, err) : status;
}

/* Brings the target forward if a watcher wants the call to return. */
static drs_status take_next_segment(drs_run *run, int64_t *target, drs_error *err)
{
    drs_loop *loop = run->loop;
    drs_status status = drs_feedback_check_dt(run->problem, err);
    if (status == DRS_OK && run->problem->backward.exists)
        status = drs_backward_save(run, err);
    if (status != DRS_OK)
        return status;
    const drs_segment segment = next_segment(run, *target);
    status = drs_segment_take(run, &segment, err);
    const bool turns = run->problem->backward.exists && run->step == run->problem->steps;
    if (status == DRS_OK && turns)
        status = check_fields(run, err);
    if (status == DRS_OK && turns)
        status = drs_backward_go_back(run, err);
    if (status != DRS_OK)
        return status;
    drs_watch_poll(run, 0);
    const agreement agreed = synchronise_after_work(run);
    loop->segments_s += agreed.elapsed_s;
    drs_pace_learn(&loop->pace, segment.steps, agreed.elapsed_s);
    if (agreed.wants_return)
        *target = run->step;
    return end_segment(run, *target, agreed.request, checkpoint_is_due(run, run->step, loop->now_s), err);
}

/* Collective. The caller gets the run back with its files on disk, however it went. */
static drs_status return_to_caller(drs_run *run, drs_status status, drs_error *err)
{
    drs_error failure;
    const drs_status written = finish_files(run, &failure);
    drs_results_abandon(run->results, run->loop->checkpoint); /* one that a failure has left */
    run->loop->checkpoint = NULL;
    if (written == DRS_OK || status == DRS_FAILED)
        return status;
    if (status == DRS_NOT_FINITE) {
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "%s", failure.message);
        return status;
    }
    *err = failure;
    return written;
}

/* Collective. Later writes need no branch, since no file of another run is left by then. */
static drs_status branch_if_written(drs_run *run, drs_error *err)
{
    if (!run->writes.is_pending || run->writes.has_branched)
        return DRS_OK;
    run->writes.has_branched = true;
    const bool is_initial = run->step == 0 && run->recorded.samples == DRS_NO_STEP;
    drs_error warning;
    const drs_status status =
        drs_results_branch(run->results, is_initial ? 0 : run->step + 1, run->writes.checksum, &warning, err);
    drs_pass_on(&run->messenger, &warning);
    return status;
}

/* Collective. A condition that is new since the checkpoint may hold already. */
static drs_status test_new_condition(drs_run *run, drs_error *err)
{
    if (!drs_due_stop_test(run, run->step))
        return DRS_OK;
    const drs_status status = drs_segment_take(run, &(drs_segment){0}, err);
    if (run->stop_met)
        run->recorded.checkpoint = DRS_NO_STEP;
    return status;
}

static bool has_output_that_halts(const drs_problem *problem)
{
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        if (drs_output_needs_halt(problem, output))
            return true;
    return false;
}

drs_status drs_loop_advance(drs_run *run, int64_t target, drs_error *err)
{
    run->loop->wants_return = false;
    drs_watch_poll(run, 0); /* a request during setup must not wait for a whole segment */
    const drs_request request = synchronise(run).request;
    drs_status status = branch_if_written(run, err);
    if (status == DRS_OK)
        status = drs_monitors_settle(run, err);
    if (status == DRS_OK)
        status = test_new_condition(run, err);
    if (status == DRS_OK && (request != DRS_GO_ON || run->loop->pace.is_resident ||
                             has_output_that_halts(run->problem) || run->step == target || drs_run_at_end(run)))
        status = end_segment(run, target, request, false, err);
    while (status == DRS_OK && run->step < target && !drs_run_at_end(run))
        status = take_next_segment(run, &target, err);
    return return_to_caller(run, status, err);
}

drs_status drs_loop_checkpoint(drs_run *run, drs_error *err)
{
    synchronise(run); /* the caller's own time is no part of any segment */
    drs_status status = branch_if_written(run, err);
    if (status == DRS_OK)
        status = drs_monitors_settle(run, err);
    return return_to_caller(run, status == DRS_OK ? record_step(run, true, false, true, err) : status, err);
}
