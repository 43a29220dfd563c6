#include "run/loop/spectra.h"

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

drs_status drs_spectra_write(drs_run *run, const drs_output *output, drs_snapshot *snapshot,
                             drs_progress_report *progress, drs_error *err)
{
    const int64_t sums = output->spectrum->shells * output->view.program.result_count;
    const drs_spectrum_request request = {.output = output,
                                          .step = run->step,
                                          .sums = drs_allocate((size_t)sums, sizeof(double)),
                                          .take_part = take_part,
                                          .sink = snapshot,
                                          .context = run,
                                          .progress = progress};
    const drs_status status = run->engine.table->transform(run->engine.state, &request, err);
    if (status == DRS_OK && output->spectrum->shells > 0)
        write_shells(run, &request);
    free(request.sums);
    return status;
}
