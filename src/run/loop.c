#include "run/loop.h"

#include "base/clock.h"
#include "base/host.h"
#include "run/leg.h"

#include <inttypes.h>
#include <math.h>

enum {
    /* A NaN loses the monitor rows of its leg, which are the ones that would explain it. */
    MONITORED_LEG_STEPS = 100
};

/* Until a checkpoint has been timed: a node's share of a busy file system. */
static const double cautious_write_bytes_per_s = 200e6;

/* A leg that took less than this compiled no kernel. */
static const double shortest_compile_s = 0.02;

/* Collective. Agrees on the time and on the strongest request, and returns the seconds since it last did. */
static double synchronise(drs_run *run, drs_request *request)
{
    double values[] = {drs_clock_s() - run->created_at_s, run->request};
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, values, 2);
    const double elapsed_s = values[0] - run->now_s;
    run->now_s = values[0];
    if (request)
        *request = (drs_request)values[1];
    return elapsed_s;
}

/* Collective. The same, less the time spent compiling, which says nothing about later legs. */
static double lap_s(drs_run *run, drs_request *request)
{
    const double elapsed_s = synchronise(run, request);
    if (elapsed_s < shortest_compile_s)
        return elapsed_s;
    drs_sweep_figures figures;
    run->engine.table->statistics(run->engine.state, &figures);
    const double compiling_s = figures.compiling_s - run->compiling_s;
    run->compiling_s = figures.compiling_s;
    run->pace.compile_s = fmax(run->pace.compile_s, compiling_s);
    return fmax(elapsed_s - compiling_s, 0);
}

/* Collective. */
static double time_limit_s(const drs_run *run)
{
    double limit_s = run->problem->machine.walltime_s > 0 ? run->problem->machine.walltime_s : INFINITY;
    if (drs_comm_rank(run->comm) == 0)
        limit_s = fmin(limit_s, run->now_s + drs_host_time_left_s());
    drs_comm_broadcast(run->comm, &limit_s, sizeof limit_s, 0);
    return limit_s;
}

void drs_loop_begin(drs_run *run)
{
    const drs_problem *problem = run->problem;
    synchronise(run, NULL);
    run->setup_s = run->now_s;
    const double limit_s = time_limit_s(run);
    const double state_bytes = (double)drs_run_cells(run) * problem->state.program.result_count *
                               (double)drs_element_bytes(problem->grid.real);
    const double nodes = (double)drs_max(run->plan.machine.nodes, 1);
    run->pace = (drs_pace){
        .plan = &run->plan,
        .predict_s = run->engine.table->seconds,
        .is_resident = run->plan.tier == DRS_TIER_DEVICE || run->hardware.backend == DRS_BACKEND_REFERENCE,
        .limit_s = problem->checkpoint.file ? limit_s : INFINITY,
        .checkpoint_every_s = problem->checkpoint.every_s,
        .checkpoint_s = fmin(state_bytes / nodes / cautious_write_bytes_per_s, limit_s / 3),
        .last_checkpoint_at_s = run->now_s,
    };
    if (!problem->checkpoint.file && run->now_s + run->plan.stepping_s > limit_s)
        drs_say(&run->voice, DRS_MESSAGE_WARNING,
                "the run is expected to outlast the batch job's time limit, and has no [checkpoint] section");
}

void drs_loop_resume_clock(drs_run *run)
{
    synchronise(run, NULL);
}

static int64_t steps_to_multiple(int64_t step, int64_t every)
{
    return every > 0 ? every - step % every : INT64_MAX;
}

static int64_t steps_to_halt(const drs_run *run, int64_t target)
{
    const drs_problem *problem = run->problem;
    int64_t steps = drs_min(target - run->step, steps_to_multiple(run->step, problem->checkpoint.every_steps));
    steps = drs_min(steps, steps_to_multiple(run->step, problem->monitors.stop_every));
    if (!run->pace.is_resident)
        return steps;
    for (int output = 0; output < problem->output_count; output++)
        steps = drs_min(steps, steps_to_multiple(run->step, problem->outputs[output].every));
    const int64_t every = problem->monitors.every;
    if (every > 0)
        steps = drs_min(steps, steps_to_multiple(run->step, every * drs_max(MONITORED_LEG_STEPS / every, 1)));
    return steps;
}

static bool checkpoint_is_due(const drs_run *run, int64_t step, double at_s)
{
    const drs_checkpoint_spec *spec = &run->problem->checkpoint;
    return step == run->problem->steps || (spec->every_steps > 0 && step % spec->every_steps == 0) ||
           drs_pace_checkpoint_is_due(&run->pace, at_s);
}

