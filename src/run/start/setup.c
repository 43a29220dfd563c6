#include "run/start/setup.h"

#include "base/host_files.h"
#include "base/units.h"
#include "io/disk/files.h"
#include "io/hdf5/links.h"
#include "run/backward/backward.h"
#include "run/backward/copies.h"
#include "run/backward/resume.h"
#include "run/check/stability.h"
#include "run/check/verify.h"
#include "run/start/input_demand.h"
#include "run/start/profiles.h"
#include "store/scratch.h"
#include "sweep/survey/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Rank 0 alone reads the file, which may be a pipe. The others get its text, which for a stencil file is translated. */
static drs_status parse_everywhere(drs_run *run, const char *path, const char *text, drs_error *err)
{
    const drs_options *options = &run->options;
    const bool is_root = drs_comm_rank(run->comm) == 0;
    drs_status status = DRS_OK;
    if (is_root)
        status = drs_problem_open(path, text, options->overrides, options->override_count, &drs_input_readers,
                                  options->caller, &run->problem, err);
    status = drs_comm_agree(run->comm, status, err);
    if (status != DRS_OK)
        return status;

    size_t bytes = is_root ? strlen(run->problem->typed_text) : 0;
    drs_comm_broadcast(run->comm, &bytes, sizeof bytes, 0);
    char *shared = is_root ? drs_format("%s", run->problem->typed_text) : drs_allocate(bytes + 1, 1);
    drs_comm_broadcast(run->comm, shared, bytes, 0);
    if (!is_root)
        status = drs_problem_open(path, shared, options->overrides, options->override_count, &drs_input_readers,
                                  options->caller, &run->problem, err);
    free(shared);
    return drs_comm_agree(run->comm, status, err);
}

typedef struct {
    drs_problem *problem;
    const drs_input_spec *input;
    drs_status status;
    drs_error *err;
} link_check;

static void protect_link(void *context, const char *path)
{
    link_check *check = context;
    if (check->status == DRS_OK && drs_problem_writes_file(check->problem, path))
        check->status =
            DRS_FAIL(check->err, DRS_BAD_INPUT, "%s: %s takes its values from %s, which this run would overwrite",
                     check->input->place, check->input->path, path);
    drs_problem_add_input(check->problem, path);
}

static drs_status protect_linked_inputs(drs_problem *problem, drs_error *err)
{
    link_check check = {.problem = problem, .err = err};
    for (int field = 0; field < problem->field_count; field++) {
        check.input = problem->fields[field].input;
        if (check.input && check.input->dataset)
            drs_links_visit(check.input->path, check.input->dataset, protect_link, &check);
    }
    return check.status;
}

drs_status drs_setup_problem(drs_run *run, const char *path, const char *text, drs_error *err)
{
    drs_status status = parse_everywhere(run, path, text, err);
    if (status != DRS_OK)
        return status;
    const drs_problem *problem = run->problem;
    if (problem->needs_past && (run->options.restart || run->options.verify))
        return DRS_FAIL(err, DRS_BAD_INPUT, "a run with %s takes neither --restart nor --verify", problem->needs_past);
    for (int i = 0; i < problem->warning_count; i++)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "%s", problem->warnings[i]);
    run->monitors.values = drs_arena_allocate(&run->arena, (size_t)problem->monitors.count, sizeof(double));
    run->monitors.step = DRS_NO_STEP;
    run->recorded.outputs = drs_arena_allocate(&run->arena, (size_t)problem->output_count, sizeof(int64_t));
    status = drs_origin_open(run->comm, run->problem, &run->origin, err);
    if (status == DRS_OK && drs_comm_rank(run->comm) == 0)
        status = protect_linked_inputs(run->problem, err);
    status = drs_comm_agree(run->comm, status, err);
    if (status != DRS_OK || problem->machine.backend == DRS_BACKEND_REFERENCE) /* the oracle keeps every field whole */
        return status;
    return drs_run_make_profiles(run->comm, run->problem, &run->origin, err);
}

/* A checkpoint is written after all other records of its step, but those of a last step only if the run ended there.
 * Another run's file promises nothing, so the monitors and receivers start at its step. Outputs do so only at the last
 * step, and the file itself is never written again. */
static void mark_recorded(drs_run *run)
{
    const drs_restart *restart = run->origin.restart;
    const drs_saved_state *saved = restart ? drs_restart_state(restart) : &(drs_saved_state){.is_named = true};
    const bool at_end = drs_run_at_end(run), is_done = !saved->is_named && (saved->is_finished || !at_end);
    run->recorded.row = run->recorded.samples = run->recorded.checkpoint = is_done ? run->step : DRS_NO_STEP;
    run->recorded.stop_test = run->step - (saved->stop_is_new && run->step > 0);
    for (int number = 0; number < run->problem->output_count; number++) {
        const drs_output *output = &run->problem->outputs[number];
        const bool is_on_the_way = !at_end && output->every > 0 && run->step % drs_output_grain(output) == 0;
        const bool is_written = restart && (is_on_the_way || drs_restart_is_in_series(restart, output));
        run->recorded.outputs[number] = is_written ? run->step : DRS_NO_STEP;
    }
}

