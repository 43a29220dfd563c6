/* What a run does about earlier files: it continues those of its own history, and moves the others out of the way. */
#include "io/results/state.h"

#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/restart_note.h"

#include <stdlib.h>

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

drs_status drs_results_survey(drs_results *results, const drs_restart *restart, drs_error *err)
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

static drs_status make_way(drs_results *results, int64_t step, drs_error *warning, drs_error *err)
{
    const drs_status status = drs_moves_make(&results->moves, step, warning, err);
    return status == DRS_OK ? drs_results_flush_series(results, err) : status;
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
