#include "run/report.h"

#include "base/clock.h"
#include "io/files.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static bool is_interpreted(const drs_run *run)
{
    return run->hardware.backend == DRS_BACKEND_REFERENCE;
}

static double gcells_per_second(const drs_run *run, const drs_sweep_figures *figures)
{
    const double updates = (double)drs_run_cells(run) * (double)(run->step - run->first_step);
    return figures->stepping_s > 0 ? updates / figures->stepping_s / 1e9 : 0;
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_problem(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    const int64_t *size = problem->grid.size;
    char *extents = problem->grid.dimensions == 2
                        ? drs_format("%" PRId64 " x %" PRId64, size[0], size[2])
                        : drs_format("%" PRId64 " x %" PRId64 " x %" PRId64, size[0], size[1], size[2]);
    drs_say(&run->voice, DRS_MESSAGE_NOTE, "%s: %s cells in %s precision, %s%" PRId64 " step%s", problem->path, extents,
            problem->grid.real == DRS_FLOAT32 ? "single" : "double", problem->monitors.stop_every ? "up to " : "",
            problem->steps, plural(problem->steps));
    free(extents);
    if (run->origin.restart)
        drs_say(&run->voice, DRS_MESSAGE_NOTE, "Resuming from step %" PRId64 " in %s", run->step,
                drs_restart_path(run->origin.restart));
}

void drs_report_start(const drs_run *run)
{
    describe_problem(run);
    if (is_interpreted(run)) {
        drs_say(&run->voice, DRS_MESSAGE_NOTE, "Backend reference: the plain interpreter, on one thread; tier host");
        return;
    }
    const drs_plan *plan = &run->plan;
    const drs_machine *machine = &plan->machine;
    static const char *const homes[] = {"stay on the device", "stream from host memory", "stream from scratch files"};
    const int parts = machine->device.is_gpu ? machine->devices_per_rank : run->hardware.threads;
    drs_say(&run->voice, DRS_MESSAGE_NOTE, "Backend %s: %s, %d rank%s with %d %s%s%s",
            drs_backend_name(run->hardware.backend), machine->device.name, machine->ranks, plural(machine->ranks),
            parts, machine->device.is_gpu ? "GPU" : "thread", plural(parts), machine->ranks > 1 ? " each" : "");
    drs_say(&run->voice, DRS_MESSAGE_NOTE, "Strategy %s, %d step%s per launch%s; tier %s: the fields %s",
            drs_strategy_name(plan->kernel.strategy), plan->kernel.depth, plural(plan->kernel.depth),
            plan->kernel.tuned ? " (tuned)" : "", drs_tier_name(plan->tier),
            plan->tier == DRS_TIER_DEVICE && machine->device_is_host ? "stay in memory" : homes[plan->tier]);
}

static void describe_waits(const drs_run *run, const drs_sweep_figures *figures)
{
    drs_text text;
    FILE *stream = drs_text_open(&text);
    const char *separator = ":";
    double total_s = 0;
    for (drs_wait wait = 0; wait < DRS_WAIT_COUNT; wait++) {
        total_s += figures->waited_s[wait];
        if (figures->waited_s[wait] < 0.0005)
            continue;
        fprintf(stream, "%s %s for %s", separator, drs_duration_phrase(figures->waited_s[wait]).text,
                drs_wait_name(wait));
        separator = ",";
    }
    char *causes = drs_text_close(&text);
    const drs_machine *machine = &run->plan.machine;
    const bool is_one = machine->ranks * machine->devices_per_rank == 1;
    drs_say(&run->voice, DRS_MESSAGE_NOTE, "%s %s computed for %s and waited %s%s", is_one ? "The" : "On average, a",
            machine->device.is_gpu ? "GPU" : "CPU", drs_duration_phrase(figures->device_busy_s).text,
            drs_duration_phrase(total_s).text, causes);
    free(causes);
}

void drs_report_summary(const drs_run *run, const drs_sweep_figures *figures)
{
    const int64_t steps = run->step - run->first_step;
    if (run->stop_met)
        drs_say(&run->voice, DRS_MESSAGE_NOTE, "stop_when holds at step %" PRId64, run->step);
    drs_say(&run->voice, DRS_MESSAGE_NOTE, "%" PRId64 " step%s in %s: %.4g GCell/s (setup %s, output %s)", steps,
            plural(steps), drs_duration_phrase(figures->stepping_s).text, gcells_per_second(run, figures),
            drs_duration_phrase(run->setup_s + figures->compiling_s).text,
            drs_duration_phrase(run->files_s + figures->output_s).text);
    if (!is_interpreted(run) && steps > 0)
        describe_waits(run, figures);
    for (int i = 0; run->monitored_step == run->step && i < run->problem->monitors.count; i++)
        drs_say(&run->voice, DRS_MESSAGE_NOTE, "%s = %.10g", run->problem->monitors.names[i], run->monitors[i]);
}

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
    put_text(report, "device", is_interpreted(run) ? "interpreter" : plan->machine.device.name);
    put_text(report, "strategy", is_interpreted(run) ? "none" : drs_strategy_name(plan->kernel.strategy));
    put_text(report, "tier", drs_tier_name(plan->tier));
    put_text(report, "precision", run->problem->grid.real == DRS_FLOAT32 ? "single" : "double");
    put_whole(report, "ranks", is_interpreted(run) ? drs_comm_size(run->comm) : plan->machine.ranks);
    json_object_set_new(report, "rank_grid",
                        json_pack("[iii]", plan->ranks[0], plan->ranks[is_2d ? 2 : 1], plan->ranks[is_2d ? 1 : 2]));
    put_whole(report, "devices_per_rank", plan->machine.devices_per_rank);
    put_whole(report, "threads", run->hardware.threads);
    put_whole(report, "fused_steps", plan->kernel.depth);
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
    const int64_t steps = run->engine.state || run->stop_met ? run->step - run->first_step : planned;
    return steps > 0 ? run->plan.stepping_s * (double)steps / (double)planned : 0;
}

