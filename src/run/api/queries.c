/* The public calls that look at a run between its steps. */
#include "run/api/call.h"
#include "run/cases/cases.h"
#include "run/inspect.h"
#include "run/loop/loop.h"
#include "run/loop/monitors.h"
#include "run/start/working_folder.h"

int drs_run_rank(const drs_run *run)
{
    return drs_comm_rank(run->comm);
}

int drs_run_size(const drs_run *run, int64_t size[3])
{
    const drs_grid *grid = run->problem ? &run->problem->grid : &(drs_grid){0};
    size[0] = grid->size[0];
    size[1] = grid->size[grid->dimensions == 2 ? 2 : 1];
    size[2] = grid->size[grid->dimensions == 2 ? 1 : 2];
    return grid->dimensions;
}

int64_t drs_run_step(const drs_run *run)
{
    return run->step;
}

double drs_run_time(const drs_run *run)
{
    return run->problem ? drs_problem_time(run->problem, run->step) : 0;
}

int drs_run_is_over(const drs_run *run)
{
    return run->phase == DRS_PHASE_OVER;
}

static drs_status read_monitor(drs_run *run, const char *name, double *value, drs_error *err)
{
    if (drs_cases_have_finished(run))
        return drs_cases_monitor(run, name, value, err);
    if (!run->holds_fields)
        return drs_inspect_refuse(err);
    const int monitor = drs_inspect_find(run->problem->monitors.names, run->problem->monitors.count, name);
    if (monitor < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "no monitor is called %s", name);
    const drs_status status =
        run->monitors.step == run->step ? DRS_OK : drs_monitors_take(run, &run->engine, run->step, err);
    if (status == DRS_OK)
        *value = run->monitors.values[monitor];
    return drs_inspect_conclude(run, status, err);
}

drs_status drs_run_monitor(drs_run *run, const char *name, double *value, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, read_monitor(run, name, value, err));
}

static drs_status checkpoint(drs_run *run, drs_error *err)
{
    if (!run->holds_fields)
        return drs_inspect_refuse(err);
    if (run->problem->backward.checkpoint.file)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a backward run writes its checkpoints itself, on the way back");
    if (!run->problem->checkpoint.file)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the run file has no [checkpoint] section");
    const drs_status in_place = drs_working_folder_check(run, err);
    return in_place == DRS_OK ? drs_inspect_conclude(run, drs_loop_checkpoint(run, err), err) : in_place;
}

drs_status drs_run_checkpoint(drs_run *run, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, checkpoint(run, err));
}
