/* The room and the speed of each tier, for the planner of the history. */
#include "base/host.h"
#include "base/units.h"
#include "model/sections/cases.h"
#include "plan/history/rings.h"
#include "run/backward/backward.h"
#include "run/backward/copies.h"
#include "run/backward/ticks.h"
#include "store/scratch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A copy in host memory is packed or unpacked by the CPU, on its way from or to the staging. */
static const double packing_bytes_per_s = 5e9;
static const double touching_bytes_per_s = 4e9; /* host memory, for the first time */
static const double scratch_share = 0.9;        /* of what is free, so that results still fit */

static drs_history_tier tier_of_copies(const drs_history_needs *needs, int64_t room_bytes, int64_t copy_bytes,
                                       double copy_s)
{
    return (drs_history_tier){.room_bytes = drs_max(room_bytes, 0),
                              .state_bytes = needs->state_fields * copy_bytes,
                              .frame_bytes = needs->frame_fields * copy_bytes,
                              .state_s = (double)needs->state_fields * copy_s,
                              .frame_s = (double)needs->frame_fields * copy_s};
}

/* The interpreter keeps its copies in host memory. */
static void find_interpreter_room(const drs_run *run, drs_history_needs *needs)
{
    const int64_t copy_bytes = drs_copy_bytes(run);
    int64_t bytes = (drs_host_available_bytes() - run->plan.host_bytes) / 2;
    drs_comm_broadcast(run->comm, &bytes, sizeof bytes, 0);
    for (int tier = 0; tier < DRS_TIERS; tier++)
        needs->tiers[tier] = tier_of_copies(needs, tier == DRS_TIER_HOST ? bytes : 0, copy_bytes,
                                            (double)copy_bytes / packing_bytes_per_s);
    needs->step_s = run->plan.stepping_s / (double)needs->steps / 2;
}

/* The plan's time is that of both directions. */
static double forward_share(const drs_run *run)
{
    double seconds[2] = {0};
    for (int s = 0; s < run->problem->stage_count; s++) {
        const drs_stage *stage = &run->problem->stages[s];
        seconds[stage->way == DRS_WAY_BACK] +=
            (double)stage->iterations / (double)stage->every / drs_plan_kernel(&run->plan, s).cells_per_s;
    }
    return seconds[0] / (seconds[0] + seconds[1]);
}

/* A tick takes up to two launches of backward lines. */
static int64_t most_lead_ticks(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    if (run->plan.tier == DRS_TIER_DEVICE || run->plan.parks_carries)
        return 0;
    int64_t launches = 0;
    for (const drs_stage *stage = problem->stages; stage->way != DRS_WAY_BACK; stage++)
        launches += stage->iterations;
    const int64_t most = drs_plan_most_launches(&run->plan);
    return drs_max(problem->backward.has_stages ? most - 2 : (most - 1) / drs_max(launches, 1), 0);
}

static void find_room(const drs_run *run, drs_history_needs *needs)
{
    const drs_plan *plan = &run->plan;
    const drs_machine *machine = &plan->machine;
    const int64_t copy_bytes = drs_copy_bytes(run), staging = drs_min(copy_bytes, 2 * (int64_t)DRS_COPY_PIECE_BYTES);
    const double bytes = (double)copy_bytes;
    const double link_s = plan->tier == DRS_TIER_DEVICE ? bytes / machine->links.pcie_bytes_per_s
                          : plan->tier == DRS_TIER_DISK ? bytes / machine->links.disk_bytes_per_s
                                                        : 0;
    const double host_s = link_s + bytes / packing_bytes_per_s;
    drs_history_tier *device = &needs->tiers[DRS_TIER_DEVICE], *host = &needs->tiers[DRS_TIER_HOST];
    *device = drs_history_ring_sizes(run->problem, plan);
    *host = tier_of_copies(needs, machine->host_bytes - plan->host_bytes - staging, copy_bytes, host_s);
    host->reserve_s_per_byte = 1 / touching_bytes_per_s;
    if (plan->tier == DRS_TIER_DEVICE && !machine->device_is_host) {
        device->room_bytes = machine->device_bytes - plan->device_bytes;
    } else if (plan->tier == DRS_TIER_DEVICE &&
               drs_min(host->room_bytes / machine->devices_per_rank, needs->most_bytes) >= 2 * device->state_bytes) {
        device->room_bytes = host->room_bytes / machine->devices_per_rank;
        device->reserve_s_per_byte = host->reserve_s_per_byte;
        host->room_bytes = 0;
    }
    const double pages = (double)drs_round_up(copy_bytes, DRS_SCRATCH_ALIGNMENT);
    const double scratch_bytes = scratch_share * (double)(machine->scratch_bytes - plan->scratch_bytes) * bytes / pages;
    needs->tiers[DRS_TIER_DISK] =
        tier_of_copies(needs, (int64_t)scratch_bytes, copy_bytes, host_s + bytes / machine->links.disk_bytes_per_s);
    needs->step_s = forward_share(run) * plan->stepping_s / (double)needs->steps;
    if (plan->tier != DRS_TIER_DEVICE) /* what a second iteration does not add */
        needs->call_s = fmax(2 * drs_plan_iterations_s(plan, 1) - drs_plan_iterations_s(plan, 2), 0);
    needs->most_lead_steps = most_lead_ticks(run);
}

