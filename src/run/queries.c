/* The public calls that look at a run, or change it, between its steps. */
#include "run/inspect.h"
#include "run/loop.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int find_name(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

static drs_status no_fields(drs_error *err)
{
    return DRS_FAIL(err, DRS_BAD_INPUT, "the run holds no fields: it has not begun, has failed, or had nothing to do");
}

/* The engine cannot go on after a failure. */
static drs_status checked(drs_run *run, drs_status status, const drs_error *err)
{
    if (status == DRS_OK)
        return status;
    run->holds_fields = false;
    return drs_run_close(run, status, err);
}

/* A box of one result of problem->state. */
typedef struct {
    int result;
    drs_box cells;
} field_part;

static drs_status find_part(const drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                            field_part *part, drs_error *err)
{
    if (!run->holds_fields)
        return no_fields(err);
    const drs_problem *problem = run->problem;
    part->result = find_name(problem->state.names, problem->state.program.result_count, field);
    if (part->result < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "no updated field is called %s", field);

    const drs_box cells = problem->grid.dimensions == 2
                              ? (drs_box){{low[0], 0, low[1]}, {high[0], 1, high[1]}}
                              : (drs_box){{low[0], low[1], low[2]}, {high[0], high[1], high[2]}};
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (cells.low[axis] < 0 || cells.high[axis] <= cells.low[axis] || cells.high[axis] > problem->grid.size[axis])
            return DRS_FAIL(err, DRS_BAD_INPUT, "the box of %s is empty, or reaches outside the grid", field);
    part->cells = cells;
    return DRS_OK;
}

drs_status drs_run_read(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3], double *values,
                        drs_error *err)
{
    field_part part;
    const drs_status status = find_part(run, field, low, high, &part, err);
    if (status != DRS_OK)
        return status;
    return checked(run, drs_inspect_box(run, &run->engine, part.result, &part.cells, values, err), err);
}

/* In the run's precision, in a block to free(). NULL if any is not finite there. */
static void *to_reals(drs_element real, const double *values, int64_t count)
{
    void *reals = drs_allocate((size_t)count, drs_element_bytes(real));
    for (int64_t i = 0; i < count; i++) {
        if (real == DRS_FLOAT32)
            ((float *)reals)[i] = (float)values[i];
        else
            ((double *)reals)[i] = values[i];
        if (!isfinite(drs_element_at(real, reals, i))) {
            free(reals);
            return NULL;
        }
    }
    return reals;
}

drs_status drs_run_write(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                         const double *values, drs_error *err)
{
    field_part part;
    drs_status status = find_part(run, field, low, high, &part, err);
    if (status != DRS_OK)
        return status;
    if (run->phase != DRS_PHASE_RUNNING || run->options.verify)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a field cannot be written once the run is over, or while it is verified");

    void *reals = to_reals(run->problem->grid.real, values, drs_box_cells(&part.cells));
    status = reals ? DRS_OK : DRS_FAIL(err, DRS_BAD_INPUT, "a value for %s is NaN or infinite", field);
    status = drs_comm_agree(run->comm, status, err);
    if (status == DRS_OK) {
        const drs_program *state = &run->problem->state.program;
        const int number = state->arrays[state->results[part.result]].field;
        status = checked(run, run->engine.table->store(run->engine.state, number, &part.cells, reals, err), err);
        run->monitored_step = DRS_NO_STEP;
        if (run->recorded.checkpoint == run->step)
            run->recorded.checkpoint = DRS_NO_STEP;
    }
    free(reals);
    return status;
}

drs_status drs_run_monitor(drs_run *run, const char *name, double *value, drs_error *err)
{
    if (!run->holds_fields)
        return no_fields(err);
    const int monitor = find_name(run->problem->monitors.names, run->problem->monitors.count, name);
    if (monitor < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "no monitor is called %s", name);
    const drs_status status = run->monitored_step == run->step ? DRS_OK : drs_inspect_monitors(run, err);
    if (status == DRS_OK)
        *value = run->monitors[monitor];
    return checked(run, status, err);
}

drs_status drs_run_checkpoint(drs_run *run, drs_error *err)
{
    if (!run->holds_fields)
        return no_fields(err);
    if (!run->problem->checkpoint.file)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the run file has no [checkpoint] section");
    drs_loop_resume_clock(run);
    return checked(run, drs_loop_settle(run, true, err), err);
}
