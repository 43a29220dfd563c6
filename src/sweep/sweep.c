#include "base/clock.h"
#include "base/host.h"
#include "exchange/transport.h"
#include "plan/decompose/legs.h"
#include "sweep/access/observe.h"
#include "sweep/finite.h"
#include "sweep/narrow.h"
#include "sweep/traverse/traverse.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void place_columns(drs_sweep *sweep, const drs_sweep_setup *setup)
{
    const int devices = sweep->plan.machine.devices_per_rank;
    sweep->columns = drs_allocate((size_t)devices, sizeof *sweep->columns);
    sweep->exchanges = drs_allocate((size_t)devices, sizeof *sweep->exchanges);
    for (int d = 0; d < devices; d++) {
        const drs_site site = drs_plan_site_of(sweep->problem, &sweep->plan, drs_comm_seat(sweep->comm), d);
        if (drs_box_cells(&site.owned) > 0)
            sweep->columns[sweep->column_count++] = (drs_column){.problem = sweep->problem,
                                                                 .plan = &sweep->plan,
                                                                 .rank = &sweep->rank,
                                                                 .site = site,
                                                                 .device = setup->devices[d]};
    }
}

/* Keeps this thread, and those it starts, near the rank's GPUs if they all lie on one NUMA node. */
static void bind_near_devices(const drs_sweep *sweep)
{
    int node = DRS_ANY_NODE;
    for (int c = 0; c < sweep->column_count; c++) {
        const int near = drs_host_node_near(drs_device_describe(sweep->columns[c].device)->pci_address);
        if (c > 0 && near != node)
            return;
        node = near;
    }
    if (node != DRS_ANY_NODE)
        (void)drs_host_bind_thread(node);
}

static drs_status reserve_scratch(drs_sweep *sweep, drs_error *err)
{
    if (sweep->plan.sizes.tier_bytes[DRS_TIER_DISK] == 0 || sweep->column_count == 0)
        return DRS_OK;
    const int64_t bytes = sweep->column_count * sweep->plan.sizes.tier_bytes[DRS_TIER_DISK];
    const drs_machine_spec *spec = &sweep->problem->machine;
    const drs_spectra_plan *spectra = &sweep->plan.spectra;
    const bool is_aligned = spectra->blocks > 0 ? spectra->is_paged : drs_plan_pads_to_pages(&sweep->plan);
    return drs_scratch_create(spec->scratch, spec->scratch_count, bytes, is_aligned, &sweep->scratch, err);
}

static drs_channel *add_host_channel(drs_sweep *sweep, const char *name, drs_channel_kind kind, drs_wait cause)
{
    const drs_channel_spec spec = {
        .name = name, .column = -1, .kind = kind, .cause = cause, .device = sweep->rank.workers};
    return drs_scheduler_add_channel(sweep->rank.scheduler, &spec);
}

static drs_status create_locally(drs_sweep *sweep, const drs_sweep_setup *setup, drs_error *err)
{
    place_columns(sweep, setup);
    bind_near_devices(sweep);
    drs_status status = reserve_scratch(sweep, err);
    if (status == DRS_OK)
        status = drs_device_open_cpu(1, &sweep->rank.workers, err);
    sweep->rank.scheduler = drs_scheduler_create(sweep->comm, sweep->scratch, &sweep->timeline);
    for (int c = 0; c < sweep->column_count && status == DRS_OK; c++)
        status = drs_column_create(&sweep->columns[c], c * sweep->plan.sizes.tier_bytes[DRS_TIER_DISK],
                                   c == 0 ? setup->emit_folder : NULL, err);
    if (status != DRS_OK)
        return status;
    for (int c = 0; c < sweep->column_count; c++)
        sweep->exchanges[c] = drs_exchange_make(sweep->comm, &sweep->columns[c], sweep->columns, sweep->column_count);
    sweep->rank.host_copies = add_host_channel(sweep, "host copies", DRS_CHANNEL_WORKER, DRS_WAIT_HALO);
    sweep->sink = add_host_channel(sweep, "output files", DRS_CHANNEL_WORKER, DRS_WAIT_OUTPUT);
    sweep->deferred.row =
        drs_timeline_add_row(&sweep->timeline, (drs_timeline_row){"output files, from held memory", -1});
    sweep->caller = add_host_channel(sweep, "inputs, monitors and receivers", DRS_CHANNEL_CALLER, DRS_WAIT_DOWNLOAD);
    sweep->checks = add_host_channel(sweep, "checks", DRS_CHANNEL_CALLER, DRS_WAIT_DOWNLOAD);
    if (sweep->plan.spectra.blocks == 0)
        return DRS_OK;
    return drs_transform_create(sweep->comm, sweep->columns, sweep->column_count, &sweep->transform, err);
}

