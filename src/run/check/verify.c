#include "run/check/verify.h"

#include "base/host.h"
#include "model/feedback.h"
#include "model/storage.h"
#include "run/inspect.h"
#include "run/loop/monitors.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

drs_status drs_verify_begin(drs_run *run, drs_error *err)
{
    if (run->problem->only_reduces)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "--verify compares the updated fields, and this run has none. To check its results, run it "
                        "again with machine.backend = reference");
    /* Each rank holds two copies of a field while they are compared. */
    const double copies = 2.0 * sizeof(double) * (double)drs_run_cells(run) * drs_comm_node_size(run->comm);
    drs_plan plan;
    drs_status status = drs_reference_plan(run->comm, run->problem, 0, &plan, err);
    if (status == DRS_OK && copies + (double)plan.host_bytes > (double)drs_host_available_bytes())
        status = DRS_FAIL(err, DRS_BAD_INPUT, "the comparison needs %.3g GB of memory on one node",
                          (copies + (double)plan.host_bytes) / 1e9);
    if (status != DRS_OK)
        drs_error_set(err, "--verify is for small grids: %s", err->message);
    status = drs_comm_agree(run->comm, status, err);

    const drs_field_reader loader = drs_origin_loader(&run->origin);
    run->verifier.table = &drs_reference_engine;
    if (status == DRS_OK)
        status = run->verifier.table->create(&(drs_sweep_setup){.comm = run->comm, .problem = run->problem},
                                             &run->verifier.state, err);
    return status == DRS_OK ? run->verifier.table->load(run->verifier.state, &loader, err) : status;
}

static drs_status ignore_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                                 int64_t row_count, const void *rows, drs_error *err)
{
    (void)context, (void)probes, (void)probe_count, (void)first_row, (void)row_count, (void)rows, (void)err;
    return DRS_OK;
}

/* As a share of a field's greatest magnitude; 0 where the same bits are promised. Rounding errors add up like a random
 * walk, and the factor leaves room for a step of many operations. */
static double tolerance(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    const bool has_other_library = problem->calls_transcendental && run->plan.machine.device.is_gpu;
    if (drs_run_is_interpreted(run) || !(has_other_library || problem->machine.may_round_differently))
        return 0;
    const double epsilon = problem->grid.real == DRS_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    bool has_half = false; /* then the least difference may tip a rounding */
    for (int f = 0; f < problem->field_count; f++)
        has_half |= drs_is_half(&problem->fields[f]);
    return (has_half ? 2 * 0x1p-10 : 100 * epsilon) * sqrt((double)(run->step - run->first_step + 1));
}

typedef struct {
    int64_t different, wrong, first_wrong; /* cells */
    double worst;                          /* as a share of the greatest magnitude */
} comparison;

static comparison compare(const double *actual, const double *expected, int64_t cells, double allowed)
{
    double scale = DBL_MIN;
    for (int64_t i = 0; i < cells; i++)
        scale = fmax(scale, fabs(expected[i]));
    comparison found = {0};
    for (int64_t i = cells - 1; i >= 0; i--) {
        if (actual[i] == expected[i] && !signbit(actual[i]) == !signbit(expected[i]))
            continue;
        const double error = fabs(actual[i] - expected[i]) / scale;
        found.different++;
        found.worst = fmax(found.worst, error);
        if (!(error < allowed)) {
            found.wrong++;
            found.first_wrong = i;
        }
    }
    return found;
}

static drs_status describe_mismatch(const drs_run *run, int result, const comparison *found, double actual,
                                    double expected, drs_error *err)
{
    const int64_t *size = run->problem->grid.size;
    const int64_t row = found->first_wrong / size[0];
    const int64_t cell[DRS_AXES] = {found->first_wrong % size[0], row % size[1], row / size[1]};
    drs_error_set(err,
                  "verification failed at step %" PRId64 ": field %s differs from the reference interpreter in %" PRId64
                  " of %" PRId64 " cells, by up to %.2g of its greatest value (%.2g is allowed)\n"
                  "The first is cell %s, with %.17g in place of %.17g",
                  run->step, run->problem->state.names[result], found->wrong, drs_run_cells(run), found->worst,
                  tolerance(run), drs_grid_cell_phrase(&run->problem->grid, cell).text, actual, expected);
    return DRS_FAILED;
}

/* `actual` has room for two copies of the field. */
static drs_status compare_field(const drs_run *run, int result, double *actual, comparison *total, drs_error *err)
{
    const int64_t *size = run->problem->grid.size;
    const drs_box grid = {.high = {size[0], size[1], size[2]}};
    const int64_t cells = drs_run_cells(run);
    double *expected = actual + cells;
    const int field = drs_inspect_field(run->problem, result);
    drs_status status = drs_inspect_box(run, &run->engine, field, &grid, actual, err);
    if (status == DRS_OK)
        status = drs_inspect_box(run, &run->verifier, field, &grid, expected, err);
    if (status == DRS_OK) {
        const comparison found = compare(actual, expected, cells, tolerance(run));
        total->different += found.different;
        total->worst = fmax(total->worst, found.worst);
        if (found.wrong > 0)
            status =
                describe_mismatch(run, result, &found, actual[found.first_wrong], expected[found.first_wrong], err);
    }
    return status;
}

static drs_status compare_fields(const drs_run *run, comparison *total, drs_error *err)
{
    double *room = calloc(2 * (size_t)drs_run_cells(run), sizeof *room);
    drs_status status = room ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "there is no memory to verify the fields");
    status = drs_comm_agree(run->comm, status, err);
    for (int result = 0; room && status == DRS_OK && result < run->problem->state.program.result_count; result++)
        status = compare_field(run, result, room, total, err);
    free(room);
    return status;
}

/* The interpreter takes its own rows of the monitors, in place of the run's. */
static drs_status interpret_steps(drs_run *run, drs_error *err)
{
    const drs_monitors *monitors = &run->problem->monitors;
    drs_feedback_rewind(run->problem);
    drs_status status = DRS_OK;
    for (int64_t step = run->first_step; status == DRS_OK;) {
        if (drs_feedback_needs_row(run->problem, step))
            status = drs_monitors_take(run, &run->verifier, step, err);
        if (status != DRS_OK || step == run->step)
            break;
        const int64_t end =
            monitors->are_held ? drs_min(drs_round_up(step + 1, monitors->every), run->step) : run->step;
        const drs_advance advance = {.first_step = step, .steps = end - step, .take_samples = ignore_samples};
        status = run->verifier.table->advance(run->verifier.state, &advance, err);
        step = end;
    }
    return status;
}

drs_status drs_verify_end(drs_run *run, drs_error *err)
{
    drs_status status = interpret_steps(run, err);
    if (status != DRS_OK)
        return DRS_FAIL(err, DRS_FAILED, "verification failed: in the reference interpreter alone, %s", err->message);

    comparison total = {0};
    status = compare_fields(run, &total, err);
    if (status == DRS_OK && total.different == 0)
        drs_say(&run->messenger, DRS_MESSAGE_ANSWER,
                "Verified: the fields equal the reference interpreter's bit for bit");
    else if (status == DRS_OK)
        drs_say(&run->messenger, DRS_MESSAGE_ANSWER,
                "Verified: the fields equal the reference interpreter's to rounding, within %.2g of their greatest "
                "value (%.2g is allowed)",
                total.worst, tolerance(run));
    return status;
}
