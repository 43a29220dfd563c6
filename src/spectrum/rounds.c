/* The first half of a transform: planes are gathered, transformed, and dealt to the stores.
 *
 * In each round, the columns of a layer take its next planes, a chunk each. Each side of an exchange works out the same
 * messages in the same order. */
#include "spectrum/state.h"

#include "column/cells.h"
#include "column/moves.h"
#include "column/scratch_planes.h"
#include "exchange/transport.h"
#include "plan/memory/spectra.h"

#include <stdlib.h>

/* A column's own cells of the planes of a round, on its device. */
typedef struct {
    drs_plane_ring ring;
    int64_t corner, pitch; /* in reals */
} source;

static int64_t count_of(drs_planes planes)
{
    return drs_max(planes.high - planes.low, 0);
}

static const drs_box *cells_of(const drs_share *share, int peer)
{
    return &share->exchange->list.peers[peer].owned;
}

static int first_member(const drs_share *share)
{
    return share->number - share->number % share->members;
}

/* Of `chunks` peers from that one on. */
static drs_planes planes_of(const drs_share *share, int peer, int chunks, int64_t round)
{
    const drs_box *cells = cells_of(share, peer);
    const int64_t low = cells->low[2] + (round * share->members + peer % share->members) * share->plan->chunk_planes;
    return drs_planes_clip((drs_planes){low, low + chunks * share->plan->chunk_planes}, drs_planes_of(cells));
}

/* Where they are once bring_in has been called for that round. */
static source source_of(drs_share *share, int field, int64_t round)
{
    const drs_column *column = share->column;
    source found = {drs_share_values(share), 0, drs_box_extent(&column->site.owned, 0)};
    if (field != DRS_NO_FIELD)
        found = (source){drs_column_home(column, field), drs_column_cell_number(column, field, column->site.owned.low),
                         column->plan->layout.pitch};
    if (found.ring.area->tier == DRS_TIER_DEVICE)
        return found;
    const drs_planes planes = planes_of(share, first_member(share), share->members, round);
    const drs_slice slot =
        drs_share_slice(share, DRS_SPECTRA_ARRIVALS, round, 0, count_of(planes) * found.ring.plane_bytes);
    found.ring =
        (drs_plane_ring){slot.area, slot.offset, found.ring.plane_bytes, drs_max(count_of(planes), 1), -planes.low};
    return found;
}

static void bring_in(drs_share *share, int field, int64_t round)
{
    const drs_planes planes = planes_of(share, first_member(share), share->members, round);
    const drs_plane_ring to = source_of(share, field, round).ring, values = drs_share_values(share);
    if (drs_planes_is_empty(planes) || to.area != &share->areas[DRS_SPECTRA_ARRIVALS])
        return;
    if (field != DRS_NO_FIELD)
        drs_move_from_home(share->column, field, to, planes);
    else
        drs_share_move(share, drs_ring_slice(&to, planes), drs_ring_slice(&values, planes));
}

typedef struct {
    drs_kernels *kernels;
    drs_strip_copy copy;
} strip_task;

static drs_status run_strips(const void *payload, drs_queue *queue, drs_error *err)
{
    const strip_task *task = payload;
    return drs_kernels_copy(task->kernels, queue, &task->copy, 1, err);
}

static void add_strips(const drs_share *share, drs_strip to, drs_strip from, const drs_box *cells, drs_planes planes)
{
    static const drs_job job = {"gather", run_strips, true};
    const drs_column *column = share->column;
    *(strip_task *)drs_scheduler_add(column->rank->scheduler, column->channels.compute, &job, sizeof(strip_task),
                                     0) = (strip_task){
        column->kernels,
        {to, from, {drs_box_extent(cells, 0), drs_box_extent(cells, 1), count_of(planes)}, column->problem->grid.real}};
}

static drs_strip packed_strip(drs_slice slice, const drs_box *cells, drs_planes planes)
{
    const int64_t width = drs_box_extent(cells, 0);
    return (drs_strip){drs_slice_data(slice), width, width * drs_box_extent(cells, 1), 0, count_of(planes)};
}

/* What one member of a layer has of another's chunk. It lies at the place of whichever is not `share`. */
static drs_slice part_of(drs_share *share, drs_spectra_use use, int64_t round, int giver, int taker)
{
    const int other = giver == share->number ? taker : giver;
    const drs_box cells = drs_box_with_planes(*cells_of(share, giver), planes_of(share, taker, 1, round));
    return drs_share_slice(share, use, round,
                           other % share->members * share->plan->chunk_planes * share->plan->value_plane_bytes,
                           drs_box_cells(&cells) * drs_share_real_bytes(share));
}

