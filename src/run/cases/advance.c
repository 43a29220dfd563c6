/* The loop over the batches: when a checkpoint is written, and when the run stops. */
#include "base/clock.h"
#include "base/host.h"
#include "io/cases/waiting.h"
#include "run/cases/batch.h"
#include "run/cases/cases.h"

#include <math.h>
#include <stdlib.h>

/* A batch begins only if this many times the longest so far is left of the job's time. */
static const double time_margin = 1.25;

/* Collective. Returns the time since the last call. */
static double synchronise(drs_run *run)
{
    drs_batches *batches = run->batches;
    /* DRS_RETURN is the mildest of the requests. */
    const bool returns = batches->request == DRS_RETURN;
    double most[] = {drs_clock_s() - run->times.created_at_s, returns ? 0 : batches->request, returns};
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, most, sizeof most / sizeof *most);
    const double elapsed_s = most[0] - batches->now_s;
    batches->now_s = most[0];
    batches->request = most[1] > 0 ? (drs_request)most[1] : most[2] > 0 ? DRS_RETURN : DRS_GO_ON;
    return elapsed_s;
}

static void start_clocks(drs_run *run)
{
    drs_batches *batches = run->batches;
    const drs_cases *cases = run->problem->cases;
    batches->request = DRS_GO_ON;
    synchronise(run);
    batches->saved_at_s = batches->now_s;
    batches->limit_s = cases->walltime_s > 0 ? cases->walltime_s : INFINITY;
    if (drs_comm_rank(run->comm) == 0 && cases->checkpoint.file)
        batches->limit_s = fmin(batches->limit_s, batches->now_s + drs_host_time_left_s());
    drs_comm_broadcast(run->comm, &batches->limit_s, sizeof batches->limit_s, 0);
}

static bool checkpoint_is_due(const drs_run *run)
{
    const drs_batches *batches = run->batches;
    const drs_checkpoint_spec *spec = &run->problem->cases->checkpoint;
    return batches->progress.finished - batches->saved >= spec->every_steps &&
           batches->now_s - batches->saved_at_s >= spec->every_s;
}

static drs_status save(drs_run *run, drs_error *err)
{
    drs_batches *batches = run->batches;
    if (!run->problem->cases->checkpoint.file || batches->saved == batches->progress.finished)
        return DRS_OK;
    const drs_status status = drs_case_checkpoint_write(&batches->progress, err);
    if (status == DRS_OK && drs_comm_rank(run->comm) == 0)
        drs_waiting_remove(&batches->progress, batches->saved, batches->progress.finished);
    if (status == DRS_OK)
        batches->saved = batches->progress.finished;
    batches->saved_at_s = batches->now_s;
    return status;
}

static bool is_finished(const drs_run *run)
{
    return run->batches->progress.finished == run->problem->cases->rows->count;
}

static bool must_stop(const drs_batches *batches)
{
    return batches->request != DRS_GO_ON ||
           (batches->count > 0 && batches->now_s + time_margin * batches->longest_s > batches->limit_s);
}

/* Until all have finished, one fails, or the run must stop. What has finished by then is in the checkpoint. */
static drs_status take_batches(drs_run *run, drs_error *err)
{
    drs_batches *batches = run->batches;
    drs_status status = DRS_OK;
    while (status == DRS_OK && !is_finished(run) && !must_stop(batches)) {
        bool is_sound = true;
        status = drs_take_batch(run, &is_sound, err);
        double elapsed_s = synchronise(run);
        drs_error ignored; /* beside the failure that came first */
        if (status == DRS_OK && checkpoint_is_due(run))
            status = save(run, err);
        else if (status != DRS_OK && is_sound)
            save(run, &ignored);
        if (batches->summaries && batches->summaries[0] &&
            is_sound) /* only now, so that a kill loses no case that was announced */
            drs_say(&run->messenger, DRS_MESSAGE_NOTE, "%s", batches->summaries);
        free(batches->summaries);
        batches->summaries = NULL;
        elapsed_s += synchronise(run);
        batches->count++;
        batches->all_s += elapsed_s;
        batches->longest_s = fmax(batches->longest_s, elapsed_s);
    }
    return status == DRS_OK ? save(run, err) : status;
}

static drs_status write_results(drs_run *run, drs_error *err)
{
    drs_batches *batches = run->batches;
    drs_case_table *table = batches->progress.table;
    drs_status status = drs_comm_agree(run->comm, table ? drs_case_table_add(table, "", 0, err) : DRS_OK, err);
    if (status == DRS_OK)
        status = drs_sums_write_outputs(&batches->progress.sums, batches->results, err);
    return status;
}

static drs_status stop(const drs_run *run, drs_error *err)
{
    const drs_batches *batches = run->batches;
    const drs_cases *cases = run->problem->cases;
    int finished = batches->progress.finished;
    for (int row = finished; row < cases->rows->count; row++)
        finished += batches->progress.waits[row];
    if (!cases->checkpoint.file)
        return DRS_FAIL(err, DRS_FAILED, "interrupted after %d of %d cases, with no [checkpoint] to resume from",
                        finished, cases->rows->count);
    return DRS_FAIL(err, DRS_STOPPED, "stopped %s after %d of %d cases%s%s",
                    batches->request == DRS_GO_ON ? "before the time limit" : "on request", finished,
                    cases->rows->count, finished > 0 ? ", with a checkpoint in " : "",
                    finished > 0 ? cases->checkpoint.file : "");
}

drs_status drs_cases_advance(drs_run *run, drs_error *err)
{
    const drs_batches *batches = run->batches;
    const char *checkpoint = run->problem->cases->checkpoint.file;
    start_clocks(run);
    drs_status status = take_batches(run, err);
    if (status == DRS_OK && !is_finished(run) && batches->request == DRS_RETURN)
        return DRS_OK;
    if (status == DRS_OK)
        status = is_finished(run) ? write_results(run, err) : stop(run, err);
    else if (batches->saved > 0)
        drs_error_set(err, "%s\nThe cases up to number %d are kept in %s", err->message, batches->saved, checkpoint);

    drs_error warning = {""}, ignored; /* a file that stays retired is not lost */
    if (!checkpoint || is_finished(run))
        drs_results_keep_retired(batches->results, &warning, &ignored);
    drs_pass_on(&run->messenger, &warning);
    return drs_run_close(run, status, err);
}