/* Collective. */
static void connect_ranks(drs_sweep *sweep)
{
    drs_turn *turns[DRS_MOST_DEVICES];
    drs_device *devices[DRS_MOST_DEVICES];
    for (int c = 0; c < sweep->column_count; c++) {
        turns[c] = &sweep->columns[c].turn;
        devices[c] = sweep->columns[c].device;
    }
    sweep->connected = drs_transport_connect(sweep->comm, &sweep->plan.machine, sweep->exchanges, sweep->column_count);
    if (sweep->transform)
        drs_transform_connect(sweep->transform, &sweep->plan.machine);
    if (sweep->plan.machine.ranks_take_turns)
        drs_turns_connect(sweep->comm, turns, devices, sweep->column_count);
}

drs_status drs_sweep_create(const drs_sweep_setup *setup, drs_sweep **out, drs_error *err)
{
    drs_sweep *sweep = drs_allocate(1, sizeof *sweep);
    const drs_operations operations = drs_plan_operations(setup->problem, setup->plan);
    *sweep = (drs_sweep){.comm = setup->comm,
                         .problem = setup->problem,
                         .plan = *setup->plan,
                         .demands = drs_demands_with(setup->problem, operations, setup->plan->steps),
                         .traversal = drs_traversal_of(setup->plan),
                         .stretch = {.factor = 1, .most = setup->plan->most_stretch},
                         .timeline.keeps_spans = setup->keep_trace};
    sweep->table = drs_buffer_table_make(&sweep->demands, &sweep->plan);
    sweep->fresh = drs_allocate((size_t)setup->problem->field_count, sizeof *sweep->fresh);
    sweep->rank.table = &sweep->table;
    const drs_status status = drs_comm_agree(sweep->comm, create_locally(sweep, setup, err), err);
    sweep->timeline.origin_s = drs_clock_s();
    if (status == DRS_OK) {
        connect_ranks(sweep);
    } else {
        drs_sweep_destroy(sweep);
        sweep = NULL;
    }
    *out = sweep;
    return status;
}

void drs_sweep_destroy(drs_sweep *sweep)
{
    if (!sweep)
        return;
    drs_deferred_release(&sweep->deferred);
    drs_scheduler_destroy(sweep->rank.scheduler);
    if (sweep->connected)
        drs_transport_disconnect(sweep->comm, sweep->exchanges, sweep->column_count);
    drs_scratch_destroy(sweep->scratch);
    drs_transform_destroy(sweep->transform);
    for (int c = 0; c < sweep->column_count; c++) {
        drs_exchange_release(&sweep->exchanges[c]);
        drs_column_release(&sweep->columns[c]);
    }
    drs_device_close(sweep->rank.workers);
    drs_levels_release(&sweep->levels);
    drs_parts_release(&sweep->parts);
    drs_timeline_release(&sweep->timeline);
    drs_buffer_table_release(&sweep->table);
    drs_demands_release(&sweep->demands);
    free(sweep->fresh);
    free(sweep->exchanges);
    free(sweep->columns);
    free(sweep);
}

static drs_status prepare_views(drs_sweep *sweep, const drs_column *column, const drs_agenda *agenda, drs_error *err)
{
    drs_status status = DRS_OK;
    if (agenda->test)
        status = drs_kernels_prepare_view(column->operation_kernels[agenda->end.operation], agenda->test->view, err);
    for (const drs_observation *seen = agenda->observations; seen != agenda->observations_end && status == DRS_OK;
         seen++)
        status = drs_observe_prepare(sweep, column, seen, err);
    return status;
}

