#include "sweep/margins.h"

#include "sweep/planes.h"
#include "sweep/post.h"

/* A column some places along z, and the planes that pass between it and this one. */
typedef struct {
    drs_site site;
    int64_t image;     /* what to add to its coordinates */
    drs_planes planes; /* in this column's coordinates */
    bool within_reach;
    drs_column *direct;
} partner;

static partner find_partner(drs_sweep *sweep, const drs_column *column, int64_t offset, int64_t width, bool it_takes)
{
    const drs_grid *grid = &sweep->problem->grid;
    const int64_t cuts = drs_plan_cuts(&sweep->plan, 2), number = column->site.index[2] + offset;
    if (!grid->periodic[2] && (number < 0 || number >= cuts))
        return (partner){0};
    const int index[DRS_AXES] = {column->site.index[0], column->site.index[1], (int)drs_wrap(number, cuts)};
    partner other = {.site = drs_plan_site(sweep->problem, &sweep->plan, index),
                     .image = (number - index[2]) / cuts * grid->size[2]};
    const drs_planes mine = drs_planes_of(&column->site.owned);
    const drs_planes its = {other.site.owned.low[2] + other.image, other.site.owned.high[2] + other.image};
    other.within_reach = its.low < mine.high + width && mine.low < its.high + width;
    if (!other.within_reach || drs_planes_is_empty(its))
        return other;
    const drs_planes taker = it_takes ? its : mine;
    other.planes = drs_planes_clip((drs_planes){taker.low - width, taker.high + width}, it_takes ? mine : its);
    other.direct = drs_reachable_column(sweep, column, &other.site);
    return other;
}

/* What passes between two columns lies wholly in the home of one, and in a margin of the other. */
static drs_plane_ring keeper_of(const drs_column *column, const partner *other, int field)
{
    drs_planes planes = other->planes;
    return drs_column_keeper(column, field, &planes);
}

static void copy_directly(drs_sweep *sweep, drs_column *column, const partner *giver, int field)
{
    if (drs_planes_is_empty(giver->planes))
        return;
    drs_plane_ring from = drs_column_home(giver->direct, field);
    from.shift -= giver->image;
    drs_move_planes(sweep, column, giver->direct == column ? column->lanes.compute : NULL,
                    keeper_of(column, giver, field), from, giver->planes);
}

static void pass_messages(drs_sweep *sweep, drs_column *column, const partner *other, int field, bool outgoing)
{
    const drs_buffers *buffers = &sweep->plan.buffers;
    if (drs_planes_is_empty(other->planes))
        return;
    const drs_plane_ring home = keeper_of(column, other, field);
    const bool boxed = drs_post_needs_mailbox(column, &other->site, home.area->tier);
    const bool is_pulled = !boxed && home.area->tier == DRS_TIER_DEVICE;
    const int64_t chunk = is_pulled ? sweep->plan.halo[2] : buffers->message_bytes / home.plane_bytes;
    for (int64_t z = other->planes.low; z < other->planes.high; z += chunk) {
        const drs_slice kept = drs_ring_slice(&home, (drs_planes){z, drs_min(z + chunk, other->planes.high)});
        const drs_slice mailbox =
            drs_area_take(outgoing ? column->outbox : column->inbox, boxed ? kept.bytes : 0, buffers->alignment);
        (outgoing ? drs_post_send : drs_post_receive)(sweep, column, &other->site, kept, mailbox);
    }
}

/* All columns take from the same distance at once, so no message waits for one that comes later. */
void drs_margins_exchange(drs_sweep *sweep, drs_column *column, int64_t width)
{
    for (int side = -1; side <= 1; side += 2)
        for (int64_t distance = 1;; distance++) {
            const partner giver = find_partner(sweep, column, side * distance, width, false);
            const partner taker = find_partner(sweep, column, -side * distance, width, true);
            if (!giver.within_reach && !taker.within_reach)
                break;
            for (int f = 0; f < sweep->problem->field_count; f++) {
                if (!sweep->problem->fields[f].updated)
                    continue;
                if (!taker.direct)
                    pass_messages(sweep, column, &taker, f, true);
                if (giver.direct)
                    copy_directly(sweep, column, &giver, f);
                else
                    pass_messages(sweep, column, &giver, f, false);
            }
        }
}
