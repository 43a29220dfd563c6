#include "run/loop/spectra.h"

#include "base/clock.h"
#include "run/loop/due.h"

#include <stdlib.h>

static drs_status take_part(void *sink, int result, const drs_box *points, const void *values, drs_error *err)
{
    return drs_snapshot_write(sink, result, points, values, err);
}

/* Collective. A failure to write shows when the file is synced. */
static void write_shells(const drs_run *run, const drs_spectrum_request *request)
{
    const int64_t shells = request->output->spectrum->shells;
    const int results = request->output->view.program.result_count;
    const drs_element real = run->problem->grid.real;
    const double cells = (double)drs_run_cells(run);
    drs_comm_reduce_double(run->comm, DRS_COMM_SUM, request->sums, (size_t)(results * shells));
    void *values = drs_allocate((size_t)shells, drs_element_bytes(real));
    for (int result = 0; result < results && drs_comm_rank(run->comm) == 0; result++) {
        for (int64_t shell = 0; shell < shells; shell++)
            drs_real_set(real, values, shell, request->sums[result * shells + shell] / cells / cells);
        drs_error ignored;
        drs_snapshot_write(request->sink, result, &(drs_box){.high = {shells, 1, 1}}, values, &ignored);
    }
    free(values);
}

/* Collective. */
static drs_status write_spectrum(drs_run *run, int number, drs_spectrum_request *request, drs_error *err)
{
    const double begin_s = drs_clock_s();
    drs_snapshot *snapshot = NULL;
    drs_backlog_make_room_for_output(run->loop->backlog, number);
    drs_status status = drs_results_begin_output(run->results, number, run->step, &snapshot, err);
    run->times.files_s += drs_clock_s() - begin_s;
    request->sink = snapshot;
    if (status == DRS_OK)
        status = run->engine.table->transform(run->engine.state, request, err);
    if (status != DRS_OK) {
        drs_results_abandon(run->results, snapshot);
        return status;
    }
    if (request->output->spectrum->shells > 0)
        write_shells(run, request);
    drs_backlog_add_output(run->loop->backlog, snapshot, number, begin_s);
    run->recorded.outputs[number] = run->step;
    return DRS_OK;
}

drs_status drs_spectra_write(drs_run *run, drs_status (*progress)(void *run, double steps_done, drs_error *err),
                             drs_error *err)
{
    drs_status status = DRS_OK;
    for (int number = 0; number < run->problem->output_count && status == DRS_OK; number++) {
        const drs_output *output = &run->problem->outputs[number];
        if (!output->spectrum || !drs_due_output(run, number))
            continue;
        const int64_t sums = output->spectrum->shells * output->view.program.result_count;
        drs_spectrum_request request = {.output = output,
                                        .step = run->step,
                                        .sums = drs_allocate((size_t)sums + 1, sizeof(double)),
                                        .take_part = take_part,
                                        .context = run,
                                        .progress = progress};
        status = write_spectrum(run, number, &request, err);
        free(request.sums);
    }
    return status;
}
