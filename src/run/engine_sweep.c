#include "run/engine.h"

static drs_status create(const drs_sweep_setup *setup, void **state, drs_error *err)
{
    drs_sweep *sweep = NULL;
    const drs_status status = drs_sweep_create(setup, &sweep, err);
    *state = sweep;
    return status;
}

static void destroy(void *state)
{
    drs_sweep_destroy(state);
}

static drs_status load(void *state, const drs_field_reader *loader, drs_error *err)
{
    return drs_sweep_load(state, loader, err);
}

static drs_status store(void *state, int field, const drs_box *cells, const void *values, drs_error *err)
{
    return drs_sweep_store(state, field, cells, values, err);
}

static drs_status fetch(void *state, int field, const drs_box *cells, void *values, drs_error *err)
{
    return drs_sweep_fetch(state, field, cells, values, err);
}

static drs_status advance(void *state, const drs_advance *request, drs_error *err)
{
    return drs_sweep_advance(state, request, err);
}

static drs_status transform(void *state, const drs_spectrum_request *request, drs_error *err)
{
    return drs_sweep_transform(state, request, err);
}

static void statistics(const void *state, drs_sweep_figures *out)
{
    drs_sweep_statistics(state, out);
}

static drs_status write_trace(void *state, const char *path, drs_error *err)
{
    return drs_sweep_write_trace(state, path, err);
}

const drs_engine_table drs_sweep_engine = {
    .create = create,
    .destroy = destroy,
    .load = load,
    .store = store,
    .fetch = fetch,
    .advance = advance,
    .transform = transform,
    .statistics = statistics,
    .write_trace = write_trace,
    .next_steps = drs_plan_next_steps,
    .seconds = drs_plan_seconds,
};