/* Compiles all that the agenda will need, so that none of that is timed as stepping. */
static drs_status prepare(drs_sweep *sweep, const drs_agenda *agenda, drs_error *err)
{
    bool used[DRS_MAX_OPERATIONS][DRS_STEPS_PER_CHECK + 1] = {0};
    for (drs_agenda rest = *agenda; !drs_moment_is(rest.moment, rest.end);) {
        drs_levels_take(&sweep->levels, &sweep->demands, &sweep->plan, sweep->stretch.factor, &rest);
        for (int j = 1; j < sweep->levels.count; j++)
            used[sweep->levels.items[j].operation][sweep->levels.items[j].steps] = true;
    }
    drs_status status = DRS_OK;
    for (const drs_column *column = sweep->columns; column < sweep->columns + sweep->column_count; column++) {
        for (int o = 0; o < sweep->demands.operations.count; o++)
            for (int steps = 1; steps <= sweep->plan.kernel.depth && status == DRS_OK; steps++)
                if (used[o][steps])
                    status = drs_kernels_prepare_steps(column->operation_kernels[o], steps, err);
        if (status == DRS_OK)
            status = prepare_views(sweep, column, agenda, err);
    }
    return drs_comm_agree(sweep->comm, status, err);
}

/* With other ranks, the program is played to its end for their sake. */
static bool may_end_early(const drs_sweep *sweep)
{
    return drs_comm_size(sweep->comm) == 1 &&
           (drs_scheduler_is_abandoned(sweep->rank.scheduler) || sweep->blow_up.column);
}

static void reclaim_held_memory(drs_sweep *sweep)
{
    if (drs_deferred_collect(&sweep->deferred, &sweep->timeline))
        for (int c = 0; c < sweep->column_count; c++)
            drs_column_pool(&sweep->columns[c], DRS_USE_DEFERRED)->cursor = 0;
}

/* Collective. Returns when the end of the agenda is reached. */
static drs_status play(drs_sweep *sweep, drs_agenda *agenda, drs_error *err)
{
    const double called_s = drs_clock_s();
    const drs_status status = prepare(sweep, agenda, err);
    sweep->compiling_s += drs_clock_s() - called_s;
    if (status != DRS_OK)
        return status;
    drs_scheduler_begin(sweep->rank.scheduler, sweep->advance->progress, sweep->advance->context);
    do {
        drs_levels_take(&sweep->levels, &sweep->demands, &sweep->plan, sweep->stretch.factor, agenda);
        const bool halts = drs_moment_is(agenda->moment, agenda->end) && agenda->end.step != sweep->problem->steps;
        if (sweep->plan.tier == DRS_TIER_DEVICE)
            drs_levels_reuse_copies(&sweep->levels, sweep->problem->field_count, halts && sweep->plan.sends_ahead,
                                    sweep->fresh);
        drs_traverse(sweep);
    } while (!drs_moment_is(agenda->moment, agenda->end) && !may_end_early(sweep));
    return drs_sweep_conclude(sweep, err);
}

static void leave_stage(drs_sweep *sweep, drs_agenda *agenda, bool holds)
{
    drs_stage_record *records = sweep->advance->stage_records;
    if (records)
        drs_stage_record_add(&records[agenda->moment.operation], agenda->moment.iteration, holds);
    agenda->moment = drs_operations_leave(&sweep->demands.operations, agenda->moment);
    sweep->unsampled_step = drs_moment_is_between_steps(agenda->moment) ? agenda->moment.step : -1;
}

/* Collective. The same for an agenda that ends with a test. Leaves the stage if that was its last. */
static drs_status play_to_test(drs_sweep *sweep, drs_agenda *agenda, drs_error *err)
{
    const drs_moment end = agenda->end;
    const drs_stage *stage = sweep->demands.operations.items[end.operation].stage;
    const int count = stage->until.view.program.result_count;
    drs_tally *tallies = drs_allocate((size_t)count, sizeof *tallies);
    const drs_observation test = {
        .step = end.step * stage->stride + end.iteration, .view = &stage->until.view, .tallies = tallies};
    agenda->test = &test;
    const drs_status status = play(sweep, agenda, err);
    agenda->test = NULL;
    if (status == DRS_OK) {
        drs_comm_join_tallies(sweep->comm, tallies, count);
        const bool holds = drs_condition_holds(sweep->problem, stage, end.step, end.iteration, tallies);
        if (holds || end.iteration == stage->iterations)
            leave_stage(sweep, agenda, holds);
    }
    free(tallies);
    return status;
}

