#include "run/loop/segment.h"

#include "base/clock.h"
#include "model/feedback.h"
#include "model/lower/confined.h"
#include "model/sections/reduced.h"
#include "run/inspect.h"
#include "run/loop/due.h"
#include "run/loop/monitors.h"
#include "run/loop/reduced.h"
#include "run/loop/spectra.h"
#include "run/loop/watch.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    drs_run *run;
    drs_observation *observations;
    int64_t count;
    drs_tally *tallies; /* of all the monitors' observations */
    int64_t tally_count;
    drs_soundness soundness;
    double files_since_s, engine_s;
} segment_state;

static int output_of(const drs_problem *problem, const drs_view *view)
{
    int output = 0;
    while (&problem->outputs[output].view != view)
        output++;
    return output;
}

static bool is_of_monitors(const drs_run *run, const drs_observation *observation)
{
    return observation->view == &run->problem->monitors.view;
}

static void provide_tallies(segment_state *state)
{
    const drs_view *view = &state->run->problem->monitors.view;
    for (int64_t i = 0; i < state->count; i++)
        state->tally_count += state->observations[i].view == view ? view->program.result_count : 0;
    drs_tally *next = state->tallies = drs_allocate((size_t)state->tally_count, sizeof *next);
    for (int64_t i = 0; i < state->count; i++)
        if (state->observations[i].view == view) {
            state->observations[i].tallies = next;
            next += view->program.result_count;
        }
}

static drs_status open_file(const drs_run *run, drs_observation *observation, drs_error *err)
{
    drs_snapshot *snapshot = NULL;
    drs_status status;
    if (observation->view == &run->problem->state) {
        observation->is_confined = true;
        drs_backlog_make_room_for_checkpoint(run->loop->backlog);
        status = drs_results_begin_checkpoint(run->results, observation->step, &snapshot, err);
    } else {
        const int output = output_of(run->problem, observation->view);
        observation->is_confined = drs_output_is_confined(&run->problem->outputs[output]);
        drs_backlog_make_room_for_output(run->loop->backlog, output);
        status = drs_results_begin_output(run->results, output, observation->step, &snapshot, err);
        if (status == DRS_OK && run->problem->outputs[output].reduced)
            status = drs_reduced_begin(run, &run->problem->outputs[output], NULL, observation, err);
    }
    observation->sink = snapshot;
    return status;
}

static drs_status open_sinks(segment_state *state, drs_error *err)
{
    provide_tallies(state);
    drs_status status = DRS_OK;
    for (int64_t i = 0; status == DRS_OK && i < state->count; i++)
        if (!is_of_monitors(state->run, &state->observations[i]))
            status = open_file(state->run, &state->observations[i], err);
    return status;
}

/* Streamed outputs are written before their fields are checked, so their own values have to vouch for them. */
static void check_piece(const drs_run *run, const drs_observation *observation, const void *values, int64_t count)
{
    int64_t *first_not_finite = &run->loop->first_not_finite[output_of(run->problem, observation->view)];
    if (observation->step < *first_not_finite && !drs_inspect_are_finite(run->problem->grid.real, values, count))
        *first_not_finite = observation->step;
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    const drs_run *run = context;
    if (observation->piece) {
        drs_reduced_add(observation->piece, observation->view, points, values);
        return DRS_OK;
    }
    const int results = (observation->part ? observation->part : observation->view)->program.result_count;
    const size_t bytes = (size_t)drs_box_cells(points) * drs_element_bytes(run->problem->grid.real);
    if (!run->loop->pace.is_resident && observation->view != &run->problem->state)
        check_piece(run, observation, values, results * drs_box_cells(points));
    drs_status status = DRS_OK;
    for (int result = 0; status == DRS_OK && result < results; result++)
        status = drs_snapshot_write(observation->sink, observation->part ? observation->part_results[result] : result,
                                    points, (const char *)values + result * bytes, err);
    return status;
}

static drs_status take_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *err)
{
    (void)err;
    const drs_run *run = context;
    drs_samples_put(run->loop->samples, probes, probe_count, first_row, row_count, rows);
    return DRS_OK;
}

static drs_status report_progress(void *context, double steps_done, drs_error *err)
{
    drs_run *run = context;
    const drs_status status = drs_backlog_poll(run->loop->backlog, err);
    return status == DRS_OK ? drs_watch_segment(run, steps_done, err) : status;
}

