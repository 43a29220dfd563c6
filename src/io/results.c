#include "io/results.h"

#include "base/clock.h"
#include "base/guard.h"
#include "base/host.h"
#include "base/memory.h"
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/definition.h"
#include "io/checkpoint/restart_note.h"
#include "io/disk/files.h"
#include "io/hdf5/sealed.h"
#include "io/picture/picture.h"
#include "io/records/monitor_table.h"
#include "io/records/traces.h"
#include "io/series.h"
#include "io/staged.h"
#include "model/lower/confined.h"
#include "model/meaning.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A checkpoint on the way holds the records itself while they are this short, or a quarter of its fields. */
    SHORT_RECORDS_BYTES = 64 << 10
};

typedef struct {
    drs_claim *claim;
    drs_series *series;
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
    drs_moves moves; /* until the run begins */
    int64_t first_step;
    bool is_fresh, keeps_rows;

    char *definition;
    drs_journal *journal;       /* NULL until the records are long */
    drs_checkpoint_cause cause; /* of the next checkpoint */
    bool newest_is_damaged, has_checkpoint, may_have_old_journals;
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
        output->series = drs_series_create(problem, &problem->outputs[i], output->claim);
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
    if (status == DRS_OK && problem->monitors.count > 0 && (claim || results->keeps_rows))
        status = drs_monitor_table_create(problem, claim, &results->table, err);
    return status;
}

/* Takes the text over. */
static drs_status set_history(drs_results *results, char *history, drs_error *err)
{
    free(results->setting.history);
    results->setting.history = history;
    for (int i = 0; i < results->problem->receivers_count; i++)
        drs_traces_set_history(results->receivers[i].traces, history);
    return results->table ? drs_monitor_table_set_history(results->table, history, err) : DRS_OK;
}

static drs_status survey_outputs(drs_results *results, const drs_continuation *from, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int i = 0; i < results->problem->output_count && status == DRS_OK; i++)
        status = drs_series_survey(results->outputs[i].series, from, &results->moves, err);
    return status;
}

static drs_status resume_records(drs_results *results, const drs_restart *restart, const drs_continuation *from,
                                 drs_error *err)
{
    drs_h5 file = drs_restart_file(restart, err);
    drs_status status = DRS_OK;
    for (int i = 0; i < results->problem->receivers_count && status == DRS_OK; i++)
        status = drs_traces_resume(results->receivers[i].traces, &file, from, &results->moves, err);
    if (status == DRS_OK && results->table)
        status = drs_monitor_table_resume(results->table, &file, from, &results->moves, err);
    return status;
}

static drs_status survey_files(drs_results *results, const drs_restart *restart, drs_error *err)
{
    const drs_problem *problem = results->problem;
    drs_moves *moves = &results->moves;
    drs_continuation from = {.step = -1, .is_repeat = !results->is_fresh};
    if (restart)
        from = drs_restart_continuation(restart);
    const char *definition = results->definition ? results->definition : problem->definition;
    drs_status status = set_history(
        results, restart ? drs_format("%s", from.history) : drs_history_extend("", 0, drs_history_cause(definition)),
        err);
    from.history = results->setting.history;

    if (status == DRS_OK && problem->checkpoint.file)
        status = drs_checkpoint_survey(&problem->checkpoint, !from.is_repeat,
                                       restart ? drs_restart_path(restart) : NULL, moves, err);
    if (status == DRS_OK)
        status = survey_outputs(results, &from, err);
    for (int i = 0; i < problem->receivers_count && status == DRS_OK; i++)
        status = drs_moves_clear(moves, problem->receivers[i].file, DRS_FILE_RESULT, err);
    if (status == DRS_OK && problem->monitors.file)
        status = drs_moves_clear(moves, problem->monitors.file, DRS_FILE_TABLE, err);
    return status == DRS_OK && restart ? resume_records(results, restart, &from, err) : status;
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
    return drs_comm_agree(comm, results->is_writer ? survey_files(results, restart, err) : DRS_OK, err);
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
                             .outputs = drs_allocate((size_t)problem->output_count, sizeof(output_files)),
                             .receivers = drs_allocate((size_t)problem->receivers_count, sizeof(receiver_files)),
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

static drs_status flush_series(drs_results *results, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int i = 0; i < results->problem->output_count && status == DRS_OK; i++)
        status = drs_series_flush(results->outputs[i].series, err);
    return status;
}