/* Resident fields are written between legs, where that is timed apart from stepping. Streamed ones are written as they
 * pass, which saves a trip, so their checkpoint has to be foreseen. */
static drs_leg next_leg(const drs_run *run, int64_t target)
{
    const int64_t whole = run->engine.table->next_steps(&run->plan, steps_to_halt(run, target));
    const int64_t wanted = drs_min(whole, drs_leg_step_limit(run));
    drs_leg leg = {.steps = drs_pace_steps(&run->pace, run->now_s, wanted)};
    if (!run->pace.is_resident) {
        /* A third of a leg early is better than two thirds late. */
        const double soon_s = run->now_s + drs_pace_expected_s(&run->pace, leg.steps) * 4 / 3;
        const bool may_be_last = run->pace.slowdown > 0 && drs_pace_time_is_up(&run->pace, soon_s);
        leg.with_outputs = true;
        leg.with_checkpoint =
            run->problem->checkpoint.file && (may_be_last || checkpoint_is_due(run, run->step + leg.steps, soon_s));
    }
    return leg;
}

static drs_status commit_checkpoint(drs_run *run, drs_error *err)
{
    const double begin_s = drs_clock_s();
    const drs_status status = drs_results_commit_checkpoint(run->results, run->checkpoint, run->stop_met, err);
    run->checkpoint = NULL;
    if (status == DRS_OK)
        run->recorded.checkpoint = run->step;
    run->files_s += drs_clock_s() - begin_s;
    return status;
}

drs_status drs_loop_settle(drs_run *run, bool with_checkpoint, drs_error *err)
{
    const drs_leg leg = {
        .with_outputs = true,
        .with_checkpoint = with_checkpoint && run->problem->checkpoint.file && !run->checkpoint &&
                           run->recorded.checkpoint < run->step,
    };
    drs_status status = drs_leg_take(run, &leg, err);
    const bool commits = status == DRS_OK && run->checkpoint;
    if (commits)
        status = commit_checkpoint(run, err);
    if (status != DRS_OK)
        return status;

    const double elapsed_s = lap_s(run, NULL);
    if (commits)
        run->pace.last_checkpoint_at_s = run->now_s;
    if (leg.with_checkpoint)
        run->pace.checkpoint_s = elapsed_s;
    else
        run->pace.outputs_s = fmax(run->pace.outputs_s, elapsed_s);
    return DRS_OK;
}

static drs_status stop_early(drs_run *run, drs_request request, drs_error *err)
{
    const char *file = run->problem->checkpoint.file;
    if (file)
        return DRS_FAIL(err, DRS_STOPPED, "stopped %s at step %" PRId64 " of %" PRId64 ", with a checkpoint in %s",
                        request == DRS_GO_ON ? "before the time limit" : "on request", run->step, run->problem->steps,
                        file);
    if (request == DRS_QUIT)
        return drs_leg_interrupt(run, err);
    if (!run->has_answered_request)
        drs_say(&run->voice, DRS_MESSAGE_WARNING,
                "asked to stop with a checkpoint, but the run file has no [checkpoint] section: going on");
    run->has_answered_request = true;
    return DRS_OK;
}

static drs_status take_next_leg(drs_run *run, int64_t target, drs_error *err)
{
    const drs_leg leg = next_leg(run, target);
    drs_status status = drs_leg_take(run, &leg, err);
    if (status != DRS_OK)
        return status;

    drs_request request = DRS_GO_ON;
    drs_leg_poll(run, 0);
    const double elapsed_s = lap_s(run, &request);
    run->legs_s += elapsed_s;
    drs_pace_learn(&run->pace, leg.steps, elapsed_s);

    const bool stops = request != DRS_GO_ON || drs_pace_time_is_up(&run->pace, run->now_s);
    status = drs_loop_settle(run, stops || run->stop_met || checkpoint_is_due(run, run->step, run->now_s), err);
    return status == DRS_OK && stops && !drs_run_at_end(run) ? stop_early(run, request, err) : status;
}

drs_status drs_loop_advance(drs_run *run, int64_t target, drs_error *err)
{
    drs_request request = DRS_GO_ON;
    drs_leg_poll(run, 0); /* a request during setup must not wait for a whole leg */
    synchronise(run, &request);
    const bool stops = request != DRS_GO_ON;
    drs_status status = DRS_OK;
    if (stops || run->pace.is_resident || run->step == target)
        status = drs_loop_settle(run, stops || drs_run_at_end(run), err);
    if (status == DRS_OK && stops && !drs_run_at_end(run))
        status = stop_early(run, request, err);
    while (status == DRS_OK && run->step < target && !run->stop_met)
        status = take_next_leg(run, target, err);
    return status;
}