static bool has_work(const drs_sweep *sweep, const drs_agenda *agenda)
{
    return !drs_moment_is(agenda->moment, agenda->end) || agenda->observations != agenda->observations_end ||
           (sweep->unsampled_step == agenda->moment.step && sweep->problem->probe_count > 0);
}

static drs_moment start_of(const drs_operations *operations, const drs_advance *advance)
{
    return drs_operations_moment(operations, advance->first_step, advance->iterations_before);
}

static drs_moment end_of(const drs_operations *operations, const drs_advance *advance)
{
    return drs_operations_moment(operations, advance->first_step + advance->steps, advance->iterations_after);
}

static drs_status run(drs_sweep *sweep, const drs_advance *advance, drs_error *err)
{
    const drs_observation *first = advance->observation_count > 0 ? advance->observations : NULL;
    const drs_operations *operations = &sweep->demands.operations;
    const drs_moment end = end_of(operations, advance);
    drs_agenda agenda = {.moment = start_of(operations, advance),
                         .lead = advance->lead ? start_of(operations, advance->lead) : (drs_moment){0},
                         .lead_end = advance->lead ? end_of(operations, advance->lead) : (drs_moment){0},
                         .column = sweep->column_count > 0 ? sweep->columns : NULL,
                         .observations = first,
                         .observations_end = first ? first + advance->observation_count : NULL};
    sweep->advance = advance;
    sweep->checked_step = advance->first_step;
    sweep->unsampled_step = advance->sample_first_step ? advance->first_step : -1;
    reclaim_held_memory(sweep);
    drs_status status = DRS_OK;
    for (bool is_tested = true; status == DRS_OK && is_tested;) {
        const drs_moment test = drs_operations_foresee(operations, agenda.moment, end.step);
        is_tested = !drs_moment_is_between_steps(test);
        agenda.end = is_tested ? test : end;
        if (is_tested)
            status = play_to_test(sweep, &agenda, err);
        else if (has_work(sweep, &agenda))
            status = play(sweep, &agenda, err);
    }
    if (status == DRS_OK)
        drs_deferred_hand_over(&sweep->deferred, advance);
    sweep->advance = NULL;
    return status;
}

static double disk_busy_s(const drs_sweep *sweep)
{
    return sweep->scratch ? drs_scratch_total(sweep->scratch).busy_s : 0;
}

static double per_column(const drs_sweep *sweep, double seconds)
{
    return seconds / (double)drs_max(sweep->column_count, 1);
}

static void adapt_exchanges(drs_sweep *sweep, double waited_s, double running_s)
{
    const double unexpected_s = per_column(sweep, waited_s) - sweep->stretch.factor * sweep->plan.costs.start_s;
    drs_stretch_adapt(&sweep->stretch, sweep->comm, sweep->column_count > 0 ? unexpected_s / running_s : INFINITY);
}

void drs_sweep_count_traffic(drs_sweep *sweep, const drs_traffic *before)
{
    const drs_traffic *now = &sweep->rank.traffic;
    sweep->traffic.to_device += now->to_device - before->to_device;
    sweep->traffic.from_device += now->from_device - before->from_device;
    sweep->traffic.disk_read += now->disk_read - before->disk_read;
    sweep->traffic.disk_written += now->disk_written - before->disk_written;
    sweep->traffic.network += now->network - before->network;
    sweep->traffic.between_nodes += now->between_nodes - before->between_nodes;
}

