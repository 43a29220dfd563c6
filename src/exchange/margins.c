/* Margins move as whole planes between homes, in whichever tier those are, or between the rings of a level. */
#include "column/moves.h"
#include "exchange/transport.h"

/* One field's part of a copy. */
typedef struct {
    drs_copy copy;
    int field;
    const drs_place *places;
} margin;

static drs_plane_ring ring_of(const drs_column *column, const margin *part, drs_planes planes)
{
    return part->places ? drs_column_ring(column, part->places, part->field)
                        : drs_column_keeper(column, part->field, &planes);
}

static void copy_directly(drs_column *column, drs_column *giver, const margin *part)
{
    const drs_planes planes = drs_planes_of(&part->copy.to), given = drs_planes_of(&part->copy.from);
    drs_plane_ring from = ring_of(giver, part, given);
    from.shift += drs_column_kept(giver, part->field, given).low - drs_column_kept(column, part->field, planes).low;
    drs_move_planes(column, giver == column ? column->channels.compute : NULL, part->field,
                    ring_of(column, part, planes), from, planes);
}

/* Both ends must cut their messages alike, and a resident field's planes may wrap round its ring at either. It has
 * slid as far in one as in the other, each against the way of its own sweep. */
static int64_t planes_before_peer_wraps(const drs_exchange *exchange, const margin *part, const drs_plane_ring *ring,
                                        int64_t done)
{
    const drs_column *column = exchange->column;
    if (column->plan->tier != DRS_TIER_DEVICE)
        return INT64_MAX;
    const drs_copy *copy = &part->copy;
    const drs_site *peer = &exchange->list.peers[copy->peer];
    const drs_planes before = drs_column_kept(
        column, part->field, (drs_planes){peer->held.low[2], (copy->is_outgoing ? copy->to : copy->from).low[2]});
    const int64_t slid = drs_column_kept(column, part->field, drs_planes_of(&column->site.held)).low + ring->shift;
    const int64_t start = drs_site_descends(column->plan, peer) == column->descends ? slid : -slid;
    return ring->planes - drs_wrap(start + before.high - before.low + done, ring->planes);
}

/* What passes between two columns lies wholly in the home of one, and in a margin of the other. */
static void pass_messages(drs_exchange *exchange, const margin *part)
{
    drs_column *column = exchange->column;
    const drs_copy *copy = &part->copy;
    const drs_sizes *sizes = &column->plan->sizes;
    const drs_planes planes = drs_planes_of(copy->is_outgoing ? &copy->from : &copy->to);
    const drs_plane_ring ring = ring_of(column, part, planes);
    const drs_planes kept = drs_column_kept(column, part->field, planes);
    const bool boxed = drs_transport_needs_mailbox(exchange, copy->peer, ring.area);
    const bool is_pulled = !boxed && ring.area->tier == DRS_TIER_DEVICE;
    const int64_t most = is_pulled ? column->plan->halo[2] : sizes->message_bytes / ring.plane_bytes;
    for (int64_t z = kept.low; z < kept.high;) {
        const int64_t count = drs_min(most, planes_before_peer_wraps(exchange, part, &ring, z - kept.low));
        const drs_slice slice = drs_ring_slice(&ring, (drs_planes){z, drs_min(z + count, kept.high)});
        const drs_slice mailbox =
            drs_area_take(drs_column_pool(column, copy->is_outgoing ? DRS_USE_OUTBOX : DRS_USE_INBOX),
                          boxed ? slice.bytes : 0, sizes->alignment);
        if (copy->is_outgoing)
            drs_transport_send(exchange, copy->peer, column->channels.margins, slice, mailbox);
        else
            drs_transport_receive(exchange, copy->peer, slice, mailbox);
        z += slice.bytes / ring.plane_bytes;
    }
}

static drs_margin_set set_of(const drs_exchange *exchange, const drs_copy *copy)
{
    const drs_column *column = exchange->column;
    const drs_site *peer = &exchange->list.peers[copy->peer];
    const drs_site *taker = copy->is_outgoing ? peer : &column->site, *giver = copy->is_outgoing ? &column->site : peer;
    const bool goes_up = copy->to.low[2] < taker->owned.low[2];
    const bool leads =
        drs_site_descends(column->plan, giver) == goes_up && drs_site_descends(column->plan, taker) != goes_up;
    return leads ? DRS_LEADING_MARGINS : DRS_OTHER_MARGINS;
}

void drs_exchange_margins(drs_exchange *exchange, const drs_place *places, const drs_depth *depths, drs_margin_set set)
{
    drs_column *column = exchange->column;
    const drs_copy_list *list = &exchange->list;
    for (int c = 0; c < list->copy_count && list->copies[c].is_margin; c++)
        for (int f = 0; f < column->problem->field_count && (set_of(exchange, &list->copies[c]) & set); f++) {
            const drs_copy *copy = &list->copies[c];
            const margin part = {drs_copy_within(list, &column->site, copy, &depths[f]), f, places};
            drs_column *direct = exchange->routes[copy->peer].direct;
            if (drs_box_cells(&part.copy.to) == 0 ||
                (copy->to.low[2] < 0 && drs_plan_wraps_margin(column->plan, &column->problem->fields[f])))
                continue;
            if (!direct)
                pass_messages(exchange, &part);
            else if (!copy->is_outgoing)
                copy_directly(column, direct, &part);
        }
}