typedef struct {
    drs_results *results;
    int64_t step;
    double values[];
} row_job;

static drs_status record_row(void *argument, drs_error *err)
{
    const row_job *job = argument;
    return drs_results_add_monitors(job->results, job->step, job->values, err);
}

static void commit_row(drs_run *run, int64_t step)
{
    run->recorded.row = step;
    if (drs_comm_rank(run->comm) != 0)
        return;
    const size_t bytes = (size_t)run->problem->monitors.count * sizeof *run->monitors.values;
    row_job *job = drs_allocate(1, sizeof *job + bytes);
    *job = (row_job){run->results, step};
    memcpy(job->values, run->monitors.values, bytes);
    drs_lane_push(drs_backlog_recorder(run->loop->backlog), record_row, job);
}

static bool tallies_are_finite(const drs_observation *observation)
{
    for (int result = 0; result < observation->view->program.result_count; result++) {
        const drs_tally *tally = &observation->tallies[result];
        if (tally->nans || tally->positive_infinities || tally->negative_infinities)
            return false;
    }
    return true;
}

/* Those that the run has for that step. */
static void record_monitors(drs_run *run, int64_t step)
{
    const bool stops = run->monitors.stop_holds && drs_due_stop_test(run, step);
    if (stops || drs_due_row(run, step))
        commit_row(run, step);
    run->stop_met |= stops;
}

static void commit_monitors(const segment_state *state)
{
    drs_run *run = state->run;
    drs_comm_join_tallies(run->comm, state->tallies, state->tally_count);
    for (int64_t i = 0; i < state->count; i++) {
        const drs_observation *observation = &state->observations[i];
        const int64_t step = observation->step;
        if (!is_of_monitors(run, observation))
            continue;
        if (!drs_is_sound(state->soundness, step, tallies_are_finite(observation)))
            break;
        drs_monitors_note(run, step, observation->tallies);
        record_monitors(run, step);
    }
}

static void commit_outputs(const segment_state *state)
{
    drs_run *run = state->run;
    for (int64_t i = 0; i < state->count; i++) {
        drs_observation *observation = &state->observations[i];
        if (!observation->sink || observation->view == &run->problem->state)
            continue;
        const int output = output_of(run->problem, observation->view);
        int64_t *first_not_finite = &run->loop->first_not_finite[output];
        if (observation->piece && !drs_reduced_finish(run, &run->problem->outputs[output], observation))
            *first_not_finite = drs_min(*first_not_finite, observation->step);
        if (!drs_is_sound(state->soundness, observation->step, observation->step < *first_not_finite))
            continue;
        drs_backlog_add_output(run->loop->backlog, observation->sink, output, state->files_since_s);
        run->recorded.outputs[output] = observation->step;
        observation->sink = NULL;
    }
}

static bool samples_first_step(const drs_run *run)
{
    return run->problem->probe_count > 0 && run->recorded.samples < run->step;
}

/* Whether a record would be lost with the segment, which is the only reason to step on past a NaN. */
static bool has_records_before_end(const segment_state *state)
{
    const drs_run *run = state->run;
    const int64_t every = run->problem->probe_every;
    return (state->count > 0 && state->observations[0].step < run->loop->segment_end) ||
           (run->problem->probe_count > 0 && drs_round_up(run->recorded.samples + 1, every) < run->loop->segment_end);
}

/* Collective. Commits all records, or after a NaN those that are sound. */
static drs_status advance_engine(segment_state *state, const drs_segment *segment, drs_error *err)
{
    drs_run *run = state->run;
    const drs_advance advance = {
        .first_step = run->step,
        .steps = segment->steps,
        .iterations_before = run->loop->iterations_done,
        .observations = state->observations,
        .observation_count = state->count,
        .sample_first_step = samples_first_step(run),
        .context = run,
        .take_piece = take_piece,
        .take_samples = take_samples,
        .progress = report_progress,
        .stage_records = run->stage_records,
        .soundness = has_records_before_end(state) ? &state->soundness : NULL,
        .late_writer = segment->is_final ? NULL : drs_backlog_writer(run->loop->backlog),
    };
    for (int output = 0; output < run->problem->output_count; output++)
        run->loop->first_not_finite[output] = INT64_MAX;
    const double begin_s = drs_clock_s();
    const drs_status status = run->engine.table->advance(run->engine.state, &advance, err);
    state->engine_s = drs_clock_s() - begin_s;
    if (segment->steps > 0) /* files that were written on the way are timed from here */
        state->files_since_s = drs_clock_s();

    const bool salvages = status == DRS_NOT_FINITE && advance.soundness;
    if (salvages)
        drs_comm_reduce_int64(run->comm, DRS_COMM_MIN, run->loop->first_not_finite, (size_t)run->problem->output_count);
    if (status == DRS_OK || salvages) {
        drs_samples_compare(run->loop->samples);
        commit_monitors(state); /* first, since samples may read faces that read the new row */
        drs_samples_commit(run->loop->samples, state->soundness);
        commit_outputs(state);
    }
    return status;
}