drs_status drs_sweep_advance(drs_sweep *sweep, const drs_advance *advance, drs_error *err)
{
    const bool only_observes = drs_advance_only_observes(advance);
    if (only_observes && advance->observation_count == 0 &&
        !(advance->sample_first_step && sweep->problem->probe_count > 0))
        return DRS_OK;
    const double begun_s = drs_clock_s(), disk_before_s = disk_busy_s(sweep), compiling_before_s = sweep->compiling_s;
    const drs_device_times before = sweep->timeline.totals, *after = &sweep->timeline.totals;
    const drs_traffic moved_before = sweep->rank.traffic;
    const drs_status status = run(sweep, advance, err);
    drs_sweep_count_traffic(sweep, &moved_before);

    const double running_s = drs_clock_s() - begun_s - (sweep->compiling_s - compiling_before_s);
    const double disk_s = disk_busy_s(sweep) - disk_before_s;
    const double output_s = per_column(sweep, after->output_s - before.output_s + after->waited_s[DRS_WAIT_OUTPUT] -
                                                  before.waited_s[DRS_WAIT_OUTPUT]);
    /* Outputs are not to blame for time that stepping would have taken anyway. */
    const double least_s = fmax(per_column(sweep, after->stepping_s - before.stepping_s), disk_s);
    sweep->running_s += running_s;
    sweep->output_s += only_observes ? running_s : fmax(0, fmin(output_s, running_s - least_s));
    sweep->disk_busy_s += only_observes ? 0 : disk_s;
    if (status == DRS_OK && sweep->plan.most_stretch > 1 && advance->steps > 0)
        adapt_exchanges(sweep, after->waited_s[DRS_WAIT_HALO] - before.waited_s[DRS_WAIT_HALO], running_s);
    return status;
}

static void gather_times(const drs_sweep *sweep, drs_sweep_figures *out)
{
    double most[] = {sweep->compiling_s, sweep->running_s, sweep->output_s, sweep->spectra_s};
    drs_comm_reduce_double(sweep->comm, DRS_COMM_MAX, most, sizeof most / sizeof *most);
    out->compiling_s = most[0];
    out->stepping_s = most[1] - most[2];
    out->output_s = most[2];
    out->spectra_s = most[3];

    drs_device_times times = sweep->timeline.totals;
    double sums[] = {times.stepping_s, sweep->disk_busy_s, sweep->column_count, sweep->column_count > 0};
    drs_comm_reduce_double(sweep->comm, DRS_COMM_SUM, sums, sizeof sums / sizeof *sums);
    drs_comm_reduce_double(sweep->comm, DRS_COMM_SUM, times.waited_s, DRS_WAIT_COUNT);
    out->device_busy_s = sums[0] / sums[2];
    out->disk_busy_s = sums[1] / sums[3];
    for (int cause = 0; cause < DRS_WAIT_COUNT; cause++)
        out->waited_s[cause] = times.waited_s[cause] / sums[2];
}

static void gather_bytes(const drs_sweep *sweep, drs_sweep_figures *out)
{
    const drs_traffic *mine = &sweep->traffic;
    int64_t sums[] = {mine->to_device,    mine->from_device, mine->disk_read,
                      mine->disk_written, mine->network,     mine->between_nodes};
    drs_comm_reduce_int64(sweep->comm, DRS_COMM_SUM, sums, sizeof sums / sizeof *sums);
    out->bytes = (drs_traffic){sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]};

    int64_t peaks[] = {0, sweep->rank.host_usage.peak_bytes};
    for (int c = 0; c < sweep->column_count; c++) {
        const int64_t bytes = drs_device_peak_bytes(sweep->columns[c].device);
        peaks[0] = drs_max(peaks[0], bytes);
        peaks[1] += sweep->plan.machine.device_is_host ? bytes : 0;
    }
    drs_comm_reduce_int64(sweep->comm, DRS_COMM_MAX, peaks, 2);
    out->peak_device_bytes = peaks[0];
    out->peak_host_bytes = peaks[1];
}

void drs_sweep_statistics(const drs_sweep *sweep, drs_sweep_figures *out)
{
    *out = (drs_sweep_figures){.exchange_steps = drs_plan_steps_between_exchanges(&sweep->plan, sweep->stretch.factor)};
    gather_times(sweep, out);
    gather_bytes(sweep, out);

    drs_error note = {""};
    const char *notice = sweep->scratch ? drs_scratch_notice(sweep->scratch) : NULL;
    (void)drs_comm_agree(sweep->comm, notice ? DRS_FAIL(&note, DRS_FAILED, "%s", notice) : DRS_OK, &note);
    (void)snprintf(out->note, sizeof out->note, "%.*s", (int)sizeof out->note - 1, note.message);
}

const char *drs_wait_name(drs_wait wait)
{
    static const char *const names[] = {"uploads", "downloads", "disk", "halos", "output"};
    return names[wait];
}

drs_status drs_sweep_write_trace(drs_sweep *sweep, const char *path, drs_error *err)
{
    reclaim_held_memory(sweep);
    return drs_timeline_write(&sweep->timeline, sweep->comm, path, err);
}
