#include "run/leg.h"

#include "base/clock.h"
#include "run/inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OBSERVED_STEPS = 4096, /* of each output and of the monitors, in one leg */
    MOST_SAMPLE_BYTES = 96 << 20
};

typedef struct {
    drs_run *run;
    int64_t end;
    drs_observation *observations;
    int64_t count;
    drs_tally *tallies; /* of all the monitors' observations */
    int64_t tally_count;
} journey;

static int64_t limit_for_interval(int64_t every)
{
    return every > 0 && every < INT64_MAX / MOST_OBSERVED_STEPS ? every * MOST_OBSERVED_STEPS : INT64_MAX;
}

/* Without {step} in its name, each write replaces the last. */
static bool keeps_every_write(const drs_output *output)
{
    return strstr(output->file, DRS_STEP_MARK) != NULL;
}

int64_t drs_leg_step_limit(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    int64_t limit = drs_samples_step_limit(problem, MOST_SAMPLE_BYTES / (run->pace.is_resident ? 8 : 1));
    limit = drs_min(limit, limit_for_interval(problem->monitors.every));
    for (int output = 0; output < problem->output_count; output++)
        if (keeps_every_write(&problem->outputs[output]))
            limit = drs_min(limit, limit_for_interval(problem->outputs[output].every));
    return limit;
}

static bool is_last_step(const drs_run *run, int64_t step)
{
    return step == run->problem->steps || (run->stop_met && step == run->step);
}

static bool is_multiple(int64_t step, int64_t every)
{
    return every > 0 && step % every == 0;
}

static bool output_is_due(const journey *trip, int number, int64_t step)
{
    const drs_run *run = trip->run;
    const drs_output *output = &run->problem->outputs[number];
    if (step <= run->recorded.outputs[number])
        return false;
    if (is_last_step(run, step))
        return true;
    const bool is_replaced = step + output->every <= trip->end || is_last_step(run, trip->end);
    return is_multiple(step, output->every) && (keeps_every_write(output) || !is_replaced);
}

static bool row_is_due(const drs_run *run, int64_t step)
{
    return run->problem->monitors.count > 0 && step > run->recorded.row &&
           (step == 0 || is_multiple(step, run->problem->monitors.every) || is_last_step(run, step));
}

static bool stop_test_is_due(const drs_run *run, int64_t step)
{
    return step > run->step && is_multiple(step, run->problem->monitors.stop_every);
}

static int64_t next_multiple(int64_t step, int64_t every, int64_t limit)
{
    return every > 0 ? drs_min(limit, drs_round_up(step + 1, every)) : limit;
}

/* The next step at which anything may be due, or one past the end. */
static int64_t next_candidate(const journey *trip, int64_t step)
{
    const drs_problem *problem = trip->run->problem;
    int64_t next = next_multiple(step, problem->monitors.every, drs_max(trip->end, step + 1));
    for (int output = 0; output < problem->output_count; output++)
        next = next_multiple(step, problem->outputs[output].every, next);
    return next;
}

static drs_observation *add_observation(journey *trip, int64_t step, const drs_view *view)
{
    trip->observations = drs_grow(trip->observations, (size_t)trip->count, sizeof *trip->observations);
    trip->observations[trip->count] = (drs_observation){.step = step, .view = view};
    return &trip->observations[trip->count++];
}

static void list_observations(journey *trip, const drs_leg *leg)
{
    const drs_run *run = trip->run;
    const drs_problem *problem = run->problem;
    for (int64_t step = run->step; step <= trip->end; step = next_candidate(trip, step)) {
        if (row_is_due(run, step) || stop_test_is_due(run, step)) {
            add_observation(trip, step, &problem->monitors.view);
            trip->tally_count += problem->monitors.view.program.result_count;
        }
        for (int output = 0; leg->with_outputs && output < problem->output_count; output++)
            if (output_is_due(trip, output, step))
                add_observation(trip, step, &problem->outputs[output].view);
    }
    if (leg->with_checkpoint)
        add_observation(trip, trip->end, &problem->state);
}