static void give_parts(drs_share *share, int field, int64_t round)
{
    drs_column *column = share->column;
    const source from = source_of(share, field, round);
    const int64_t real_bytes = drs_share_real_bytes(share);
    for (int turn = 1; turn <= share->members; turn++) {
        const int taker = first_member(share) + (share->number + turn) % share->members;
        const drs_planes planes = planes_of(share, taker, 1, round);
        if (drs_planes_is_empty(planes))
            continue;
        const drs_spectra_use use = taker == share->number ? DRS_SPECTRA_TAKEN : DRS_SPECTRA_GIVEN;
        const drs_slice part = part_of(share, use, round, share->number, taker);
        add_strips(share, packed_strip(part, &column->site.owned, planes),
                   (drs_strip){from.ring.area->data + from.ring.offset + from.corner * real_bytes, from.pitch,
                               from.ring.plane_bytes / real_bytes, planes.low + from.ring.shift, from.ring.planes},
                   &column->site.owned, planes);
        drs_scheduler_touch_planes(column->rank->scheduler, &from.ring, planes, DRS_READ);
        drs_scheduler_touch(column->rank->scheduler, part, DRS_WRITE);
        if (!share->direct[taker])
            drs_transport_send(share->exchange, taker, column->channels.margins, part,
                               part_of(share, DRS_SPECTRA_GIVEN_MAIL, round, share->number, taker));
        else if (taker != share->number)
            drs_share_move(share, part_of(share->direct[taker], DRS_SPECTRA_TAKEN, round, share->number, taker), part);
    }
}

static void take_parts(drs_share *share, int64_t round)
{
    if (drs_planes_is_empty(planes_of(share, share->number, 1, round)))
        return;
    for (int giver = first_member(share); giver < first_member(share) + share->members; giver++)
        if (!share->direct[giver])
            drs_transport_receive(share->exchange, giver,
                                  part_of(share, DRS_SPECTRA_TAKEN, round, giver, share->number),
                                  part_of(share, DRS_SPECTRA_TAKEN_MAIL, round, giver, share->number));
}

/* Returns the whole planes of the column's chunk. */
static source join_parts(drs_share *share, int64_t round, drs_planes planes)
{
    const int64_t *size = share->column->problem->grid.size, real_bytes = drs_share_real_bytes(share);
    const int64_t plane_cells = drs_round_up(size[0] * size[1], 2);
    const drs_slice whole =
        drs_share_slice(share, DRS_SPECTRA_PLANES, 0, 0, count_of(planes) * plane_cells * real_bytes);
    for (int giver = first_member(share); giver < first_member(share) + share->members; giver++) {
        const drs_box *cells = cells_of(share, giver);
        const drs_slice part = part_of(share, DRS_SPECTRA_TAKEN, round, giver, share->number);
        char *corner = drs_slice_data(whole) + (cells->low[1] * size[0] + cells->low[0]) * real_bytes;
        add_strips(share, (drs_strip){corner, size[0], plane_cells, 0, count_of(planes)},
                   packed_strip(part, cells, planes), cells, planes);
        drs_scheduler_touch(share->column->rank->scheduler, part, DRS_READ);
        drs_scheduler_touch(share->column->rank->scheduler, whole, DRS_WRITE);
    }
    return (source){{whole.area, whole.offset, plane_cells * real_bytes, count_of(planes), -planes.low}, 0, size[0]};
}

/* Returns where the transformed planes lie. */
static drs_slice transform_planes(drs_share *share, int field, int64_t round, drs_planes planes)
{
    const bool gathers = share->members > 1;
    const source from = gathers ? join_parts(share, round, planes) : source_of(share, field, round);
    drs_fft *fft = gathers || field == DRS_NO_FIELD ? share->of_packed : share->of_rings;
    const int64_t plane_bytes = drs_spectrum_lines(&share->column->problem->grid) * 2 * drs_share_real_bytes(share);
    const drs_slice all = share->plan->is_direct
                              ? drs_share_store(share, 0, planes)
                              : drs_share_slice(share, DRS_SPECTRA_TRANSFORMED, 0, 0, count_of(planes) * plane_bytes);
    for (drs_slice to = {all.area, all.offset, 0}; !drs_planes_is_empty(planes); to.offset += to.bytes) {
        const drs_slice together = drs_ring_slice(&from.ring, planes);
        const int64_t count = together.bytes / from.ring.plane_bytes;
        to.bytes = count * plane_bytes;
        drs_share_add_fft(share, fft, to, together, from.corner * drs_share_real_bytes(share), count);
        planes.low += count;
    }
    return all;
}

typedef struct {
    const drs_spectrum_kernels *kernels;
    drs_deal_launch launch;
} deal_task;

static drs_status run_deal(const void *payload, drs_queue *queue, drs_error *err)
{
    const deal_task *task = payload;
    return drs_spectrum_deal(task->kernels, queue, &task->launch, err);
}

static void sort_into_blocks(drs_share *share, int64_t round, drs_planes planes, drs_slice transformed)
{
    static const drs_job job = {"deal", run_deal, true};
    const drs_column *column = share->column;
    const int64_t lines = drs_spectrum_lines(&column->problem->grid),
                  blocks = drs_divide_up(lines, share->plan->block_lines);
    const drs_slice outbox =
        drs_share_slice(share, DRS_SPECTRA_OUTBOX, round, 0, blocks * count_of(planes) * drs_share_row_bytes(share));
    *(deal_task *)drs_scheduler_add(column->rank->scheduler, column->channels.compute, &job, sizeof(deal_task), 0) =
        (deal_task){&share->kernels,
                    {drs_slice_data(transformed), drs_slice_data(outbox), count_of(planes), lines,
                     share->plan->block_lines, blocks}};
    drs_scheduler_touch(column->rank->scheduler, transformed, DRS_READ);
    drs_scheduler_touch(column->rank->scheduler, outbox, DRS_WRITE);
}

