/* Columns that pass through rings which are long enough for every level's carry. */
#include "column/moves.h"
#include "sweep/traverse/traversal.h"

drs_part drs_streamed_part(const drs_sweep *sweep, const drs_column *column, drs_planes slab, int number)
{
    (void)column;
    const int64_t planes = slab.high - slab.low, parts = sweep->plan.parts;
    return (drs_part){{slab.low + planes * number / parts, -1}, {slab.low + planes * (number + 1) / parts, -1}};
}

bool drs_streamed_skips(const drs_sweep *sweep, int field, bool is_homeward)
{
    const drs_levels *levels = &sweep->levels;
    if (!sweep->problem->backward.exists || sweep->plan.parks_carries || levels->count == 1)
        return false;
    if (is_homeward && sweep->advance->lead && !sweep->problem->fields[field].is_backward)
        return true;
    bool is_needed = !is_homeward && sweep->advance->take_samples && !sweep->problem->fields[field].is_backward;
    for (const drs_level *level = levels->items; level < levels->items + levels->count && !is_needed; level++)
        is_needed = is_homeward ? level->flows && level->flows[field].is_written
                                : level->observation_count > 0 || (level->flows && level->flows[field].is_named);
    return !is_needed;
}

static void bring_in(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes planes)
{
    (void)slab;
    for (int f = 0; f < sweep->problem->field_count; f++)
        if (sweep->problem->fields[f].stored && !drs_streamed_skips(sweep, f, false))
            drs_move_from_home(column, f, column->rings[f], planes);
}

/* The next sweep follows this one round the rings. */
static void end_slab(const drs_sweep *sweep, drs_column *column, drs_planes slab, bool is_through)
{
    (void)slab;
    if (!is_through)
        return;
    drs_levels_settle(&sweep->levels, column);
    const int count = sweep->problem->field_count;
    for (int i = 0; i < 2 * count; i++) {
        drs_plane_ring *ring = &column->rings[i];
        const drs_planes passed = drs_column_kept(column, i % count, drs_planes_of(&column->site.held));
        if (ring->area)
            ring->shift = drs_wrap(ring->shift + passed.high - passed.low, ring->planes);
    }
}

const drs_traversal drs_streamed_traversal = {
    .searches_at_once = true, .part = drs_streamed_part, .bring_in = bring_in, .end_slab = end_slab};