static void put_seconds(json_t *report, const drs_run *run, const drs_sweep_figures *figures)
{
    json_t *seconds = put_object(report, "seconds");
    put_real(seconds, "total", drs_clock_s() - run->created_at_s);
    put_real(seconds, "setup", run->setup_s + figures->compiling_s);
    put_real(seconds, "stepping", figures->stepping_s);
    put_real(seconds, "output", run->files_s + figures->output_s);
    put_real(seconds, "predicted", predicted_s(run));
    put_real(seconds, "compiling", figures->compiling_s);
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

static void put_bytes(json_t *report, const drs_sweep_figures *figures)
{
    json_t *bytes = put_object(report, "bytes");
    put_whole(bytes, "to_device", figures->bytes.to_device);
    put_whole(bytes, "from_device", figures->bytes.from_device);
    put_whole(bytes, "disk_read", figures->bytes.disk_read);
    put_whole(bytes, "disk_written", figures->bytes.disk_written);
    put_whole(bytes, "network", figures->bytes.network);
    json_t *peak = put_object(report, "peak_bytes");
    put_whole(peak, "device", figures->peak_device_bytes);
    put_whole(peak, "host", figures->peak_host_bytes);
}

static json_t *build_report(const drs_run *run, const drs_sweep_figures *figures, drs_status outcome)
{
    json_t *report = json_object();
    put_text(report, "version", drs_version());
    put_whole(report, "exit_status", outcome);
    put_choices(report, run);
    put_whole(report, "exchange_steps", figures->exchange_steps);
    put_whole(report, "cells", drs_run_cells(run));
    put_whole(report, "steps", run->step - run->first_step);
    put_whole(report, "resumed_from_step", run->first_step);
    put_real(report, "gcells_per_second", gcells_per_second(run, figures));
    put_seconds(report, run, figures);
    put_bytes(report, figures);
    return report;
}

drs_status drs_report_write(const drs_run *run, const drs_sweep_figures *figures, drs_status outcome, drs_error *err)
{
    const char *path = run->options.report;
    if (!path)
        return DRS_OK;
    drs_status status = DRS_OK;
    if (drs_comm_rank(run->comm) == 0) {
        json_t *report = build_report(run, figures, outcome);
        FILE *file = fopen(path, "we");
        if (file) {
            json_dumpf(report, file, JSON_INDENT(2));
            fputc('\n', file);
        }
        if (!file || (ferror(file) | fclose(file)))
            status = drs_file_fail(path, err);
        json_decref(report);
    }
    return drs_comm_agree(run->comm, status, err);
}
