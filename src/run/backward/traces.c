#include "run/backward/traces.h"

#include "run/loop/loop_state.h"

#include <stdlib.h>

static int64_t row_bytes(const drs_problem *problem, const drs_receivers *receivers)
{
    return receivers->point_count * (int64_t)drs_element_bytes(problem->grid.real);
}

void **drs_backward_traces_create(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    void **traces = drs_allocate((size_t)problem->receivers_count, sizeof *traces);
    for (int number = 0; number < problem->receivers_count; number++) {
        const drs_receivers *receivers = &problem->receivers[number];
        const int64_t rows = drs_comm_rank(run->comm) == 0 ? problem->steps / receivers->every + 1 : 0;
        if (drs_receivers_go_backward(problem, receivers))
            traces[number] = drs_allocate((size_t)rows, (size_t)row_bytes(problem, receivers));
    }
    return traces;
}

void drs_backward_traces_destroy(const drs_run *run, void **traces)
{
    for (int number = 0; number < run->problem->receivers_count; number++)
        free(traces[number]);
    free(traces);
}

static drs_status take_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *err)
{
    (void)err;
    drs_samples_put(context, probes, probe_count, first_row, row_count, rows);
    return DRS_OK;
}

drs_status drs_backward_traces_sample(drs_run *run, void **traces, int64_t step, drs_error *err)
{
    const drs_problem *problem = run->problem;
    drs_sample_table *table = run->loop->samples;
    void **rows = drs_allocate((size_t)problem->receivers_count, sizeof *rows);
    bool is_due = false;
    for (int number = 0; number < problem->receivers_count; number++) {
        const drs_receivers *receivers = &problem->receivers[number];
        if (!traces[number] || step % receivers->every != 0)
            continue;
        is_due = true;
        if (drs_comm_rank(run->comm) == 0)
            rows[number] = (char *)traces[number] + step / receivers->every * row_bytes(problem, receivers);
    }
    const drs_advance advance = {
        .first_step = step, .sample_first_step = true, .context = table, .take_samples = take_samples};
    drs_status status = is_due ? drs_samples_begin(table, step, step, err) : DRS_OK;
    if (is_due && status == DRS_OK)
        status = run->engine.table->advance(run->engine.state, &advance, err);
    if (is_due && status == DRS_OK)
        drs_samples_hand_out(table, step, rows);
    free(rows);
    return status;
}

drs_status drs_backward_traces_record(drs_run *run, void **traces, drs_error *err)
{
    const drs_problem *problem = run->problem;
    drs_status status = drs_backlog_drain(run->loop->backlog, err);
    for (int number = 0; number < problem->receivers_count && drs_comm_rank(run->comm) == 0; number++) {
        const drs_receivers *receivers = &problem->receivers[number];
        const char *row = traces[number];
        for (int64_t step = 0; row && step <= problem->steps && status == DRS_OK; step += receivers->every) {
            status = drs_results_add_samples(run->results, number, step, row, err);
            row += row_bytes(problem, receivers);
        }
    }
    return drs_comm_agree(run->comm, status, err);
}
