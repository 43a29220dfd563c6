#include "run/report.h"

#include "base/clock.h"
#include "io/disk/files.h"

#include <jansson.h>
#include <math.h>

static void put_whole(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

static void put_text(json_t *object, const char *key, const char *value)
{
    json_object_set_new(object, key, json_string(value));
}

static json_t *put_object(json_t *object, const char *key)
{
    json_t *inner = json_object();
    json_object_set_new(object, key, inner);
    return inner;
}

static void put_choices(json_t *report, const drs_run *run)
{
    const drs_plan *plan = &run->plan;
    const bool is_2d = run->problem->grid.dimensions == 2;
    put_text(report, "backend", drs_backend_name(run->hardware.backend));
    put_text(report, "device", drs_run_is_interpreted(run) ? "interpreter" : plan->machine.device.name);
    put_text(report, "strategy", drs_run_is_interpreted(run) ? "none" : drs_strategy_name(plan->kernel.strategy));
    put_text(report, "tier", drs_tier_name(plan->tier));
    if (plan->spectra.blocks > 0)
        put_text(report, "spectra_tier", drs_tier_name(plan->spectra.tier));
    put_text(report, "precision", run->problem->grid.real == DRS_FLOAT32 ? "single" : "double");
    put_whole(report, "ranks", drs_run_is_interpreted(run) ? drs_comm_size(run->comm) : plan->machine.ranks);
    json_object_set_new(report, "rank_grid",
                        json_pack("[iii]", plan->ranks[0], plan->ranks[is_2d ? 2 : 1], plan->ranks[is_2d ? 1 : 2]));
    put_whole(report, "nodes", drs_max(plan->machine.nodes, 1));
    put_whole(report, "devices_per_rank", plan->machine.devices_per_rank);
    put_whole(report, "threads", run->hardware.threads);
    put_whole(report, "fused_steps", plan->kernel.depth);
    put_whole(report, "legs", drs_max(plan->legs, 1));
    put_whole(report, "pass_steps", plan->pass_steps);
    put_whole(report, "round_steps", plan->round_steps);

    json_t *kernel = put_object(report, "kernel");
    put_whole(kernel, "tile_width", plan->kernel.width);
    put_whole(kernel, "tile_height", plan->kernel.height);
    put_whole(kernel, "threads", plan->kernel.threads);
    json_object_set_new(kernel, "tuned", json_boolean(plan->kernel.tuned));
}

/* For the steps that were taken, or for all that remain if the run was only planned. */
static double predicted_s(const drs_run *run)
{
    const int64_t planned = run->problem->steps - run->first_step;
    const int64_t steps = run->engine.state || drs_run_ends_early(run) ? run->step - run->first_step : planned;
    return steps > 0 ? run->plan.stepping_s * (double)steps / (double)drs_max(run->plan.steps, 1) : 0;
}

static void put_seconds(json_t *report, const drs_run *run, const drs_sweep_figures *figures, double compiling_s)
{
    json_t *seconds = put_object(report, "seconds");
    put_real(seconds, "total", drs_clock_s() - run->times.created_at_s);
    put_real(seconds, "setup", run->times.setup_s + figures->compiling_s);
    put_real(seconds, "stepping", figures->stepping_s);
    put_real(seconds, "output", run->times.files_s + figures->output_s);
    put_real(seconds, "spectra", figures->spectra_s);
    put_real(seconds, "predicted", predicted_s(run));
    put_real(seconds, "compiling", compiling_s);
    put_real(seconds, "device_busy", figures->device_busy_s);
    put_real(seconds, "disk_busy", figures->disk_busy_s);

    static const char *const causes[DRS_WAIT_COUNT] = {[DRS_WAIT_UPLOAD] = "upload",
                                                       [DRS_WAIT_DOWNLOAD] = "download",
                                                       [DRS_WAIT_DISK] = "disk",
                                                       [DRS_WAIT_HALO] = "halo",
                                                       [DRS_WAIT_OUTPUT] = "output"};
    json_t *waits = put_object(report, "waited_seconds");
    for (int wait = 0; wait < DRS_WAIT_COUNT; wait++)
        put_real(waits, causes[wait], figures->waited_s[wait]);
}

static void put_way_back(json_t *report, const drs_run *run)
{
    json_t *way_back = put_object(report, "way_back");
    put_whole(way_back, "repeated_steps", run->times.way_back.repeated_steps);
    put_real(way_back, "repeating_seconds", run->times.way_back.repeating_s);
    put_real(way_back, "backward_seconds", run->times.way_back.backward_s);
    put_real(way_back, "copying_seconds", run->times.way_back.copying_s);
}

static void put_bytes(json_t *report, const drs_sweep_figures *figures)
{
    json_t *bytes = put_object(report, "bytes");
    put_whole(bytes, "to_device", figures->bytes.to_device);
    put_whole(bytes, "from_device", figures->bytes.from_device);
    put_whole(bytes, "disk_read", figures->bytes.disk_read);
    put_whole(bytes, "disk_written", figures->bytes.disk_written);
    put_whole(bytes, "network", figures->bytes.network);
    put_whole(bytes, "between_nodes", figures->bytes.between_nodes);
    json_t *peak = put_object(report, "peak_bytes");
    put_whole(peak, "device", figures->peak_device_bytes);
    put_whole(peak, "host", figures->peak_host_bytes);
}

static json_t *build_report(const drs_run *run, const drs_sweep_figures *figures, double compiling_s,
                            drs_status outcome)
{
    json_t *report = json_object();
    put_text(report, "version", drs_version());
    put_whole(report, "exit_status", outcome);
    put_choices(report, run);
    put_whole(report, "exchange_steps", figures->exchange_steps);
    put_whole(report, "cells", drs_run_cells(run));
    put_whole(report, "steps", run->step - run->first_step);
    put_whole(report, "resumed_from_step", run->first_step);
    put_real(report, "gcells_per_second", drs_run_gcells_per_second(run, figures));
    put_seconds(report, run, figures, compiling_s);
    put_bytes(report, figures);
    if (run->problem->backward.exists)
        put_way_back(report, run);
    return report;
}

drs_status drs_report_write(const drs_run *run, const drs_sweep_figures *figures, drs_status outcome, drs_error *err)
{
    const char *path = run->options.report;
    if (!path)
        return DRS_OK;
    double compiling_s = run->times.compiling.seconds;
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, &compiling_s, 1);
    drs_status status = DRS_OK;
    if (drs_comm_rank(run->comm) == 0) {
        json_t *report = build_report(run, figures, compiling_s, outcome);
        FILE *file = fopen(path, "we");
        if (file) {
            json_dumpf(report, file, JSON_INDENT(2));
            fputc('\n', file);
        }
        if (!file || !drs_file_close_stream(file))
            status = drs_file_fail(path, err);
        json_decref(report);
    }
    return drs_comm_agree(run->comm, status, err);
}
