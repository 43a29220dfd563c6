#include "io/results.h"

#include "base/clock.h"
#include "base/guard.h"
#include "base/host.h"
#include "base/memory.h"
#include "io/checkpoint.h"
#include "io/definition.h"
#include "io/files.h"
#include "io/layout.h"
#include "io/monitor_table.h"
#include "io/picture.h"
#include "io/sealed.h"
#include "io/series.h"
#include "io/staged.h"
#include "io/traces.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    drs_claim *claim;
    drs_series *series; /* NULL for a picture */
} output_files;

typedef struct {
    drs_claim *claim;
    drs_traces *traces;
} receiver_files;

/* Claims, series, traces and the table exist on rank 0 only. */
struct drs_results {
    const drs_comm *comm;
    const drs_problem *problem;
    bool is_writer;
    drs_snapshot_setting setting;
    drs_snapshot *open_snapshots;
    pthread_mutex_t hdf5_lock; /* the library is seldom built for threads */

    output_files *outputs;
    receiver_files *receivers;
    drs_claim *table_claim, *checkpoint_claim;
    drs_monitor_table *table;
    char *definition;
    bool newest_is_damaged;
    bool stop_met; /* for the next checkpoint */
};

static drs_status create_files(drs_results *results, drs_error *err)
{
    const drs_problem *problem = results->problem;
    drs_status status = DRS_OK;
    if (problem->checkpoint.file && !results->checkpoint_claim)
        status = drs_claim_acquire(problem->checkpoint.file, &results->checkpoint_claim, err);
    for (int i = 0; i < problem->output_count && status == DRS_OK; i++) {
        output_files *output = &results->outputs[i];
        status = drs_claim_acquire(problem->outputs[i].file, &output->claim, err);
        if (!problem->outputs[i].is_picture)
            output->series = drs_series_create(problem, i, output->claim);
    }
    for (int i = 0; i < problem->receivers_count && status == DRS_OK; i++) {
        receiver_files *receivers = &results->receivers[i];
        status = drs_claim_acquire(problem->receivers[i].file, &receivers->claim, err);
        if (status == DRS_OK)
            status = drs_traces_create(problem, i, receivers->claim, &receivers->traces, err);
    }
    if (status == DRS_OK && problem->monitors.file)
        status = drs_claim_acquire(problem->monitors.file, &results->table_claim, err);
    drs_claim *claim = results->table_claim ? results->table_claim : results->checkpoint_claim;
    if (status == DRS_OK && problem->monitors.count > 0 && claim)
        status = drs_monitor_table_create(problem, claim, &results->table, err);
    return status;
}

/* Keeps an earlier record that this run would otherwise replace with one that starts at `step`. */
static drs_status set_aside(const char *path, int64_t step, drs_error *warning, drs_error *err)
{
    if (!path || !drs_file_may_exist(path))
        return DRS_OK;
    char *kept = drs_format("%s.before_%" PRId64, path, step);
    for (int copy = 2; drs_file_exists(kept); copy++) {
        free(kept);
        kept = drs_format("%s.before_%" PRId64 ".%d", path, step, copy);
    }
    const drs_status status = drs_file_publish(path, kept, err);
    const drs_error earlier = *warning;
    drs_error_set(warning, "%s%s%s has other columns than this run records, so it is now %s", earlier.message,
                  earlier.message[0] ? "\n" : "", path, kept);
    free(kept);
    return status;
}

static drs_status resume_files(drs_results *results, const drs_restart *restart, drs_error *warning, drs_error *err)
{
    const drs_problem *problem = results->problem;
    const int64_t step = drs_restart_step(restart);
    const bool is_last_step = step >= problem->steps || drs_restart_stop_met(restart);
    results->newest_is_damaged = drs_restart_is_fallback(restart);
    for (int i = 0; i < problem->output_count; i++)
        if (results->outputs[i].series)
            drs_series_resume(results->outputs[i].series, step, is_last_step);

    drs_h5 file = drs_restart_file(restart, err);
    drs_status status = DRS_OK;
    bool continued = false;
    for (int i = 0; i < problem->receivers_count && status == DRS_OK; i++) {
        status = drs_traces_resume(results->receivers[i].traces, &file, step, &continued, err);
        if (status == DRS_OK && !continued)
            status = set_aside(problem->receivers[i].file, step, warning, err);
    }
    if (status != DRS_OK || !results->table)
        return status;
    status = drs_monitor_table_resume(results->table, &file, step, is_last_step, &continued, err);
    return status == DRS_OK && !continued ? set_aside(problem->monitors.file, step, warning, err) : status;
}

