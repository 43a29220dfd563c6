/* Columns that stay on their devices.
 *
 * With spare rings or in place, parts lean. A sliding column has a part for each slab, and takes them all through one
 * launch before the next:
 *
 *     before      |  gap  | slab 0 | slab 1 | slab 2 |
 *     meanwhile   | new 0 |  gap  | slab 1 | slab 2 |         the ring, which goes round
 *     after       | new 0 | new 1 | new 2 |  gap  | */
#include "sweep/traverse/traversal.h"

/* The parts are equal halfway through the sweep. */
static int64_t head_start(const drs_sweep *sweep)
{
    return drs_levels_last(&sweep->levels)->lag / 2;
}

static drs_part leaning_part(const drs_sweep *sweep, const drs_column *column, drs_planes slab, int number)
{
    const drs_planes own = drs_column_along(column, drs_planes_of(&column->site.owned));
    const int64_t planes = own.high - own.low, parts = sweep->plan.parts, start = own.low + head_start(sweep);
    return (drs_part){{number == 0 ? slab.low : start + planes * number / parts, -1},
                      {number == parts - 1 ? slab.high : start + planes * (number + 1) / parts, -1}};
}

static int64_t thinnest_part(const drs_sweep *sweep)
{
    return sweep->exchanges->extents.least[2] / sweep->plan.parts;
}

static int64_t first_leaning_planes(const drs_sweep *sweep, const drs_level *level)
{
    return drs_min(thinnest_part(sweep) + head_start(sweep) - level->lag, sweep->exchanges->extents.least[2]);
}

static drs_part upright_part(const drs_sweep *sweep, const drs_column *column, drs_planes slab, int number)
{
    (void)slab;
    const drs_planes all = drs_column_along(column, drs_planes_of(&column->site.held));
    const int64_t planes = all.high - all.low, parts = sweep->plan.parts;
    return (drs_part){{all.low + planes * number / parts, 0}, {all.low + planes * (number + 1) / parts, 0}};
}

static int64_t first_upright_planes(const drs_sweep *sweep, const drs_level *level)
{
    (void)level;
    return thinnest_part(sweep) - sweep->plan.halo[2];
}

/* There is one gap, so only one launch can be under way. */
static bool never(const drs_sweep *sweep, int first, int next)
{
    (void)sweep, (void)first, (void)next;
    return false;
}

static void settle(const drs_sweep *sweep, drs_column *column, drs_planes slab, bool is_through)
{
    (void)slab, (void)is_through;
    drs_levels_settle(&sweep->levels, column);
}

const drs_traversal drs_resident_traversal = {
    .is_resident = true, .part = leaning_part, .first_part_planes = first_leaning_planes, .end_slab = settle};

const drs_traversal drs_sliding_traversal = {.is_resident = true,
                                             .searches_at_once = true,
                                             .part = upright_part,
                                             .first_part_planes = first_upright_planes,
                                             .phase_goes_on = never,
                                             .end_slab = settle};
