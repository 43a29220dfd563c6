#include "sweep/finite.h"

#include "base/clock.h"

typedef struct {
    const drs_spectrum_request *request;
    int result;
} destination;

static drs_status call_sink(void *context, const drs_box *points, const void *values, drs_error *err)
{
    const destination *to = context;
    return to->request->take_part(to->request->sink, to->result, points, values, err);
}

/* Collective. A sweep of no steps, which brings the halos that the view reads. */
static drs_status keep_values(drs_sweep *sweep, const drs_spectrum_request *request, int result, drs_error *err)
{
    const drs_observation observation = {
        .step = request->step,
        .view = drs_parts_of(&sweep->parts, sweep->problem, &request->output->view).singles + result,
        .is_for_transform = true};
    const drs_advance advance = {.first_step = request->step,
                                 .observations = &observation,
                                 .observation_count = 1,
                                 .context = request->context,
                                 .progress = request->progress};
    return drs_sweep_advance(sweep, &advance, err);
}

/* Collective. */
static drs_status transform_result(drs_sweep *sweep, const drs_spectrum_request *request, int result, int field,
                                   drs_error *err)
{
    const drs_spectrum *spectrum = request->output->spectrum;
    const bool has_shells = spectrum->shells > 0;
    const drs_transform_request transform = {.spectrum = spectrum,
                                             .field = field,
                                             .sums = request->sums + result * spectrum->shells,
                                             .channel = has_shells ? sweep->caller : sweep->sink,
                                             .sink = call_sink,
                                             .context = &(destination){request, result}};
    const drs_device_times stepping = sweep->timeline.totals;
    const drs_traffic moved_before = sweep->rank.traffic;
    const double begin_s = drs_clock_s();
    drs_scheduler_begin(sweep->rank.scheduler, request->progress, request->context);
    drs_scheduler_take_turns(sweep->rank.scheduler);
    drs_transform_play(sweep->transform, &transform);
    const drs_status status = drs_sweep_conclude(sweep, err);
    const double seconds = drs_clock_s() - begin_s;
    sweep->timeline.totals = stepping; /* no step has waited for any of this */
    drs_sweep_count_traffic(sweep, &moved_before);
    sweep->running_s += seconds;
    sweep->output_s += seconds;
    return status;
}

drs_status drs_sweep_transform(drs_sweep *sweep, const drs_spectrum_request *request, drs_error *err)
{
    const drs_view *view = &request->output->view;
    const double before_s = sweep->running_s;
    drs_status status = DRS_OK;
    for (int result = 0; result < view->program.result_count && status == DRS_OK; result++) {
        const int field = drs_view_plain_field(sweep->problem, view, result);
        if (field == DRS_NO_FIELD)
            status = keep_values(sweep, request, result, err);
        if (status == DRS_OK)
            status = transform_result(sweep, request, result, field, err);
    }
    sweep->spectra_s += sweep->running_s - before_s;
    return status;
}
