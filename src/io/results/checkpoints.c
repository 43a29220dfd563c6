/* Makes a checkpoint of a snapshot whose fields are on disk: adds the records, and gives it its name. */
#include "io/results/state.h"

#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/restart_note.h"
#include "io/disk/files.h"
#include "io/hdf5/sealed.h"
#include "model/lower/confined.h"
#include "model/meaning.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A checkpoint on the way holds the records itself while they are this short, or a quarter of its fields. */
    SHORT_RECORDS_BYTES = 64 << 10
};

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
        status = drs_results_flush_series(results, err);
    const bool flushes_traces = !has_journal || !results->has_checkpoint;
    for (int i = 0; flushes_traces && i < results->problem->receivers_count && status == DRS_OK; i++)
        status = drs_results_flush_traces(results, results->receivers[i].traces, err);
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

drs_status drs_results_publish_checkpoint(drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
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