static drs_status make_way(drs_results *results, int64_t step, drs_error *warning, drs_error *err)
{
    const drs_status status = drs_moves_make(&results->moves, step, warning, err);
    return status == DRS_OK ? flush_series(results, err) : status;
}

drs_status drs_results_begin(drs_results *results, drs_error *warning, drs_error *err)
{
    warning->message[0] = '\0';
    const drs_status status = results->is_writer ? make_way(results, results->first_step, warning, err) : DRS_OK;
    if (status == DRS_OK && results->is_writer && results->is_fresh && results->problem->checkpoint.file)
        drs_restart_note_remove(&results->problem->checkpoint);
    return drs_comm_agree(results->comm, status, err);
}

static drs_status branch(drs_results *results, int64_t first_step, uint64_t cause, drs_error *warning, drs_error *err)
{
    drs_status status = set_history(results, drs_history_extend(results->setting.history, first_step, cause), err);
    const drs_continuation from = {.history = results->setting.history, .step = first_step - 1, .is_at_home = true};
    if (status == DRS_OK)
        status = survey_outputs(results, &from, err);
    return status == DRS_OK ? make_way(results, drs_max(from.step, 0), warning, err) : status;
}

drs_status drs_results_branch(drs_results *results, int64_t first_step, uint64_t cause, drs_error *warning,
                              drs_error *err)
{
    warning->message[0] = '\0';
    return drs_comm_agree(results->comm, results->is_writer ? branch(results, first_step, cause, warning, err) : DRS_OK,
                          err);
}

drs_status drs_results_keep_retired(drs_results *results, drs_error *warning, drs_error *err)
{
    warning->message[0] = '\0';
    drs_status status = DRS_OK;
    for (int i = 0; results->is_writer && i < results->problem->output_count && status == DRS_OK; i++)
        status = drs_series_keep_retired(results->outputs[i].series, results->first_step, warning, err);
    return drs_comm_agree(results->comm, status, err);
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
    const output_files *output = &results->outputs[snapshot->spec.output];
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

static drs_status flush_traces(drs_results *results, drs_traces *traces, drs_error *err)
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
        status = flush_series(results, err);
    for (int i = 0; i < results->problem->receivers_count && status == DRS_OK; i++)
        status = drs_traces_finish(results->receivers[i].traces, err);
    return status;
}

drs_status drs_results_flush(drs_results *results, drs_error *err)
{
    return drs_comm_agree(results->comm, results->is_writer ? finish_files(results, err) : DRS_OK, err);
}

static int64_t records_bytes(const drs_results *results)
{
    int64_t bytes = results->table ? drs_monitor_table_bytes(results->table) : 0;
    for (int i = 0; i < results->problem->receivers_count; i++)
        bytes += drs_traces_bytes(results->receivers[i].traces);
    return bytes;
}

/* Copying all the records at every checkpoint would take quadratic time. */
static bool needs_journal(const drs_results *results)
{
    const drs_problem *problem = results->problem;
    const int64_t fields_bytes =
        drs_confined_values(problem, &problem->state) * (int64_t)drs_element_bytes(problem->grid.real);
    return results->cause == DRS_CHECKPOINT_ON_THE_WAY &&
           records_bytes(results) > drs_max(fields_bytes / 4, SHORT_RECORDS_BYTES);
}

static void describe_ending(const drs_results *results, drs_h5 *file)
{
    const drs_meanings meanings = drs_problem_meanings(results->problem);
    drs_h5_set(file, "/", DRS_MONITORS_MEANING, H5T_NATIVE_UINT64, 1, &meanings.monitors);
    drs_h5_set(file, "/", DRS_STOP_MEANING, H5T_NATIVE_UINT64, 1, &meanings.stop);
    if (results->cause >= DRS_CHECKPOINT_LAST_STEP)
        drs_h5_set(file, "/", DRS_FINISHED_MEANING, H5T_NATIVE_UINT64, 1, &meanings.records);
    if (results->cause == DRS_CHECKPOINT_STOP_MET)
        drs_sealed_put_text(file, DRS_STOPPED_BY_ARRAY, results->problem->monitors.stop_when);
    if (results->cause == DRS_CHECKPOINT_GAVE_UP)
        drs_sealed_put_text(file, DRS_GAVE_UP_ARRAY, "until");
}

