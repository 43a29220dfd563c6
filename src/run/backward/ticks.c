#include "run/backward/ticks.h"

int64_t drs_tick_of(const drs_problem *problem, int64_t step)
{
    if (!problem->backward.has_stages)
        return step;
    int64_t tick = 0;
    for (const drs_stage *stage = problem->stages; stage->way != DRS_WAY_BACK; stage++)
        tick += stage->iterations * drs_stage_runs_before(stage, step);
    return tick;
}

int64_t drs_tick_step(const drs_problem *problem, int64_t tick)
{
    int64_t low = 0, high = problem->steps + 1;
    while (high - low > 1) {
        const int64_t middle = (low + high) / 2;
        *(drs_tick_of(problem, middle) <= tick ? &low : &high) = middle;
    }
    return low;
}

drs_advance drs_ticks_forward(const drs_problem *problem, int64_t from, int64_t to)
{
    const int64_t first = drs_tick_step(problem, from), last = drs_tick_step(problem, to);
    return (drs_advance){.first_step = first,
                         .steps = last - first,
                         .iterations_before = from - drs_tick_of(problem, first),
                         .iterations_after = to - drs_tick_of(problem, last)};
}

/* How many iterations of backward stages reverse those of the step from that one on. */
static int64_t reversing(const drs_problem *problem, int64_t step, int64_t iteration)
{
    int64_t count = 0;
    for (int s = 0; problem->stages[s].way != DRS_WAY_BACK; s++) {
        const int64_t own = drs_stage_runs_in(&problem->stages[s], step) ? problem->stages[s].iterations : 0;
        for (int back = s + 1; back < problem->stage_count; back++)
            count += problem->stages[back].reversed == s ? drs_max(own - drs_max(iteration, 0), 0) : 0;
        iteration -= own;
    }
    return count;
}

/* [backward] follows the stages. The last step has no iterations for those to reverse. */
drs_advance drs_tick_back(const drs_problem *problem, int64_t tick)
{
    const int64_t step = drs_tick_step(problem, tick), iteration = tick - drs_tick_of(problem, step);
    const int64_t before = reversing(problem, step, iteration + (step < problem->steps));
    const int64_t after = reversing(problem, step, iteration);
    drs_advance advance = {.first_step = DRS_BACKWARD_ORIGIN - step, .steps = iteration == 0};
    if (iteration == 0 || after > before) {
        advance.iterations_before = before;
        advance.iterations_after = iteration == 0 ? 0 : after;
    }
    return advance;
}
