#include "io/results/state.h"

#include "base/clock.h"
#include "base/guard.h"
#include "base/host.h"
#include "base/memory.h"
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/definition.h"
#include "io/disk/files.h"
#include "io/picture/picture.h"
#include "model/lower/confined.h"

#include <inttypes.h>
#include <stdlib.h>

static drs_status create_files(drs_results *results, drs_error *err)
{
    const drs_problem *problem = results->problem;
    drs_status status = DRS_OK;
    if (problem->checkpoint.file && !results->checkpoint_claim)
        status = drs_claim_acquire(problem->checkpoint.file, &results->checkpoint_claim, err);
    for (int i = 0; i < problem->output_count && status == DRS_OK; i++) {
        drs_output_files *output = &results->outputs[i];
        status = drs_claim_acquire(problem->outputs[i].file, &output->claim, err);
        output->series = drs_series_create(problem, &problem->outputs[i], output->claim);
    }
    for (int i = 0; i < problem->receivers_count && status == DRS_OK; i++) {
        drs_receiver_files *receivers = &results->receivers[i];
        status = drs_claim_acquire(problem->receivers[i].file, &receivers->claim, err);
        if (status == DRS_OK)
            status = drs_traces_create(problem, i, receivers->claim, &receivers->traces, err);
    }
    if (status == DRS_OK && problem->monitors.file)
        status = drs_claim_acquire(problem->monitors.file, &results->table_claim, err);
    drs_claim *claim = results->table_claim ? results->table_claim : results->checkpoint_claim;
    if (status == DRS_OK && problem->monitors.count > 0 && (claim || results->keeps_rows))
        status = drs_monitor_table_create(problem, claim, &results->table, err);
    return status;
}

/* The checksums of the inputs take a pass over them, which only a file that a run may go on from is worth. */
static bool needs_definition(const drs_problem *problem)
{
    bool is_needed = problem->checkpoint.file;
    for (int i = 0; i < problem->output_count; i++)
        is_needed |= !problem->outputs[i].is_picture;
    return is_needed;
}

/* Collective. */
static drs_status prepare(drs_results *results, const drs_restart *restart, drs_error *err)
{
    const drs_comm *comm = results->comm;
    drs_status status = drs_comm_agree(comm, results->is_writer ? create_files(results, err) : DRS_OK, err);
    if (restart) {
        results->definition = drs_format("%s", drs_restart_definition(restart));
        results->first_step = drs_restart_state(restart)->step;
        results->newest_is_damaged = drs_restart_is_fallback(restart);
    } else if (status == DRS_OK && needs_definition(results->problem)) {
        status = drs_definition_create(comm, results->problem, &results->definition, err);
    }
    if (status != DRS_OK)
        return status;
    return drs_comm_agree(comm, results->is_writer ? drs_results_survey(results, restart, err) : DRS_OK, err);
}

drs_status drs_results_open(const drs_results_setup *setup, drs_results **out, drs_error *err)
{
    const drs_problem *problem = setup->problem;
    drs_results *results = drs_allocate(1, sizeof *results);
    *results = (drs_results){.comm = setup->comm,
                             .problem = problem,
                             .is_writer = drs_comm_rank(setup->comm) == 0,
                             .setting = {setup->comm, problem, setup->plan, drs_write_queue_create(), NULL},
                             .checkpoint_claim = setup->checkpoint_claim,
                             .outputs = drs_allocate((size_t)problem->output_count, sizeof(drs_output_files)),
                             .receivers = drs_allocate((size_t)problem->receivers_count, sizeof(drs_receiver_files)),
                             .is_fresh = setup->is_fresh && !setup->restart,
                             .keeps_rows = setup->keeps_rows,
                             .may_have_old_journals = true};
    pthread_mutex_init(&results->hdf5_lock, NULL);
    drs_h5_start(); /* a parallel HDF5 calls MPI as it starts, which only this thread may do */
    const drs_status status = prepare(results, setup->restart, err);
    if (status != DRS_OK) {
        drs_results_close(results);
        results = NULL;
    }
    *out = results;
    return status;
}