/* Adds what is only known once the fields are in. */
static drs_status seal_checkpoint(const drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
                                  drs_journal *journal, drs_error *err)
{
    const drs_problem *problem = results->problem;
    const int64_t bytes =
        (int64_t)(2 * strlen(problem->text) + strlen(results->definition)) + (journal ? 0 : records_bytes(results));
    const int texts = 5, arrays = texts + problem->receivers_count * DRS_TRACES_ARRAYS;

    drs_h5 file = drs_h5_extend(snapshot->temporary.path, snapshot->path, arrays, bytes, err);
    for (int result = 0; result < problem->state.program.result_count; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", problem->state.names[result]);
        drs_sealed_set_checksum(&file, array, checksums[result]);
        free(array);
    }
    drs_sealed_put_text(&file, DRS_RUN_FILE_ARRAY, problem->text);
    drs_sealed_put_text(&file, DRS_DEFINITION_ARRAY, results->definition);
    describe_ending(results, &file);
    if (results->table)
        drs_monitor_table_save(results->table, &file, journal);
    drs_h5_create_group(&file, DRS_RECEIVERS_GROUP);
    for (int i = 0; i < problem->receivers_count; i++)
        drs_traces_save(results->receivers[i].traces, &file, journal);
    if (journal)
        drs_journal_sign(journal, &file);
    return drs_h5_close(&file);
}

/* A run that finds a job's last checkpoint may have nothing left to do, so the other files come first. At a job's first
 * checkpoint, the trace files cease to be those of an earlier run. */
static drs_status flush_before_checkpoint(drs_results *results, bool has_journal, drs_error *err)
{
    drs_status status = results->table ? drs_monitor_table_flush(results->table, err) : DRS_OK;
    if (status == DRS_OK && results->cause != DRS_CHECKPOINT_ON_THE_WAY)
        status = flush_series(results, err);
    const bool flushes_traces = !has_journal || !results->has_checkpoint;
    for (int i = 0; flushes_traces && i < results->problem->receivers_count && status == DRS_OK; i++)
        status = flush_traces(results, results->receivers[i].traces, err);
    return status;
}

static void clean_up_after_checkpoint(drs_results *results)
{
    const drs_checkpoint_spec *spec = &results->problem->checkpoint;
    if (!results->has_checkpoint) {
        drs_restart_note_remove(spec);
        drs_checkpoint_remove_retired(spec);
    }
    results->has_checkpoint = true;
    results->newest_is_damaged = false;
    if (results->cause != DRS_CHECKPOINT_ON_THE_WAY && results->journal) {
        drs_journal_destroy(results->journal);
        results->journal = NULL;
        results->may_have_old_journals = true;
    }
    if (results->may_have_old_journals) {
        drs_results_lock(results, true);
        results->may_have_old_journals = drs_journal_remove_unused(spec, results->journal) > 0;
        drs_results_unlock(results);
    }
}

static drs_status publish_checkpoint(drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
                                     drs_error *err)
{
    const drs_checkpoint_spec *spec = &results->problem->checkpoint;
    const bool has_journal = needs_journal(results);
    drs_status status = flush_before_checkpoint(results, has_journal, err);
    if (status == DRS_OK && has_journal && !results->journal)
        status = drs_journal_create(spec, &results->journal, err);
    if (status == DRS_OK) {
        drs_results_lock(results, true);
        status = seal_checkpoint(results, snapshot, checksums, has_journal ? results->journal : NULL, err);
        drs_results_unlock(results);
    }
    if (status == DRS_OK)
        status = drs_replace_prepare(snapshot->temporary.path, snapshot->path, err);
    if (status == DRS_OK && !drs_file_sync(snapshot->temporary.path))
        status = drs_file_fail(snapshot->path, err);
    /* A damaged one must not push out the sound one that this run came from. */
    if (status == DRS_OK && !results->newest_is_damaged)
        status = drs_checkpoint_rotate(spec, err);
    if (status == DRS_OK)
        status = drs_file_publish(snapshot->temporary.path, snapshot->path, err);
    if (status == DRS_OK)
        clean_up_after_checkpoint(results);
    return status;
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
        return publish_checkpoint(results, snapshot, sums->checksums, err);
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
    return status == DRS_OK && drs_traces_are_stale(traces) ? flush_traces(results, traces, err) : status;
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