/* Collective. */
static drs_status prepare(drs_results *results, const drs_restart *restart, drs_error *warning, drs_error *err)
{
    const drs_comm *comm = results->comm;
    drs_status status = drs_comm_agree(comm, results->is_writer ? create_files(results, err) : DRS_OK, err);
    if (restart && drs_restart_definition(restart))
        results->definition = drs_format("%s", drs_restart_definition(restart));
    else if (status == DRS_OK && results->problem->checkpoint.file)
        status = drs_definition_create(comm, results->problem, &results->definition, err);
    if (status != DRS_OK || !restart)
        return status;
    return drs_comm_agree(comm, results->is_writer ? resume_files(results, restart, warning, err) : DRS_OK, err);
}

drs_status drs_results_open(const drs_comm *comm, const drs_problem *problem, const drs_plan *plan,
                            const drs_restart *restart, drs_claim *checkpoint_claim, drs_results **out,
                            drs_error *warning, drs_error *err)
{
    drs_results *results = drs_allocate(1, sizeof *results);
    *results = (drs_results){.comm = comm,
                             .problem = problem,
                             .is_writer = drs_comm_rank(comm) == 0,
                             .setting = {comm, problem, plan, drs_write_queue_create()},
                             .checkpoint_claim = checkpoint_claim,
                             .outputs = drs_allocate((size_t)problem->output_count, sizeof(output_files)),
                             .receivers = drs_allocate((size_t)problem->receivers_count, sizeof(receiver_files))};
    pthread_mutex_init(&results->hdf5_lock, NULL);
    drs_h5_start(); /* a parallel HDF5 calls MPI as it starts, which only this thread may do */
    warning->message[0] = '\0';
    const drs_status status = prepare(results, restart, warning, err);
    if (status != DRS_OK) {
        drs_results_close(results);
        results = NULL;
    }
    *out = results;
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
                                    .view = &wanted->view,
                                    .pattern = wanted->file,
                                    .step = step,
                                    .output = output};
    return begin(results, results->outputs[output].claim, &spec, out, err);
}

drs_status drs_results_begin_checkpoint(drs_results *results, int64_t step, drs_snapshot **out, drs_error *err)
{
    const drs_snapshot_spec spec = {.kind = DRS_SNAPSHOT_CHECKPOINT,
                                    .view = &results->problem->state,
                                    .pattern = results->problem->checkpoint.file,
                                    .step = step};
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
    const output_files *output = &results->outputs[snapshot->spec.output];
    if (output->series) {
        const drs_status status = drs_file_publish(snapshot->temporary.path, snapshot->path, err);
        return status == DRS_OK ? drs_series_add(output->series, snapshot->spec.step, err) : status;
    }
    char *temporary = drs_claim_temporary(output->claim);
    const bool is_drawn = drs_picture_draw(results->problem, &results->problem->outputs[snapshot->spec.output],
                                           snapshot->spec.step, snapshot->temporary.path, temporary);
    const drs_status status =
        is_drawn ? drs_file_publish(temporary, snapshot->path, err) : drs_file_fail(snapshot->path, err);
    free(temporary);
    return status;
}

static drs_status flush_traces(drs_results *results, drs_traces *traces, drs_error *err)
{
    drs_results_lock(results, true);
    const drs_status status = drs_traces_flush(traces, err);
    drs_results_unlock(results);
    return status;
}

static drs_status flush_files(drs_results *results, bool is_final, drs_error *err)
{
    drs_status status = results->table ? drs_monitor_table_flush(results->table, err) : DRS_OK;
    for (int i = 0; i < results->problem->output_count && status == DRS_OK; i++)
        if (results->outputs[i].series)
            status = drs_series_flush(results->outputs[i].series, err);
    for (int i = 0; i < results->problem->receivers_count && status == DRS_OK; i++)
        status = is_final ? drs_traces_finish(results->receivers[i].traces, err)
                          : flush_traces(results, results->receivers[i].traces, err);
    return status;
}

drs_status drs_results_flush(drs_results *results, drs_error *err)
{
    return drs_comm_agree(results->comm, results->is_writer ? flush_files(results, true, err) : DRS_OK, err);
}

