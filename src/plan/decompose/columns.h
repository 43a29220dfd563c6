/* How a plan cuts the grid into columns, one per device.
 *
 * Column numbers along an axis may run past the grid: on a periodic axis they name images at unwrapped coordinates. */
#ifndef DRS_PLAN_DECOMPOSE_COLUMNS_H
#define DRS_PLAN_DECOMPOSE_COLUMNS_H

#include "plan/plan.h"

typedef struct {
    int index[DRS_AXES];
    int seat, device; /* the seat of its rank (comm/comm.h) */
    drs_box owned;    /* empty where there are more columns than cells */
    drs_box held;     /* with halos and margins */
    drs_box stored;   /* and with what the initial values read, and x0 aligned */
} drs_site;

static inline bool drs_site_is_same(const drs_site *a, const drs_site *b)
{
    return a->seat == b->seat && a->device == b->device;
}

static inline int drs_plan_cuts(const drs_plan *plan, int axis)
{
    return plan->ranks[axis] * plan->devices[axis];
}

/* The axes along which levels are exchanged within a sweep. A streamed column gets its margins only before one. */
static inline int drs_plan_exchanged_axes(const drs_plan *plan)
{
    return plan->tier == DRS_TIER_DEVICE ? DRS_AXES : 2;
}

static inline bool drs_plan_exchanges_levels(const drs_plan *plan)
{
    return plan->halo[0] > 0 || plan->halo[1] > 0 || (plan->tier == DRS_TIER_DEVICE && plan->halo[2] > 0);
}

/* The most steps between two exchanges along an axis. */
static inline int64_t drs_plan_exchange_steps(const drs_plan *plan, int axis)
{
    return axis < drs_plan_exchanged_axes(plan) ? drs_min(plan->exchange_steps, plan->sweep_steps) : plan->sweep_steps;
}

/* Every other layer of resident columns works from the top down. So the two ends that meet at a cut are both made
 * first or both last, and each has the time of all other parts to cross. */
static inline bool drs_site_descends(const drs_plan *plan, const drs_site *site)
{
    return plan->tier == DRS_TIER_DEVICE && site->index[2] % 2 == 1;
}

/* Whether a streamed column reads the field's low margin straight from the planes that it is an image of. Those are
 * overwritten last, so there is no need to copy them before the sweep. */
static inline bool drs_plan_wraps_margin(const drs_plan *plan, const drs_field *field)
{
    return plan->tier != DRS_TIER_DEVICE && drs_plan_cuts(plan, 2) == 1 && field->updated;
}

/* On how many of its two sides a column may have a neighbour, itself included. */
int drs_plan_sides(const drs_grid *grid, const drs_plan *plan, int axis);

/* The first cell of a column along an axis. */
int64_t drs_plan_cut(const drs_grid *grid, const drs_plan *plan, int axis, int64_t index);

drs_site drs_plan_site(const drs_problem *problem, const drs_plan *plan, const int index[DRS_AXES]);
drs_site drs_plan_site_of(const drs_problem *problem, const drs_plan *plan, int seat, int device);

/* Grows a box both ways, but not past a face. */
drs_box drs_grid_widen(const drs_grid *grid, const drs_box *box, const int64_t cells[DRS_AXES]);

/* Over the columns that have cells. */
typedef struct {
    int64_t least[DRS_AXES], most[DRS_AXES];
} drs_extents;

drs_extents drs_plan_extents(const drs_grid *grid, const drs_plan *plan);

/* The layout that holds any column with the plan's halo. */
drs_layout drs_plan_layout(const drs_problem *problem, const drs_plan *plan);

/* A bound on the cells of one plane that any column sends, or receives, in an exchange of that width. */
int64_t drs_plan_halo_cells(const drs_grid *grid, const drs_plan *plan, const drs_extents *extents,
                            const int64_t width[2]);

#endif
