#include "model/lower/operations.h"

static const drs_stage whole_step = {.iterations = 1, .every = 1, .stride = 1};

static void keep_own_deposits(drs_problem *part, drs_arena *arena)
{
    const drs_source_point *all = part->source_points, *end = all + part->source_point_count;
    drs_source_point *kept = NULL;
    part->source_point_count = part->deposit_count = 0;
    for (const drs_source_point *point = all; point < end; point++)
        if (part->sources[point->source].field != DRS_NO_FIELD) {
            kept = drs_grow(kept, (size_t)part->source_point_count, sizeof *kept);
            kept[part->source_point_count++] = *point;
            part->deposit_count += drs_point_deposit_count(point);
        }
    part->source_points = drs_arena_adopt(arena, kept);
}

drs_problem *drs_problem_of_stage(const drs_problem *whole, const drs_stage *stage, drs_arena *arena)
{
    drs_problem *part = drs_arena_allocate(arena, 1, sizeof *part);
    *part = *whole;
    part->stage_count = 0;
    part->step = stage->program;
    part->sources = stage->sources;
    keep_own_deposits(part, arena);
    part->fields = drs_arena_allocate(arena, (size_t)whole->field_count, sizeof *part->fields);
    for (int f = 0; f < whole->field_count; f++) {
        part->fields[f] = whole->fields[f];
        part->fields[f].updated = false;
        for (int face = 0; face < 2 * DRS_AXES && stage->face_values; face++)
            part->fields[f].faces[face / 2][face % 2].value = stage->face_values[f][face / 2][face % 2];
    }
    for (int r = 0; r < part->step.result_count; r++)
        part->fields[part->step.arrays[part->step.results[r]].field].updated = true;
    /* Nothing sees its iterations, but launches end with the last, as they do at a monitor's step. */
    part->probe_count = part->receivers_count = part->output_count = 0;
    part->longest_launch = stage->way == DRS_WAY_BACK ? 1 : stage->until.text ? stage->until.every : stage->iterations;
    part->stage = stage;
    part->monitors = (drs_monitors){.every = part->longest_launch};
    return part;
}

drs_operations drs_operations_of(const drs_problem *problem)
{
    drs_operations list = {.count = (int)drs_max(problem->stage_count, 1), .has_stages = problem->stage_count > 0};
    list.items = drs_arena_allocate(&list.arena, (size_t)list.count, sizeof *list.items);
    list.items[0] = (drs_operation){problem, &whole_step};
    for (int s = 0; s < problem->stage_count; s++)
        list.items[s] =
            (drs_operation){drs_problem_of_stage(problem, &problem->stages[s], &list.arena), &problem->stages[s]};
    return list;
}

void drs_operations_release(drs_operations *operations)
{
    drs_arena_release(&operations->arena);
}

/* The first from that one on that runs in the step, or their count. */
static int next_due(const drs_operations *operations, int64_t step, int operation)
{
    while (operation < operations->count && !drs_stage_runs_in(operations->items[operation].stage, step))
        operation++;
    return operation;
}

drs_moment drs_operations_moment(const drs_operations *operations, int64_t step, int64_t iterations)
{
    drs_moment moment = {.step = step};
    while (iterations > 0) {
        const int64_t count = drs_min(drs_operations_next(operations, moment, step + 1).count, iterations);
        moment = drs_operations_advance(operations, moment, count);
        iterations -= count;
    }
    return moment;
}

/* The iterations of a stage that are done at its next test, or at its end. */
static int64_t next_halt(const drs_stage *stage, int64_t done)
{
    return stage->until.text ? drs_min(drs_round_up(done + 1, stage->until.every), stage->iterations)
                             : stage->iterations;
}

drs_iterations drs_operations_next(const drs_operations *operations, drs_moment moment, int64_t stop)
{
    if (!operations->has_stages)
        return (drs_iterations){0, moment.step, stop - moment.step};
    const int operation = next_due(operations, moment.step, moment.operation);
    const drs_stage *stage = operations->items[operation].stage;
    return (drs_iterations){operation, moment.step * stage->stride + moment.iteration,
                            next_halt(stage, moment.iteration) - moment.iteration};
}

drs_moment drs_operations_advance(const drs_operations *operations, drs_moment moment, int64_t count)
{
    if (!operations->has_stages)
        return (drs_moment){.step = moment.step + count};
    const int operation = next_due(operations, moment.step, moment.operation);
    const drs_stage *stage = operations->items[operation].stage;
    const drs_moment within = {moment.step, operation, moment.iteration + count};
    return within.iteration < stage->iterations || stage->until.text ? within
                                                                     : drs_operations_leave(operations, within);
}

drs_moment drs_operations_leave(const drs_operations *operations, drs_moment moment)
{
    const int next = next_due(operations, moment.step, moment.operation + 1);
    return next < operations->count ? (drs_moment){moment.step, next, 0} : (drs_moment){.step = moment.step + 1};
}

drs_moment drs_operations_foresee(const drs_operations *operations, drs_moment moment, int64_t stop)
{
    drs_moment first = {.step = stop};
    for (int o = 0; o < operations->count; o++) {
        const drs_stage *stage = operations->items[o].stage;
        const int64_t step = drs_round_up(moment.step + (o < moment.operation), stage->every);
        const bool is_under_way = step == moment.step && o == moment.operation;
        if (stage->until.text && step < first.step)
            first = (drs_moment){step, o, next_halt(stage, is_under_way ? moment.iteration : 0)};
    }
    return first;
}

int64_t drs_operations_count(const drs_operations *operations, drs_moment from, drs_moment to)
{
    int64_t count = to.iteration - from.iteration;
    for (int o = 0; o < operations->count; o++) {
        const drs_stage *stage = operations->items[o].stage;
        const int64_t first = from.step + (o < from.operation), end = to.step + (o < to.operation);
        if (drs_stage_goes_with(stage, from.step))
            count += stage->iterations * (drs_stage_runs_before(stage, end) - drs_stage_runs_before(stage, first));
    }
    return count;
}

double drs_operation_frequency(const drs_operation *operation)
{
    return (double)operation->stage->iterations / (double)operation->stage->every;
}

double drs_operations_frequency(const drs_operations *operations)
{
    double frequency = 0;
    for (int o = 0; o < operations->count; o++)
        frequency += drs_operation_frequency(&operations->items[o]);
    return frequency;
}
