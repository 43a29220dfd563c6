#include "run/loop/due.h"

#include "model/feedback.h"
#include "model/sections/reduced.h"

enum {
    MOST_OBSERVED_STEPS = 4096 /* of each output and of the monitors, in one segment */
};

static int64_t limit_for_interval(int64_t every)
{
    return every > 0 && every < INT64_MAX / MOST_OBSERVED_STEPS ? every * MOST_OBSERVED_STEPS : INT64_MAX;
}

/* The sums of all its writes are held at once. */
static int64_t limit_for_reduced(const drs_problem *problem, const drs_output *output)
{
    if (!output->reduced || drs_output_needs_halt(problem, output))
        return INT64_MAX;
    const int64_t writes = drs_reduced_most_points(problem, output) / drs_reduced_points(output);
    const int64_t every = problem->dt_follows ? drs_output_grain(output) : output->every;
    return every > 0 && every < INT64_MAX / writes ? every * writes : INT64_MAX;
}

int64_t drs_due_step_limit(const drs_run *run)
{
    const drs_problem *problem = run->problem;
    const int64_t sample_bytes =
        run->loop->pace.is_resident ? DRS_RESIDENT_SAMPLE_BYTES : drs_samples_most_bytes(problem);
    int64_t limit = drs_min(drs_samples_step_limit(problem, sample_bytes), limit_for_interval(problem->monitors.every));
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        if (drs_output_keeps_every_write(output))
            limit = drs_min(limit,
                            drs_min(limit_for_interval(drs_output_grain(output)), limit_for_reduced(problem, output)));
    return limit;
}

static bool is_last_step(const drs_run *run, int64_t step)
{
    return step == run->problem->steps || (drs_run_ends_early(run) && step == run->step);
}

static bool is_multiple(int64_t step, int64_t every)
{
    return every > 0 && step % every == 0;
}

static bool shows_fields_alone(const drs_view *view)
{
    return view->program.arrays[view->program.array_count - 1].value == DRS_NO_NODE;
}

static bool output_is_due(const drs_run *run, int number, int64_t step, int64_t end)
{
    const drs_output *output = &run->problem->outputs[number];
    if (step <= run->recorded.outputs[number])
        return false;
    /* It may read the row of its step, which is known only when the segment has ended. */
    if (drs_feedback_needs_row(run->problem, step) && !shows_fields_alone(&output->view))
        return false;
    if (is_last_step(run, step))
        return true;
    const bool is_replaced =
        drs_output_next_write(run->problem, output, step, end + 1) <= end || is_last_step(run, end);
    return drs_output_is_on_the_way(run->problem, output, step) &&
           (drs_output_keeps_every_write(output) || !is_replaced);
}

bool drs_due_output(const drs_run *run, int output)
{
    return output_is_due(run, output, run->step, run->step);
}

bool drs_due_row(const drs_run *run, int64_t step)
{
    return run->problem->monitors.count > 0 && step > run->recorded.row &&
           (step == 0 || is_multiple(step, run->problem->monitors.every) || is_last_step(run, step));
}

bool drs_due_stop_test(const drs_run *run, int64_t step)
{
    return step > run->recorded.stop_test && is_multiple(step, run->problem->monitors.stop_every);
}

static int64_t next_multiple(int64_t step, int64_t every, int64_t limit)
{
    return every > 0 ? drs_min(limit, drs_round_up(step + 1, every)) : limit;
}

/* The next step at which anything may be due, or one past the end. */
static int64_t next_candidate(const drs_problem *problem, int64_t step, int64_t end)
{
    int64_t next = next_multiple(step, problem->monitors.every, drs_max(end, step + 1));
    for (int output = 0; output < problem->output_count; output++)
        next = drs_output_next_write(problem, &problem->outputs[output], step, next);
    return next;
}

static void append(drs_observation **list, int64_t *count, int64_t step, const drs_view *view)
{
    *list = drs_grow(*list, (size_t)*count, sizeof **list);
    (*list)[(*count)++] = (drs_observation){.step = step, .view = view};
}

drs_observation *drs_due_observations(const drs_run *run, const drs_segment *segment, int64_t *count)
{
    const drs_problem *problem = run->problem;
    const int64_t end = run->step + segment->steps;
    drs_observation *list = NULL;
    *count = 0;
    for (int64_t step = run->step; step <= end; step = next_candidate(problem, step, end)) {
        if (drs_due_row(run, step) || drs_due_stop_test(run, step))
            append(&list, count, step, &problem->monitors.view);
        for (int output = 0; segment->with_outputs && output < problem->output_count; output++)
            if (!drs_output_needs_halt(problem, &problem->outputs[output]) && output_is_due(run, output, step, end))
                append(&list, count, step, &problem->outputs[output].view);
    }
    if (segment->with_checkpoint)
        append(&list, count, end, &problem->state);
    return list;
}
