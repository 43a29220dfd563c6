/* The public calls that take the place of running. */
#include "base/clock.h"
#include "kernel/tune/tune.h"
#include "model/lower/operations.h"
#include "plan/cluster.h"
#include "run/api/call.h"
#include "run/backward/backward.h"
#include "run/cases/cases.h"
#include "run/check/stability.h"
#include "run/report.h"
#include "run/start/destination.h"
#include "run/start/setup.h"
#include "run/summary.h"

#include <stdlib.h>

enum {
    MOST_SCANNED_CELLS = 1 << 28 /* per rank: a second or two of reading */
};

static drs_status check_unused(const drs_run *run, drs_error *err)
{
    if (run->phase != DRS_PHASE_LOADED)
        return DRS_FAIL(err, DRS_BAD_INPUT, "planning and tuning need a run that is loaded and has not begun");
    if (run->options.verify || run->options.trace || run->options.emit)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "nothing runs, so --verify, --trace and --emit have no effect");
    return DRS_OK;
}

static drs_status check_inputs(drs_run *run, drs_error *err)
{
    const bool scans = drs_run_cells(run) / drs_comm_size(run->comm) <= MOST_SCANNED_CELLS;
    const drs_status status = scans ? drs_origin_scan(run->comm, &run->origin, err) : DRS_OK;
    return status == DRS_OK ? drs_stability_check(run->comm, &run->origin, err) : status;
}

static drs_status plan_for_cluster(drs_run *run, const char *path, drs_error *err)
{
    drs_status status = DRS_OK;
    if (drs_comm_rank(run->comm) == 0) {
        drs_machine machine;
        status = drs_cluster_read(path, run->problem, &machine, err);
        if (status == DRS_OK)
            status = drs_plan_make(run->problem, &machine, run->problem->steps - run->step, &run->plan, err);
    }
    drs_comm_broadcast(run->comm, &run->plan, sizeof run->plan, 0);
    run->hardware.backend = run->plan.machine.device.is_gpu ? DRS_BACKEND_CUDA : DRS_BACKEND_CPU;
    status = drs_comm_agree(run->comm, status, err);
    return status == DRS_OK ? drs_backward_plan(run, err) : status;
}

static drs_status show_plan(drs_run *run, drs_error *err)
{
    const drs_plan *plan = &run->plan;
    drs_summary_start(run);
    char *text = drs_run_is_interpreted(run)
                     ? drs_format("The interpreter needs %.3g MB on rank 0, and roughly %s",
                                  (double)plan->host_bytes / 1e6, drs_duration_phrase(plan->stepping_s).text)
                     : drs_plan_describe(run->problem, plan);
    drs_say(&run->messenger, DRS_MESSAGE_ANSWER, "%s", text);
    free(text);
    drs_backward_describe(run, DRS_MESSAGE_ANSWER);

    run->times.setup_s = drs_clock_s() - run->times.created_at_s;
    const drs_sweep_figures expected = {.exchange_steps = drs_plan_steps_between_exchanges(plan, 1),
                                        .bytes = plan->traffic,
                                        .peak_device_bytes = plan->device_bytes,
                                        .peak_host_bytes = plan->host_bytes};
    return drs_report_write(run, &expected, DRS_OK, err);
}

static drs_status plan_only(drs_run *run, const char *cluster_path, drs_error *err)
{
    drs_status status = check_unused(run, err);
    if (status != DRS_OK)
        return status;
    if (drs_run_has_cases(run) && !cluster_path)
        return drs_run_close(run, drs_cases_plan(run, err), err);
    status = drs_destination_check(run, run->options.report, cluster_path, err);
    if (status == DRS_OK && run->options.restart)
        status = drs_setup_restart(run, err);
    if (status == DRS_OK)
        status = drs_problem_check_signals(run->problem, err);
    if (status == DRS_OK)
        status = check_inputs(run, err);
    if (status == DRS_OK)
        status = cluster_path ? plan_for_cluster(run, cluster_path, err) : drs_setup_plan(run, err);
    if (status == DRS_OK)
        status = show_plan(run, err);
    return drs_run_close(run, status, err);
}