/* The planes of a chunk for one block of a peer, or from a peer for one of the column's own. */
static drs_slice message_of(drs_share *share, drs_spectra_use use, int64_t round, int peer, int64_t block,
                            drs_planes planes)
{
    const int64_t row_bytes = drs_share_row_bytes(share);
    /* Mail has fixed places, so that a message waits only for an earlier one of the same peer. */
    const int64_t room = use == DRS_SPECTRA_OUTBOX ? count_of(planes) : share->plan->chunk_planes;
    return drs_share_slice(share, use, round, (peer * share->plan->blocks + block) * room * row_bytes,
                           count_of(planes) * row_bytes);
}

static void give_block(drs_share *share, int64_t round, int peer, int64_t block, drs_planes planes)
{
    drs_slice message = message_of(share, DRS_SPECTRA_OUTBOX, round, peer, block, planes);
    if (share->direct[peer]) {
        drs_share_move(share, drs_share_store(share->direct[peer], block, planes), message);
        return;
    }
    const drs_slice mail = message_of(share, DRS_SPECTRA_OUT_MAIL, round, peer, block, planes);
    if (share->plan->tier != DRS_TIER_DEVICE) { /* only a store on a device can take it from this one */
        drs_share_move(share, mail, message);
        message = mail;
    }
    drs_transport_send(share->exchange, peer, share->column->channels.download, message, mail);
}

/* Each column begins with another peer, so that they do not all turn to the same at once. */
static void give_blocks(drs_share *share, int field, int64_t round)
{
    const drs_planes planes = planes_of(share, share->number, 1, round);
    if (drs_planes_is_empty(planes))
        return;
    const drs_slice transformed = transform_planes(share, field, round, planes);
    if (share->plan->is_direct)
        return;
    sort_into_blocks(share, round, planes, transformed);
    for (int turn = 1; turn <= share->peers; turn++) {
        const int peer = (share->number + turn) % share->peers;
        for (int64_t block = 0; block < share->plan->blocks && drs_share_block_lines(share, peer, block) > 0; block++)
            give_block(share, round, peer, block, planes);
    }
}

static void take_block(drs_share *share, int64_t round, int peer, int64_t block, drs_planes planes)
{
    const drs_slice kept = drs_share_store(share, block, planes);
    const drs_tier tier = kept.area->tier;
    const drs_slice mail =
        tier == DRS_TIER_HOST ? kept : message_of(share, DRS_SPECTRA_IN_MAIL, round, peer, block, planes);
    drs_transport_receive(share->exchange, peer, tier == DRS_TIER_DISK ? mail : kept, mail);
    if (tier != DRS_TIER_DISK)
        return;
    drs_scratch_planes_encode(share->column->rank->scheduler, share->mail_checksums, kept, mail);
    drs_scheduler_copy(share->column->rank->scheduler, share->mail_writes, kept, mail);
    share->column->rank->traffic.disk_written += kept.bytes;
}

static void take_blocks(drs_share *share, int64_t round)
{
    for (int turn = 1; turn < share->peers; turn++) {
        const int peer = (share->number + share->peers - turn) % share->peers;
        const drs_planes planes = planes_of(share, peer, 1, round);
        if (share->direct[peer] || drs_planes_is_empty(planes))
            continue;
        for (int64_t block = 0; block < share->plan->blocks && drs_share_block_lines(share, share->number, block) > 0;
             block++)
            take_block(share, round, peer, block, planes);
    }
}

static void gather(drs_transform *transform, int field, int64_t round)
{
    drs_share *end = transform->shares + transform->count;
    for (drs_share *share = transform->shares; share < end; share++) {
        bring_in(share, field, round);
        if (share->members > 1)
            give_parts(share, field, round);
    }
    for (drs_share *share = transform->shares; share < end; share++)
        take_parts(share, round);
}

void drs_play_rounds(drs_transform *transform, int field)
{
    drs_share *first = transform->shares, *end = first + transform->count;
    drs_scheduler *scheduler = first->column->rank->scheduler;
    const int64_t rounds = drs_divide_up(first->exchange->extents.most[2], first->members * first->plan->chunk_planes);
    gather(transform, field, 0);
    for (int64_t round = 0; round < rounds; round++) {
        const int64_t tasks_before = drs_scheduler_task_count(scheduler);
        gather(transform, field, round + 1); /* so that it travels during this round's transforms */
        for (drs_share *share = first; share < end; share++)
            give_blocks(share, field, round);
        for (drs_share *share = first; share < end; share++)
            take_blocks(share, round);
        drs_scheduler_look_ahead(scheduler, (first->plan->buffers[DRS_SPECTRA_OUTBOX].slots + 1) *
                                                (drs_scheduler_task_count(scheduler) - tasks_before));
        drs_scheduler_pace(scheduler);
    }
}