bool drs_backward_reads_forward(const drs_problem *problem, const drs_program *program)
{
    for (const drs_array *array = program->arrays; array < program->arrays + program->array_count; array++)
        if (array->field != DRS_NO_FIELD && drs_field_goes_forward(&problem->fields[array->field]))
            return true;
    return false;
}

static bool keeps_end(const drs_problem *problem)
{
    bool keeps = false;
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        keeps |= drs_backward_reads_forward(problem, &output->view.program);
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count && problem->cases;
         field++)
        keeps |= drs_field_goes_forward(field) && drs_cases_find_sum(problem->cases, field->name) >= 0;
    return keeps;
}

static drs_status refuse(const drs_run *run, const drs_history_needs *needs, drs_error *err)
{
    const int64_t wanted = 1 + needs->keeps_end;
    int64_t least = INT64_MAX;
    for (const drs_history_tier *first = needs->tiers; first < needs->tiers + DRS_TIERS; first++)
        for (const drs_history_tier *second = first; second < needs->tiers + DRS_TIERS; second++) {
            const int64_t more = (wanted - 1) * second->state_bytes;
            if (first->room_bytes >= first->state_bytes &&
                second->room_bytes >= more + (second == first) * first->state_bytes)
                least = drs_min(least, first->state_bytes + more);
        }
    const bool is_limited = least < INT64_MAX;
    least = is_limited ? least : wanted * needs->tiers[DRS_TIER_HOST].state_bytes;
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "%s needs room for the forward fields of %s, %s (%" PRId64 " bytes) on each rank: %s",
                    run->problem->needs_past, wanted == 1 ? "step 0" : "the first and the last step",
                    drs_bytes_phrase(least).text, least,
                    is_limited ? "raise machine.history_size"
                               : "raise machine.host_memory, or give machine.scratch more free space");
}

drs_status drs_backward_plan(drs_run *run, drs_error *err)
{
    const drs_problem *problem = run->problem;
    if (!problem->backward.exists)
        return DRS_OK;
    drs_history_needs needs = {.steps = drs_tick_of(problem, problem->steps),
                               .keeps_end = keeps_end(problem),
                               .most_bytes =
                                   problem->machine.history_bytes > 0 ? problem->machine.history_bytes : INT64_MAX};
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count; field++) {
        needs.state_fields += drs_field_goes_forward(field);
        needs.frame_fields += field->is_recalled;
    }
    (drs_run_is_interpreted(run) ? find_interpreter_room : find_room)(run, &needs);
    run->history = drs_history_choose(&needs);
    return needs.frame_fields > 0 && run->history.states == 0 ? refuse(run, &needs, err) : DRS_OK;
}

void drs_backward_describe(const drs_run *run, drs_message_kind kind)
{
    const drs_history_plan *history = &run->history;
    if (!run->problem->backward.exists)
        return;
    if (history->needs.frame_fields == 0) {
        drs_say(&run->messenger, kind, "History: none, since the backward lines read no forward field");
        return;
    }
    char *rest =
        history->lead_steps > 0
            ? drs_format("and up to %" PRId64 " forward steps in the sweep of a backward one", history->lead_steps)
            : drs_format("or %" PRId64 " frames of %" PRId64 " of the %" PRId64 " forward fields",
                         drs_history_frames(history, 1), history->needs.frame_fields, history->needs.state_fields);
    drs_say(&run->messenger, kind,
            "History: up to %" PRId64
            " states, %s; each rank keeps %s on each device, %s in host memory and %s on scratch\n"
            "Recomputation: each forward step is taken about %.2f times. That and the copies add about %s",
            history->states, rest, drs_bytes_phrase(history->bytes[DRS_TIER_DEVICE]).text,
            drs_bytes_phrase(history->bytes[DRS_TIER_HOST]).text, drs_bytes_phrase(history->bytes[DRS_TIER_DISK]).text,
            1 + history->repeated_steps / (double)history->needs.steps, drs_duration_phrase(history->extra_s).text);
    free(rest);
}