drs_status drs_results_flush_series(drs_results *results, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int i = 0; i < results->problem->output_count && status == DRS_OK; i++)
        status = drs_series_flush(results->outputs[i].series, err);
    return status;
}

void drs_results_close(drs_results *results)
{
    if (!results)
        return;
    while (results->open_snapshots)
        drs_results_abandon(results, results->open_snapshots);
    drs_write_queue_destroy(results->setting.queue);
    for (int i = 0; i < results->problem->output_count; i++) {
        drs_series_destroy(results->outputs[i].series);
        drs_claim_release(results->outputs[i].claim);
    }
    for (int i = 0; i < results->problem->receivers_count; i++) {
        drs_traces_destroy(results->receivers[i].traces);
        drs_claim_release(results->receivers[i].claim);
    }
    drs_monitor_table_destroy(results->table);
    drs_claim_release(results->table_claim);
    drs_claim_release(results->checkpoint_claim);
    pthread_mutex_destroy(&results->hdf5_lock);
    drs_moves_release(&results->moves);
    drs_journal_destroy(results->journal);
    free(results->setting.history);
    free(results->definition);
    free(results->receivers);
    free(results->outputs);
    free(results);
}

bool drs_results_lock(drs_results *results, bool waits)
{
    for (const double since_s = drs_clock_s(); pthread_mutex_trylock(&results->hdf5_lock) != 0;) {
        if (!waits)
            return false;
        drs_guard_follow_workers(); /* a thread that escaped never unlocks */
        drs_host_pause(drs_clock_s() - since_s);
    }
    return true;
}

void drs_results_unlock(drs_results *results)
{
    pthread_mutex_unlock(&results->hdf5_lock);
}

static drs_status begin(drs_results *results, drs_claim *claim, const drs_snapshot_spec *spec, drs_snapshot **out,
                        drs_error *err)
{
    drs_results_lock(results, true);
    const drs_status status = drs_snapshot_create(&results->setting, claim, spec, out, err);
    drs_results_unlock(results);
    if (status == DRS_OK) {
        (*out)->next = results->open_snapshots;
        results->open_snapshots = *out;
    }
    return status;
}

drs_status drs_results_begin_output(drs_results *results, int output, int64_t step, drs_snapshot **out, drs_error *err)
{
    const drs_output *wanted = &results->problem->outputs[output];
    const drs_snapshot_spec spec = {.kind = wanted->is_picture ? DRS_SNAPSHOT_PICTURE : DRS_SNAPSHOT_OUTPUT,
                                    .view = drs_output_file_view(wanted),
                                    .pattern = wanted->file,
                                    .step = step,
                                    .output = output,
                                    .is_confined = drs_output_is_confined(wanted)};
    return begin(results, results->outputs[output].claim, &spec, out, err);
}

drs_status drs_results_begin_checkpoint(drs_results *results, int64_t step, drs_snapshot **out, drs_error *err)
{
    const drs_snapshot_spec spec = {.kind = DRS_SNAPSHOT_CHECKPOINT,
                                    .view = &results->problem->state,
                                    .pattern = results->problem->checkpoint.file,
                                    .step = step,
                                    .is_confined = true};
    return begin(results, results->checkpoint_claim, &spec, out, err);
}

void drs_results_abandon(drs_results *results, drs_snapshot *snapshot)
{
    drs_snapshot **link = &results->open_snapshots;
    while (*link && *link != snapshot)
        link = &(*link)->next;
    if (*link)
        *link = (*link)->next;
    drs_snapshot_destroy(snapshot);
}