static drs_status go_on_from(drs_run *run, const drs_restart *restart, drs_error *err)
{
    const drs_saved_state *saved = drs_restart_state(restart);
    const drs_saved_time time = drs_restart_time(restart);
    drs_problem_continue(run->problem, &time);
    run->origin.problem->steps = run->problem->steps;
    if (saved->step > run->problem->steps)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "%s is at step %" PRId64 " and t = %g, past this run's last step: raise time.%s%s",
                        drs_restart_path(restart), saved->step, saved->time, run->problem->has_end ? "end" : "steps",
                        run->options.restart ? "" : ", or start again with --fresh");
    const drs_problem *problem = run->problem;
    const bool has_new_dt =
        saved->step > 0 && !problem->dt_follows && drs_problem_time_base(problem, saved->step).step == saved->step;
    if (has_new_dt && problem->has_end && problem->steps == saved->step && problem->end > saved->time * (1 + 1e-12))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "no step would be taken: time.end lies %g after the time of %s, but one step is dt = %g",
                        problem->end - saved->time, drs_restart_path(restart), problem->dt);
    run->first_step = run->step = saved->step;
    run->stop_met = saved->stop_met;
    run->gave_up = saved->gave_up;
    return DRS_OK;
}

bool drs_setup_is_requeued(const drs_comm *comm)
{
    const char *count = getenv("SLURM_RESTART_COUNT");
    bool is_requeued = count && strtol(count, NULL, 10) > 0;
    drs_comm_broadcast(comm, &is_requeued, sizeof is_requeued, 0);
    return is_requeued;
}

static void resume_if_requeued(drs_run *run, drs_error *warning)
{
    const bool is_requeued = drs_setup_is_requeued(run->comm);
    drs_restart *own = NULL;
    drs_error damage, ignored;
    if (!is_requeued || drs_restart_find(run->comm, run->problem, &own, &damage, &ignored) != DRS_OK || !own)
        return;
    if (!drs_restart_follows(run->comm, own, run->origin.restart)) {
        drs_restart_close(own);
        return;
    }
    drs_say(&run->messenger, DRS_MESSAGE_NOTE, "The job was requeued, so it goes on from its checkpoint despite %s",
            run->options.restart ? "--restart" : "--fresh");
    drs_restart_close(run->origin.restart);
    run->origin.restart = own;
    run->options.restart = NULL;
    run->options.fresh = false;
    *warning = damage;
}

drs_status drs_setup_restart(drs_run *run, drs_error *err)
{
    drs_status status = DRS_OK;
    drs_error warning = {""};
    if (run->options.restart)
        status = drs_restart_open(run->comm, run->problem, run->options.restart, &run->origin.restart, err);
    else if (!run->options.fresh)
        status = drs_restart_find(run->comm, run->problem, &run->origin.restart, &warning, err);
    if (status != DRS_OK)
        return status;
    if ((run->options.restart || run->options.fresh) && !run->was_reset)
        resume_if_requeued(run, &warning);
    drs_pass_on(&run->messenger, &warning);
    if (run->origin.restart)
        status = go_on_from(run, run->origin.restart, err);
    mark_recorded(run);
    return status;
}

drs_status drs_setup_claimed_restart(drs_run *run, drs_error *err)
{
    const char *file = run->problem->checkpoint.file;
    const bool claims = file && drs_comm_rank(run->comm) == 0;
    const drs_status claimed =
        drs_comm_agree(run->comm, claims ? drs_claim_acquire(file, &run->checkpoint_claim, err) : DRS_OK, err);
    if (claimed != DRS_FAILED)
        return claimed == DRS_OK ? drs_setup_restart(run, err) : claimed;
    /* A finished run may lie in a folder that is read-only by now. */
    drs_error ignored;
    return drs_setup_restart(run, &ignored) == DRS_OK && drs_run_has_nothing_to_do(run) ? DRS_OK : claimed;
}

static void check_scratch(const drs_run *run)
{
    const drs_machine_spec *spec = &run->problem->machine;
    for (int i = 0; i < spec->scratch_count; i++) {
        drs_folder_traits folder;
        drs_error ignored; /* creating the scratch files reports it */
        if (drs_folder_describe(spec->scratch[i], &folder, &ignored) == DRS_OK && folder.in_memory)
            drs_say(&run->messenger, DRS_MESSAGE_WARNING,
                    "scratch folder %s is a tmpfs, whose files take memory: point machine.scratch at an SSD",
                    spec->scratch[i]);
    }
}