static int output_of(const drs_problem *problem, const drs_view *view)
{
    int output = 0;
    while (&problem->outputs[output].view != view)
        output++;
    return output;
}

static drs_status open_sinks(journey *trip, drs_error *err)
{
    const drs_run *run = trip->run;
    const drs_problem *problem = run->problem;
    drs_tally *tallies = trip->tallies = drs_allocate((size_t)trip->tally_count, sizeof *tallies);
    drs_status status = DRS_OK;
    for (int64_t i = 0; status == DRS_OK && i < trip->count; i++) {
        drs_observation *observation = &trip->observations[i];
        drs_snapshot *snapshot = NULL;
        if (observation->view == &problem->monitors.view) {
            observation->tallies = tallies;
            tallies += observation->view->program.result_count;
        } else if (observation->view == &problem->state) {
            status = drs_results_begin_checkpoint(run->results, observation->step, &snapshot, err);
        } else {
            status = drs_results_begin_output(run->results, output_of(problem, observation->view), observation->step,
                                              &snapshot, err);
        }
        observation->sink = snapshot;
    }
    return status;
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    const journey *trip = context;
    const size_t bytes = (size_t)drs_box_cells(points) * drs_element_bytes(trip->run->problem->grid.real);
    drs_status status = DRS_OK;
    for (int result = 0; status == DRS_OK && result < observation->view->program.result_count; result++)
        status = drs_snapshot_write(observation->sink, result, points, (const char *)values + result * bytes, err);
    return status;
}

static drs_status take_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *err)
{
    (void)err;
    const journey *trip = context;
    drs_samples_put(&trip->run->samples, probes, probe_count, first_row, row_count, rows);
    return DRS_OK;
}

void drs_leg_poll(drs_run *run, double steps_ahead)
{
    if (!run->watcher)
        return;
    drs_progress progress = {.step = run->step + (int64_t)steps_ahead, .last_step = run->problem->steps};
    /* A leg under way may have compiled, which would spoil the rate of a short one. */
    const bool counts_leg = steps_ahead > 0 && !run->pace.is_resident;
    const double done = (double)(run->step - run->first_step) + (counts_leg ? steps_ahead : 0);
    const double in_leg_s = counts_leg ? drs_clock_s() - run->created_at_s - run->now_s : 0;
    const double spent_s = run->legs_s + in_leg_s;
    if (done > 0 && spent_s > 0) {
        const double all_s = run->now_s - run->setup_s - run->compiling_s + in_leg_s;
        progress.gcells_per_second = done * (double)drs_run_cells(run) / spent_s / 1e9;
        progress.seconds_left = ((double)(progress.last_step - run->first_step) - done) * all_s / done;
    }
    const drs_request request = run->watcher(run->watcher_context, &progress);
    if (request > run->request)
        run->request = request;
}

drs_status drs_leg_interrupt(const drs_run *run, drs_error *err)
{
    return DRS_FAIL(err, DRS_FAILED, "interrupted after step %" PRId64 ", with no [checkpoint] to resume from",
                    run->step);
}

/* Whoever asked for a stop should know if it will take a while, and what a kill would cost. */
static void announce_delay(const journey *trip, double steps_done)
{
    drs_run *run = trip->run;
    const int64_t steps = trip->end - run->step;
    const double left_s = steps > 0 ? drs_pace_expected_s(&run->pace, steps) * (1 - steps_done / (double)steps) : 0;
    if (run->has_answered_request || left_s < 1)
        return;
    run->has_answered_request = true;
    drs_say(&run->voice, DRS_MESSAGE_WARNING,
            "the fields are whole again at step %" PRId64 ", in about %s, and the run stops there; if it is killed "
            "sooner, it resumes from step %" PRId64,
            trip->end, drs_duration_phrase(left_s).text, drs_max(run->recorded.checkpoint, 0));
}

