#include "plan/decompose/copies.h"

#include "base/memory.h"

#include <stdlib.h>

typedef struct {
    const drs_problem *problem;
    const drs_plan *plan;
    const drs_site *site;
    drs_copy_list list;
} listing;

/* How many columns away a halo can reach. */
static int farthest(const listing *work, int axis)
{
    const drs_grid *grid = &work->problem->grid;
    const int64_t index = work->site->index[axis], halo = work->plan->halo[axis];
    const drs_box *own = &work->site->owned;
    int distance = 0;
    while (drs_plan_cut(grid, work->plan, axis, index - distance) > own->low[axis] - halo ||
           drs_plan_cut(grid, work->plan, axis, index + distance + 1) < own->high[axis] + halo)
        distance++;
    return grid->periodic[axis] ? distance : (int)drs_min(distance, drs_plan_cuts(work->plan, axis) - 1);
}

static int peer_number(drs_copy_list *list, const drs_site *site)
{
    for (int i = 0; i < list->peer_count; i++)
        if (drs_site_is_same(&list->peers[i], site))
            return i;
    list->peers = drs_grow(list->peers, (size_t)list->peer_count, sizeof *site);
    list->peers[list->peer_count] = *site;
    return list->peer_count++;
}

static drs_box moved(drs_box box, const int64_t by[DRS_AXES], int sign)
{
    for (int axis = 0; axis < DRS_AXES; axis++) {
        box.low[axis] += sign * by[axis];
        box.high[axis] += sign * by[axis];
    }
    return box;
}

/* The giver lies `offset` columns from the taker. */
static void add_copy(listing *work, const int offset[DRS_AXES], bool is_outgoing)
{
    const drs_grid *grid = &work->problem->grid;
    const int sign = is_outgoing ? -1 : 1;
    int index[DRS_AXES];
    int64_t image[DRS_AXES]; /* what to add to the giver's coordinates */
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int cuts = drs_plan_cuts(work->plan, axis), number = work->site->index[axis] + sign * offset[axis];
        index[axis] = (int)drs_wrap(number, cuts);
        image[axis] = (int64_t)(sign * (number - index[axis]) / cuts) * grid->size[axis];
        if (number != index[axis] && !grid->periodic[axis])
            return;
    }
    const drs_site peer = drs_plan_site(work->problem, work->plan, index);
    const drs_site *taker = is_outgoing ? &peer : work->site, *giver = is_outgoing ? work->site : &peer;
    const drs_box given = moved(giver->owned, image, 1), to = drs_box_intersect(&given, &taker->held);
    if (drs_box_cells(&to) == 0 || drs_box_cells(&taker->owned) == 0)
        return;
    drs_copy_list *list = &work->list;
    const drs_copy copy = {peer_number(list, &peer), is_outgoing, offset[2] != 0, to, moved(to, image, -1)};
    list->copies = drs_grow(list->copies, (size_t)list->copy_count, sizeof copy);
    list->copies[list->copy_count++] = copy;
}

static void add_copies(listing *work, int x, int y, int z)
{
    if (x == 0 && y == 0 && z == 0)
        return;
    add_copy(work, (int[DRS_AXES]){x, y, z}, true);
    add_copy(work, (int[DRS_AXES]){x, y, z}, false);
}

/* Margins get their own halos afterwards, so nothing goes along z and across at once. */
drs_copy_list drs_copy_list_make(const drs_problem *problem, const drs_plan *plan, const drs_site *site)
{
    listing work = {problem, plan, site, {0}};
    const int most[DRS_AXES] = {farthest(&work, 0), farthest(&work, 1), farthest(&work, 2)};
    for (int z = -most[2]; z <= most[2]; z++)
        add_copies(&work, 0, 0, z);
    for (int y = -most[1]; y <= most[1]; y++)
        for (int x = -most[0]; x <= most[0]; x++)
            add_copies(&work, x, y, 0);
    return work.list;
}

void drs_copy_list_release(drs_copy_list *list)
{
    free(list->peers);
    free(list->copies);
    *list = (drs_copy_list){0};
}

static bool is_beside(const drs_box *box, const drs_box *other, int axis)
{
    return box->high[axis] <= other->low[axis] || box->low[axis] >= other->high[axis];
}

drs_copy drs_copy_within(const drs_copy_list *list, const drs_site *site, const drs_copy *copy, const drs_depth *depth)
{
    const drs_box *taker = copy->is_outgoing ? &list->peers[copy->peer].owned : &site->owned;
    drs_box wanted = *taker;
    int64_t image[DRS_AXES];
    for (int axis = 0; axis < DRS_AXES; axis++) {
        wanted.low[axis] -= depth->cells[axis][0];
        wanted.high[axis] += depth->cells[axis][1];
        image[axis] = copy->to.low[axis] - copy->from.low[axis];
    }
    drs_copy part = *copy;
    part.to = drs_box_intersect(&copy->to, &wanted);
    if (!depth->corners && is_beside(&copy->to, taker, 0) && is_beside(&copy->to, taker, 1))
        part.to.high[0] = part.to.low[0];
    part.from = moved(part.to, image, -1);
    return part;
}