/* Adds what is only known once the fields are in. */
static drs_status seal_checkpoint(const drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
                                  drs_error *err)
{
    const drs_problem *problem = results->problem;
    const bool stop_met = results->stop_met;
    const char *condition = stop_met ? problem->monitors.stop_when : "";
    int64_t bytes = (int64_t)(strlen(problem->text) + strlen(results->definition) + strlen(condition));
    bytes += results->table ? drs_monitor_table_bytes(results->table) : 0;
    for (int i = 0; i < problem->receivers_count; i++)
        bytes += drs_traces_bytes(results->receivers[i].traces);
    const int texts = 4, arrays = texts + problem->receivers_count * DRS_TRACES_ARRAYS;

    drs_h5 file = drs_h5_extend(snapshot->temporary.path, snapshot->path, arrays, bytes, err);
    for (int result = 0; result < problem->state.program.result_count; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", problem->state.names[result]);
        drs_sealed_set_checksum(&file, array, checksums[result]);
        free(array);
    }
    drs_sealed_put_text(&file, DRS_RUN_FILE_ARRAY, problem->text);
    drs_sealed_put_text(&file, DRS_DEFINITION_ARRAY, results->definition);
    if (stop_met)
        drs_sealed_put_text(&file, DRS_STOPPED_BY_ARRAY, condition);
    if (results->table)
        drs_monitor_table_save(results->table, &file);
    drs_h5_create_group(&file, DRS_RECEIVERS_GROUP);
    for (int i = 0; i < problem->receivers_count; i++)
        drs_traces_save(results->receivers[i].traces, &file);
    return drs_h5_close(&file);
}

static drs_status publish_checkpoint(drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
                                     drs_error *err)
{
    /* A run that finds this checkpoint may have nothing left to do, so the other files come first. */
    drs_status status = flush_files(results, false, err);
    if (status == DRS_OK) {
        drs_results_lock(results, true);
        status = seal_checkpoint(results, snapshot, checksums, err);
        drs_results_unlock(results);
    }
    if (status == DRS_OK && !drs_file_sync(snapshot->temporary.path))
        status = drs_file_fail(snapshot->path, err);
    /* A damaged one must not push out the sound one that this run came from. */
    if (status == DRS_OK && !results->newest_is_damaged)
        status = drs_checkpoint_rotate(&results->problem->checkpoint, err);
    if (status == DRS_OK)
        status = drs_file_publish(snapshot->temporary.path, snapshot->path, err);
    if (status == DRS_OK) {
        results->newest_is_damaged = false;
        drs_checkpoint_remove_retired(&results->problem->checkpoint);
    }
    return status;
}

drs_status drs_results_retire_checkpoints(drs_results *results, const char *spared, drs_error *err)
{
    const drs_checkpoint_spec *spec = &results->problem->checkpoint;
    return drs_comm_agree(results->comm,
                          results->is_writer && spec->file ? drs_checkpoint_retire(spec, spared, err) : DRS_OK, err);
}

drs_status drs_results_sync(drs_snapshot *snapshot, drs_snapshot_sums *sums, drs_error *err)
{
    sums->points = snapshot->points_written;
    for (int result = 0; result < DRS_MAX_RESULTS; result++)
        sums->checksums[result] = snapshot->checksums[result];
    return drs_snapshot_sync(snapshot, err);
}

drs_status drs_results_publish(drs_results *results, const drs_snapshot *snapshot, const drs_snapshot_sums *sums,
                               drs_error *err)
{
    const int64_t points = drs_view_values(snapshot->spec.view);
    if (sums->points != points)
        return DRS_FAIL(err, DRS_FAILED, "internal error: %s got %" PRId64 " of its %" PRId64 " values", snapshot->path,
                        sums->points, points);
    if (snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT)
        return publish_checkpoint(results, snapshot, sums->checksums, err);
    return publish_output(results, snapshot, err);
}

void drs_results_end_history(drs_results *results, bool stop_met)
{
    results->stop_met = stop_met;
    if (results->table)
        drs_monitor_table_end_history(results->table);
    for (int i = 0; results->is_writer && i < results->problem->receivers_count; i++)
        drs_traces_end_history(results->receivers[i].traces);
}

drs_status drs_results_add_samples(drs_results *results, int receivers, int64_t step, const void *samples,
                                   drs_error *err)
{
    drs_traces *traces = results->receivers[receivers].traces;
    const drs_status status = drs_traces_add(traces, step, samples, err);
    return status == DRS_OK && drs_traces_are_stale(traces) ? flush_traces(results, traces, err) : status;
}

drs_status drs_results_add_monitors(drs_results *results, int64_t step, const double *values, drs_error *err)
{
    return results->table ? drs_monitor_table_add(results->table, step, values, err) : DRS_OK;
}
