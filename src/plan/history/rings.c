#include "plan/history/rings.h"

#include "base/memory.h"
#include "plan/memory/table.h"

#include <stdlib.h>

/* The rings of one size. */
typedef struct {
    int64_t bytes, in_state, in_frame, shared;
} ring_size;

/* A field such as `old' = u` is handed the ring that the frame before has for `u`. */
static bool shares_with_frame_before(const drs_demands *demands, int field)
{
    const drs_problem *problem = demands->problem;
    const int copied = drs_demands_flows(demands, 0)[field].copied;
    return problem->stages[1].way == DRS_WAY_BACK &&
           (problem->stages[0].iterations == 1 || problem->backward.has_stages) && copied != DRS_NO_FIELD &&
           problem->fields[copied].is_recalled;
}

/* By field. Each size is counted at the first forward field that has it. */
static ring_size *count_sizes(const drs_problem *problem, const drs_plan *plan, int64_t *state_bytes)
{
    drs_demands demands = drs_demands_of(problem, plan->steps);
    drs_buffer_table table = drs_buffer_table_make(&demands, plan);
    ring_size *sizes = drs_allocate((size_t)problem->field_count, sizeof *sizes);
    *state_bytes = 0;
    for (int f = 0; f < problem->field_count; f++) {
        if (!drs_field_goes_forward(&problem->fields[f]))
            continue;
        const int64_t bytes = drs_buffer_table_find(&table, DRS_USE_RING, f).bytes;
        ring_size *size = sizes;
        while (size < sizes + f && size->bytes != bytes)
            size++;
        size->bytes = bytes;
        size->in_state++;
        *(shares_with_frame_before(&demands, f) ? &size->shared : &size->in_frame) += problem->fields[f].is_recalled;
        *state_bytes += drs_history_ring_stride(bytes);
    }
    drs_buffer_table_release(&table);
    drs_demands_release(&demands);
    return sizes;
}

/* The room is divided among the sizes as a state is, so a frame counts by the size of which it takes the most. The
 * rings that the fields share with the latest frame leave their own ones free. */
drs_history_tier drs_history_ring_sizes(const drs_problem *problem, const drs_plan *plan)
{
    drs_history_tier tier = {.frame_bytes = 1, .free_frames = problem->field_count};
    ring_size *sizes = count_sizes(problem, plan, &tier.state_bytes);
    for (const ring_size *size = sizes; size < sizes + problem->field_count; size++)
        if (size->in_frame > 0) {
            tier.frame_bytes =
                drs_max(tier.frame_bytes, drs_divide_up(tier.state_bytes * size->in_frame, size->in_state));
            tier.free_frames = drs_min(tier.free_frames, size->shared / size->in_frame);
        }
    free(sizes);
    return tier;
}

int64_t *drs_history_ring_counts(const drs_problem *problem, const drs_plan *plan, int64_t bytes)
{
    int64_t state_bytes, *counts = drs_allocate((size_t)problem->field_count, sizeof *counts);
    ring_size *sizes = count_sizes(problem, plan, &state_bytes);
    for (int f = 0; f < problem->field_count; f++)
        counts[f] = bytes * sizes[f].in_state / drs_max(state_bytes, 1);
    free(sizes);
    return counts;
}