static drs_status publish_output(const drs_results *results, const drs_snapshot *snapshot, drs_error *err)
{
    const drs_output_files *output = &results->outputs[snapshot->spec.output];
    if (snapshot->spec.kind == DRS_SNAPSHOT_OUTPUT) {
        const drs_status status = drs_replace(snapshot->temporary.path, snapshot->path, err);
        return status == DRS_OK ? drs_series_add(output->series, snapshot->spec.step, err) : status;
    }
    char *temporary = drs_claim_temporary(snapshot->own_claim ? snapshot->own_claim : output->claim);
    const bool is_drawn = drs_picture_draw(results->problem, &results->problem->outputs[snapshot->spec.output],
                                           snapshot->spec.step, snapshot->temporary.path, temporary);
    const drs_status status =
        is_drawn ? drs_replace(temporary, snapshot->path, err) : drs_file_fail(snapshot->path, err);
    free(temporary);
    return status;
}

drs_status drs_results_flush_traces(drs_results *results, drs_traces *traces, drs_error *err)
{
    drs_results_lock(results, true);
    const drs_status status = drs_traces_flush(traces, err);
    drs_results_unlock(results);
    return status;
}

static drs_status finish_files(drs_results *results, drs_error *err)
{
    drs_status status = results->table ? drs_monitor_table_flush(results->table, err) : DRS_OK;
    if (status == DRS_OK)
        status = drs_results_flush_series(results, err);
    for (int i = 0; i < results->problem->receivers_count && status == DRS_OK; i++)
        status = drs_traces_finish(results->receivers[i].traces, err);
    return status;
}

drs_status drs_results_flush(drs_results *results, drs_error *err)
{
    return drs_comm_agree(results->comm, results->is_writer ? finish_files(results, err) : DRS_OK, err);
}

drs_status drs_results_sync(drs_snapshot *snapshot, drs_snapshot_sums *sums, drs_error *err)
{
    sums->points = snapshot->points_written;
    const int count = snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT ? snapshot->spec.view->program.result_count : 0;
    for (int result = 0; result < count; result++)
        sums->checksums[result] = snapshot->checksums[result];
    return drs_snapshot_sync(snapshot, err);
}

drs_status drs_results_publish(drs_results *results, const drs_snapshot *snapshot, const drs_snapshot_sums *sums,
                               drs_error *err)
{
    const drs_view *view = snapshot->spec.view;
    const int64_t points =
        snapshot->spec.is_confined ? drs_confined_values(results->problem, view) : drs_view_values(view);
    if (sums->points != points)
        return DRS_FAIL(err, DRS_FAILED, "internal error: %s got %" PRId64 " of its %" PRId64 " values", snapshot->path,
                        sums->points, points);
    if (snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT)
        return drs_results_publish_checkpoint(results, snapshot, sums->checksums, err);
    return publish_output(results, snapshot, err);
}

void drs_results_mark(drs_results *results, drs_checkpoint_cause cause)
{
    results->cause = cause;
    if (results->table)
        drs_monitor_table_mark(results->table);
    for (int i = 0; results->is_writer && i < results->problem->receivers_count; i++)
        drs_traces_mark(results->receivers[i].traces);
}

drs_status drs_results_add_samples(drs_results *results, int receivers, int64_t step, const void *samples,
                                   drs_error *err)
{
    drs_traces *traces = results->receivers[receivers].traces;
    const drs_status status = drs_traces_add(traces, step, samples, err);
    return status == DRS_OK && drs_traces_are_stale(traces) ? drs_results_flush_traces(results, traces, err) : status;
}

drs_status drs_results_add_monitors(drs_results *results, int64_t step, const double *values, drs_error *err)
{
    return results->table ? drs_monitor_table_add(results->table, step, values, err) : DRS_OK;
}

int64_t drs_results_count_rows(const drs_results *results, int receivers)
{
    if (receivers >= 0)
        return drs_traces_count(results->receivers[receivers].traces);
    if (results->table)
        return drs_monitor_table_count(results->table);
    return results->problem->monitors.count == 0 ? 0 : -1;
}

drs_status drs_results_read_rows(const drs_results *results, int receivers, int64_t *steps, double *times, void *values,
                                 drs_error *err)
{
    return receivers >= 0 ? drs_traces_read(results->receivers[receivers].traces, steps, times, values, err)
                          : drs_monitor_table_read(results->table, steps, times, values, err);
}