static drs_status report_progress(void *context, double steps_done, drs_error *err)
{
    const journey *trip = context;
    drs_run *run = trip->run;
    drs_leg_poll(run, steps_done);
    if (run->request == DRS_GO_ON || run->pace.is_resident)
        return DRS_OK;
    if (!run->problem->checkpoint.file)
        return run->request == DRS_QUIT ? drs_leg_interrupt(run, err) : DRS_OK;
    announce_delay(trip, steps_done);
    return DRS_OK;
}

static drs_status commit_monitors(const journey *trip, drs_error *err)
{
    drs_run *run = trip->run;
    drs_status status = DRS_OK;
    bool is_any_row = false;
    drs_inspect_join_tallies(run->comm, trip->tallies, trip->tally_count);
    for (int64_t i = 0; i < trip->count; i++) {
        const int64_t step = trip->observations[i].step;
        if (!trip->observations[i].tallies)
            continue;
        const bool holds = drs_problem_monitor(run->problem, step, trip->observations[i].tallies, run->monitors);
        run->monitored_step = step;
        const bool stops = holds && stop_test_is_due(run, step);
        if (stops || row_is_due(run, step)) {
            if (status == DRS_OK)
                status = drs_results_add_monitors(run->results, step, run->monitors, err);
            run->recorded.row = step;
            is_any_row = true;
        }
        run->stop_met |= stops;
    }
    return is_any_row ? drs_comm_agree(run->comm, status, err) : DRS_OK;
}

static drs_status commit_files(const journey *trip, drs_error *err)
{
    drs_run *run = trip->run;
    drs_status status = DRS_OK;
    for (int64_t i = 0; status == DRS_OK && i < trip->count; i++) {
        drs_observation *observation = &trip->observations[i];
        if (observation->view == &run->problem->state) {
            run->checkpoint = observation->sink;
        } else if (observation->sink) {
            status = drs_results_commit_output(run->results, observation->sink, err);
            run->recorded.outputs[output_of(run->problem, observation->view)] = observation->step;
        }
        observation->sink = NULL;
    }
    return status;
}

static drs_status commit(const journey *trip, drs_error *err)
{
    drs_run *run = trip->run;
    drs_status status = drs_samples_commit(&run->samples, run->comm, run->results, err);
    if (status == DRS_OK)
        status = commit_monitors(trip, err);
    if (status == DRS_OK)
        status = commit_files(trip, err);
    run->step = run->recorded.samples = trip->end;
    return status;
}

drs_status drs_leg_take(drs_run *run, const drs_leg *leg, drs_error *err)
{
    journey trip = {.run = run, .end = run->step + leg->steps};
    list_observations(&trip, leg);
    const drs_advance advance = {
        .first_step = run->step,
        .steps = leg->steps,
        .observations = trip.observations,
        .observation_count = trip.count,
        .sample_first_step = run->problem->probe_count > 0 && run->recorded.samples < run->step,
        .context = &trip,
        .take_piece = take_piece,
        .take_samples = take_samples,
        .progress = report_progress,
    };
    if (leg->steps == 0 && trip.count == 0 && !advance.sample_first_step)
        return DRS_OK;

    const double begin_s = drs_clock_s();
    drs_samples_begin(&run->samples, run->problem, run->step + !advance.sample_first_step, trip.end);
    drs_status status = open_sinks(&trip, err);
    const double advance_begin_s = drs_clock_s();
    if (status == DRS_OK)
        status = run->engine.table->advance(run->engine.state, &advance, err);
    const double advance_s = drs_clock_s() - advance_begin_s;
    if (status == DRS_OK)
        status = commit(&trip, err);
    run->files_s += drs_clock_s() - begin_s - advance_s;

    for (int64_t i = 0; i < trip.count; i++)
        drs_results_abandon(run->results, trip.observations[i].sink);
    free(trip.observations);
    free(trip.tallies);
    return status;
}
