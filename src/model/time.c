/* The time of each step, and the steps at which the time reaches `end` or an output's interval. */
#include "model/loader.h"

#include <math.h>

double drs_problem_time(const drs_problem *problem, int64_t step)
{
    const drs_lookups lookups = drs_lookups_before(problem, step);
    return lookups.stepping ? drs_stepping_time(lookups.stepping, (double)step)
                            : drs_time_at(lookups.time_base, (double)step, problem->dt);
}

int64_t drs_problem_draw_step(const drs_problem *problem, int64_t step)
{
    const drs_stage *stage = problem->stage;
    if (!stage || stage->way != DRS_WAY_BACK)
        return step;
    const int64_t forward = DRS_BACKWARD_ORIGIN - step / stage->stride;
    return stage->reversed < 0 ? forward : forward * stage->stride + stage->iterations - 1 - step % stage->stride;
}

drs_time_base drs_problem_time_base(const drs_problem *problem, int64_t step)
{
    const drs_lookups lookups = drs_lookups_before(problem, step);
    return lookups.stepping ? lookups.stepping->base : lookups.time_base;
}

double drs_problem_dt(const drs_problem *problem, int64_t step)
{
    return problem->dt_follows ? drs_stepping_dt(drs_lookups_at(problem, step).stepping, (double)step) : problem->dt;
}

double drs_problem_whole_dt(const drs_problem *problem, int64_t step)
{
    return problem->dt_follows ? drs_lookups_at(problem, step).stepping->dt : problem->dt;
}

double drs_problem_end_step(const drs_problem *problem)
{
    const drs_time_base base = problem->host->lookups.time_base;
    return (double)base.step + round((problem->end - base.time) / problem->dt);
}

static bool has_same_dt(const drs_problem *problem, const drs_saved_time *saved)
{
    return drs_time_at(saved->base, (double)saved->step, problem->dt) == saved->time;
}

double drs_problem_dt_ratio(const drs_problem *problem, const drs_saved_time *saved)
{
    if (problem->dt_follows || has_same_dt(problem, saved) || !(saved->time > saved->base.time))
        return 1;
    return problem->dt * (double)(saved->step - saved->base.step) / (saved->time - saved->base.time);
}

/* The updated field whose value at the start of a step is all that the line of `field` gives, or DRS_NO_FIELD. */
static int copied_field(const drs_problem *problem, const drs_program *program, int field)
{
    for (int r = 0; r < program->result_count; r++) {
        const drs_array *line = &program->arrays[program->results[r]];
        const drs_node *value = &problem->graph.nodes[line->value];
        if (line->field != field || value->op != DRS_OP_TAP || value->offset[0] || value->offset[1] || value->offset[2])
            continue;
        const drs_array *read = &program->arrays[value->slot];
        if (read->value == DRS_NO_NODE && problem->fields[read->field].updated)
            return read->field;
    }
    return DRS_NO_FIELD;
}

int drs_problem_latest_field(const drs_problem *problem, int field)
{
    if (problem->stage_count > 0 && problem->stages[0].name)
        return field;
    const drs_program *program = problem->stage_count > 0 ? &problem->stages[0].program : &problem->step;
    for (int latest = field, links = 0; links < program->result_count + 1; links++) {
        const int copied = copied_field(problem, program, latest);
        if (copied == DRS_NO_FIELD)
            return latest;
        latest = copied;
    }
    return field; /* the copies go in a circle */
}

void drs_problem_continue(drs_problem *problem, const drs_saved_time *saved)
{
    if (problem->monitors.are_held)
        drs_feedback_continue(problem, saved);
    if (problem->dt_follows)
        return;
    /* Under the same dt the old base stays, and with it the last bit of every later time. */
    problem->host->lookups.time_base =
        has_same_dt(problem, saved) ? saved->base : (drs_time_base){saved->step, saved->time};
    if (problem->has_end)
        problem->steps = (int64_t)fmax(fmin(drs_problem_end_step(problem), (double)drs_max_steps), -1);
}

/* A step's time may fall short of a multiple by a rounding error. */
static double intervals_by(const drs_problem *problem, const drs_output *output, int64_t step)
{
    return floor(drs_problem_time(problem, step) / output->interval * (1 + 1e-12));
}

int64_t drs_output_next_write(const drs_problem *problem, const drs_output *output, int64_t step, int64_t limit)
{
    if (output->interval == 0)
        return output->every > 0 ? drs_min(limit, drs_round_up(step + 1, output->every)) : limit;
    const double passed = intervals_by(problem, output, step);
    while (limit - step > 1) {
        const int64_t middle = step + (limit - step) / 2;
        *(intervals_by(problem, output, middle) > passed ? &limit : &step) = middle;
    }
    return limit;
}

bool drs_output_is_on_the_way(const drs_problem *problem, const drs_output *output, int64_t step)
{
    if (output->interval == 0)
        return output->every > 0 && step % output->every == 0;
    return step == 0 || intervals_by(problem, output, step) > intervals_by(problem, output, step - 1);
}