static void check_budget(const drs_run *run, const char *key, int64_t asked, int64_t given)
{
    if (asked > given)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "machine.%s asks for %s, but only %s can be had: using that", key,
                drs_bytes_phrase(asked).text, drs_bytes_phrase(given).text);
}

drs_status drs_setup_plan(drs_run *run, drs_error *err)
{
    const drs_problem *problem = run->problem;
    const int64_t steps = problem->steps - run->step;
    drs_hardware *hardware = &run->hardware;
    const bool is_open = hardware->backend != DRS_BACKEND_AUTO; /* that of a case */
    drs_status status =
        is_open ? DRS_OK : drs_hardware_open(run->comm, &problem->machine, &run->messenger, hardware, err);
    if (status != DRS_OK)
        return status;
    if (drs_run_is_interpreted(run)) {
        run->engine.table = &drs_reference_engine;
        status = drs_reference_plan(run->comm, problem, steps, &run->plan, err);
        return status == DRS_OK ? drs_backward_plan(run, err) : status;
    }
    run->engine.table = &drs_sweep_engine;
    status = drs_survey_and_plan(run->comm, problem, hardware->devices, hardware->device_count, steps, &run->plan, err);
    if (status == DRS_OK)
        status = drs_backward_plan(run, err);
    if (status != DRS_OK)
        return status;
    if (run->plan.tier != DRS_TIER_DEVICE) {
        check_budget(run, "device_memory", problem->machine.device_memory_bytes, run->plan.machine.device_bytes);
        check_budget(run, "host_memory", problem->machine.host_memory_bytes, run->plan.machine.host_bytes);
    }
    if (run->plan.scratch_bytes > 0 || run->history.bytes[DRS_TIER_DISK] > 0)
        check_scratch(run);
    return DRS_OK;
}

static drs_status create_engine(drs_run *run, drs_error *err)
{
    const drs_options *options = &run->options;
    drs_status status = DRS_OK;
    if (drs_run_is_interpreted(run) && (options->emit || options->trace))
        drs_say(&run->messenger, DRS_MESSAGE_WARNING,
                "the reference interpreter generates no source and keeps no timeline, so there is none to write");
    else if (options->emit && !(drs_make_folders(options->emit, 0777) && access(options->emit, W_OK) == 0))
        status = drs_file_fail(options->emit, err);
    status = drs_comm_agree(run->comm, status, err);

    const drs_sweep_setup setup = {
        .comm = run->comm,
        .problem = run->problem,
        .plan = &run->plan,
        .devices = run->hardware.devices,
        .emit_folder = drs_comm_rank(run->comm) == 0 ? options->emit : NULL,
        .keep_trace = options->trace != NULL,
    };
    if (status == DRS_OK)
        status = run->engine.table->create(&setup, &run->engine.state, err);
    return status == DRS_OK && run->problem->backward.exists ? drs_copies_store_create(run, &run->copies, err) : status;
}

static void mention_slower_path(const drs_run *run)
{
    drs_sweep_figures figures;
    run->engine.table->statistics(run->engine.state, &figures);
    drs_error shortage; /* which the ranks would have agreed on in place of the note */
    if (figures.note[0] && drs_comm_shortage(run->comm, &shortage) == DRS_OK)
        drs_say(&run->messenger, DRS_MESSAGE_WARNING, "%s", figures.note);
}

drs_status drs_setup_fields(drs_run *run, drs_error *err)
{
    drs_status status = drs_resume_open(run, err);
    if (status != DRS_OK)
        return status;
    const drs_field_reader loader = drs_origin_loader(&run->origin);
    const drs_results_setup setup = {.comm = run->comm,
                                     .problem = run->problem,
                                     .plan = &run->plan,
                                     .restart = run->origin.restart,
                                     .is_fresh = run->options.fresh,
                                     .keeps_rows = run->options.keeps_rows,
                                     .checkpoint_claim = run->checkpoint_claim};
    status = drs_results_open(&setup, &run->results, err);
    run->checkpoint_claim = NULL;
    if (status == DRS_OK && !run->engine.state)
        status = create_engine(run, err);
    if (status == DRS_OK && !drs_run_is_interpreted(run))
        drs_announce_load(run->comm, run->problem, &run->plan, run->origin.inputs);
    if (status == DRS_OK && run->options.verify)
        status = drs_verify_begin(run, err);
    if (status == DRS_OK)
        status = run->engine.table->load(run->engine.state, &loader, err);
    if (status == DRS_OK && drs_stability_needs_inputs(run->origin.problem))
        status = drs_stability_check(run->comm, &run->origin, err);
    if (status != DRS_OK)
        return status;
    mention_slower_path(run);
    drs_origin_close(&run->origin);
    drs_error warning;
    status = drs_results_begin(run->results, &warning, err);
    drs_pass_on(&run->messenger, &warning);
    return status == DRS_OK ? drs_resume_load(run, err) : status;
}