static void move_to_end(const segment_state *state, const drs_segment *segment)
{
    drs_run *run = state->run;
    run->step = run->recorded.stop_test = run->recorded.samples = run->loop->segment_end;
    run->loop->iterations_done = 0;
    for (int s = 0; s < run->problem->stage_count; s++)
        run->gave_up |= run->stage_records[s].is_unmet;
    if (!segment->with_checkpoint)
        return;
    drs_observation *last = &state->observations[state->count - 1];
    run->loop->checkpoint = last->sink;
    run->loop->checkpoint_since_s = state->files_since_s;
    last->sink = NULL;
}

/* Collective. */
static drs_status write_by_itself(drs_run *run, int number, drs_error *err)
{
    const drs_output *output = &run->problem->outputs[number];
    const double begin_s = drs_clock_s();
    drs_snapshot *snapshot = NULL;
    drs_backlog_make_room_for_output(run->loop->backlog, number);
    drs_status status = drs_results_begin_output(run->results, number, run->step, &snapshot, err);
    run->times.files_s += drs_clock_s() - begin_s;
    if (status == DRS_OK)
        status =
            (output->spectrum ? drs_spectra_write : drs_reduced_write)(run, output, snapshot, report_progress, err);
    if (status != DRS_OK) {
        drs_results_abandon(run->results, snapshot);
        return status;
    }
    drs_backlog_add_output(run->loop->backlog, snapshot, number, begin_s);
    run->recorded.outputs[number] = run->step;
    return DRS_OK;
}

/* Collective. The outputs that cannot be observed as the fields pass. */
static drs_status write_at_halt(drs_run *run, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int number = 0; number < run->problem->output_count && status == DRS_OK; number++)
        if (drs_output_needs_halt(run->problem, &run->problem->outputs[number]) && drs_due_output(run, number))
            status = write_by_itself(run, number, err);
    return status;
}

drs_status drs_segment_take(drs_run *run, const drs_segment *segment, drs_error *err)
{
    drs_loop *loop = run->loop;
    loop->segment_end = run->step + segment->steps;
    /* If they were observed again, they would read their own row. */
    if (drs_feedback_has_row(run->problem, run->step)) {
        record_monitors(run, run->step);
        run->recorded.stop_test = run->step;
    }
    if (segment->steps == 0 && segment->with_outputs) {
        const drs_status status = write_at_halt(run, err);
        if (status != DRS_OK)
            return status;
    }
    const double begin_s = drs_clock_s();
    segment_state state = {
        .run = run, .soundness = {loop->segment_end, loop->segment_end + 1}, .files_since_s = begin_s};
    state.observations = drs_due_observations(run, segment, &state.count);
    if (segment->steps == 0 && state.count == 0 && !samples_first_step(run))
        return DRS_OK;

    drs_status status = drs_samples_begin(loop->samples, run->step + !samples_first_step(run), loop->segment_end, err);
    if (status == DRS_OK)
        status = open_sinks(&state, err);
    if (status == DRS_OK)
        status = advance_engine(&state, segment, err);
    if (status == DRS_OK)
        move_to_end(&state, segment);
    run->holds_fields &= status != DRS_STOPPED; /* in the middle of the segment */
    for (int64_t i = 0; i < state.count; i++) {
        drs_results_abandon(run->results, state.observations[i].sink);
        drs_reduced_release(&state.observations[i]);
    }
    free(state.observations);
    free(state.tallies);
    run->times.files_s += drs_clock_s() - begin_s - state.engine_s;
    return status;
}