drs_status drs_run_plan(drs_run *run, const char *cluster_path, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, plan_only(run, cluster_path, err));
}

static drs_status expand_only(drs_run *run, const char *path, drs_error *err)
{
    char *text = NULL;
    drs_status status = DRS_OK;
    if (drs_comm_rank(run->comm) == 0)
        status = drs_problem_expand(path, run->options.overrides, run->options.override_count, &drs_input_readers,
                                    &text, err);
    if (text)
        drs_say(&run->messenger, DRS_MESSAGE_ANSWER, "%s", text);
    free(text);
    return drs_comm_agree(run->comm, status, err);
}

drs_status drs_run_expand(drs_run *run, const char *path, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, expand_only(run, path, err));
}

static void show_choice(const drs_run *run, const char *title, const drs_kernel_choice *choice)
{
    drs_say(&run->messenger, DRS_MESSAGE_ANSWER, "%s %.4g GCell/s with strategy %s, depth %d, tile %d x %d", title,
            choice->cells_per_s / 1e9, drs_strategy_name(choice->strategy), choice->depth, choice->width,
            choice->height);
}

static drs_status tune_operation(const drs_run *run, const drs_operation *operation, const char *table_path,
                                 drs_error *err)
{
    const char *title = operation->stage->title;
    drs_device *device = run->hardware.devices[0];
    drs_say(&run->messenger, DRS_MESSAGE_NOTE, "Tuning %s%s%s on %s", title ? title : "", title ? " of " : "",
            run->problem->path, drs_device_describe(device)->name);
    drs_tuning tuning;
    const drs_status status = drs_kernel_tune(operation->problem, device, table_path, &tuning, err);
    if (status != DRS_OK)
        return status;
    drs_say(&run->messenger, DRS_MESSAGE_NOTE, "Checked and timed %d of %d kernel shapes", tuning.timed, tuning.listed);
    show_choice(run, "Untuned:", &tuning.modelled);
    show_choice(run, "Best:   ", &tuning.best);
    if (!tuning.remembered)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING,
                "later runs will not use this result, because the cache cannot be written: set XDG_CACHE_HOME");
    return DRS_OK;
}

/* On one rank, whose device is then undisturbed. The others find the result in the cache. */
static drs_status tune(const drs_run *run, const char *table_path, drs_error *err)
{
    if (drs_run_is_interpreted(run))
        return DRS_FAIL(err, DRS_BAD_INPUT, "the reference interpreter has no kernels to tune: change machine.backend");
    if (table_path && run->problem->stage_count > 1)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "a table holds the shapes of one stage's kernels: give --tune without a file");
    drs_operations operations = drs_operations_of(run->problem);
    drs_status status = DRS_OK;
    for (int o = 0; o < operations.count && status == DRS_OK; o++)
        status = tune_operation(run, &operations.items[o], table_path, err);
    drs_operations_release(&operations);
    return status;
}

static drs_status tune_only(drs_run *run, const char *table_path, drs_error *err)
{
    drs_status status = check_unused(run, err);
    if (status != DRS_OK)
        return status;
    if (run->options.report)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "tuning writes no report: --tune=TABLE.csv gives its figures");
    status = drs_destination_check(run, table_path, NULL, err);
    if (status == DRS_OK)
        status = drs_hardware_open(run->comm, &run->problem->machine, &run->messenger, &run->hardware, err);
    if (status == DRS_OK)
        status = drs_comm_agree(run->comm, drs_comm_rank(run->comm) == 0 ? tune(run, table_path, err) : DRS_OK, err);
    return drs_run_close(run, status, err);
}

drs_status drs_run_tune(drs_run *run, const char *table_path, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, tune_only(run, table_path, err));
}
