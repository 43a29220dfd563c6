#include "plan/cost/messages.h"

#include "plan/decompose/copies.h"
#include "plan/memory/table.h"

#include <stdlib.h>

enum {
    /* Two lengths of run between halts, each with two of sweep, each with two widths of margins and of halo. */
    MOST_KINDS = 2 * 2 * 4
};

/* Exchanges that are alike. */
typedef struct {
    bool of_margins;
    double count;
    int64_t more_planes; /* on each side of a column's own, that get halos too; the mean */
    drs_depth *depths;   /* by field */
} exchange_kind;

typedef struct {
    const drs_sketch *sketch;
    exchange_kind kinds[MOST_KINDS];
    int count;
} exchanges;

static void add_exchanges(exchanges *all, bool of_margins, double count, int64_t steps, int64_t planes_steps)
{
    if (count == 0 || steps == 0)
        return;
    const drs_demands *demands = all->sketch->demands;
    drs_depth *depths = drs_allocate((size_t)demands->problem->field_count, sizeof *depths);
    drs_sketch_depths(all->sketch, steps, depths);
    const drs_plan *plan = &all->sketch->plan;
    const int64_t more_planes =
        plan->halo[2] > 0 && plan->tier != DRS_TIER_DEVICE ? planes_steps * demands->reach[2] : 0;
    all->kinds[all->count++] = (exchange_kind){of_margins, count, more_planes, depths};
}

/* The first exchange of a sweep makes up for what the whole intervals after it leave over. */
static void add_sweeps(exchanges *all, int64_t sweeps, int64_t steps)
{
    const int64_t interval = all->sketch->plan.exchange_steps, whole = steps / interval;
    if (all->sketch->plan.tier == DRS_TIER_DEVICE) {
        add_exchanges(all, true, (double)(sweeps * whole), interval, 0);
        add_exchanges(all, true, (double)sweeps, steps % interval, 0);
    } else {
        add_exchanges(all, true, (double)sweeps, steps, 0);
    }
    add_exchanges(all, false, (double)(sweeps * whole), interval, (whole + 1) * interval / 2);
    add_exchanges(all, false, (double)sweeps, steps % interval, steps);
}

static void add_runs(exchanges *all, int64_t runs, int64_t steps)
{
    const drs_plan *plan = &all->sketch->plan;
    const int64_t iterations = drs_plan_iterations(plan, steps), each = drs_plan_sweep_steps(plan, iterations);
    if (iterations == 0)
        return;
    add_sweeps(all, runs * (iterations / each), each);
    add_sweeps(all, runs, iterations % each);
}

static double bytes_of(const drs_sketch *sketch, const exchange_kind *kind, const drs_copy_list *list,
                       const drs_site *site, const drs_copy *copy)
{
    const drs_problem *problem = sketch->demands->problem;
    const drs_grid *grid = &problem->grid;
    double bytes = 0;
    for (int f = 0; f < problem->field_count; f++) {
        const drs_field *field = &problem->fields[f];
        drs_box cells = drs_copy_within(list, site, copy, &kind->depths[f]).to;
        if (!field->updated || drs_box_cells(&cells) == 0)
            continue;
        cells = drs_grid_widen(grid, &cells, (int64_t[DRS_AXES]){0, 0, kind->more_planes});
        const drs_box kept = drs_kept_box(grid, field, &cells);
        const int64_t each = copy->is_margin
                                 ? drs_box_extent(&kept, 2) * drs_plan_plane_bytes(grid, &sketch->plan, field)
                                 : drs_box_cells(&kept) * (int64_t)drs_element_bytes(field->element);
        /* With stages, an iteration exchanges only the fields that it writes. */
        const bool is_per_sweep = copy->is_margin && sketch->plan.tier != DRS_TIER_DEVICE;
        bytes += (double)each * (is_per_sweep ? 1 : sketch->demands->written_shares[f]);
    }
    return kind->count * bytes;
}

static void add_column(const exchanges *all, const drs_site *site, drs_message_bytes *sum)
{
    const drs_plan *plan = &all->sketch->plan;
    const drs_seats node = drs_machine_node_at(&plan->machine, site->seat);
    drs_copy_list list = drs_copy_list_make(all->sketch->demands->problem, plan, site);
    for (int c = 0; c < list.copy_count; c++) {
        const drs_copy *copy = &list.copies[c];
        const int taker = list.peers[copy->peer].seat;
        double bytes = 0;
        for (const exchange_kind *kind = all->kinds; kind < all->kinds + all->count; kind++)
            if (copy->is_outgoing && taker != site->seat && kind->of_margins == copy->is_margin)
                bytes += bytes_of(all->sketch, kind, &list, site, copy);
        const bool leaves = !drs_seats_hold(node, taker),
                   is_on_device = !copy->is_margin || plan->tier == DRS_TIER_DEVICE;
        sum->between_ranks += bytes;
        sum->between_nodes += leaves * bytes;
        if (is_on_device && (leaves || !drs_plan_copies_between_peers(plan, copy->is_margin ? 2 : 0)))
            sum->through_host += bytes;
    }
    drs_copy_list_release(&list);
}

drs_message_bytes drs_sketch_messages(const drs_sketch *sketch)
{
    const drs_plan *plan = &sketch->plan;
    drs_message_bytes sum = {0};
    if (plan->machine.ranks == 1)
        return sum;
    exchanges all = {.sketch = sketch};
    add_runs(&all, plan->steps / plan->halt_steps, plan->halt_steps);
    add_runs(&all, 1, plan->steps % plan->halt_steps);
    for (int seat = 0; seat < plan->machine.ranks; seat++)
        for (int device = 0; device < plan->machine.devices_per_rank; device++) {
            const drs_site site = drs_plan_site_of(sketch->demands->problem, plan, seat, device);
            add_column(&all, &site, &sum);
        }
    for (int i = 0; i < all.count; i++)
        free(all.kinds[i].depths);
    return sum;
}
