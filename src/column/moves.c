#include "column/moves.h"

#include "column/scratch_planes.h"

enum {
    /* Copies run at full speed, and an upload can follow a download closely round a ring. */
    COPY_BYTES = 32 << 20
};

static drs_channel *channel_between(const drs_column *column, drs_channel *channel, drs_tier to, drs_tier from)
{
    if (from == DRS_TIER_DISK)
        return column->channels.read;
    if (to == DRS_TIER_DISK)
        return column->channels.write;
    if (to == DRS_TIER_HOST && from == DRS_TIER_HOST)
        return column->rank->host_copies;
    if (channel)
        return channel;
    return to == DRS_TIER_DEVICE ? column->channels.upload : column->channels.download;
}

void drs_move_slice(drs_column *column, drs_channel *channel, drs_slice to, drs_slice from)
{
    drs_traffic *traffic = &column->rank->traffic;
    const drs_tier to_tier = to.area->tier, from_tier = from.area->tier;
    if (from_tier == DRS_TIER_DISK)
        traffic->disk_read += drs_slice_trimmed(from).bytes;
    else if (to_tier == DRS_TIER_DISK)
        traffic->disk_written += drs_slice_trimmed(to).bytes;
    else if (to_tier != from_tier)
        *(to_tier == DRS_TIER_DEVICE ? &traffic->to_device : &traffic->from_device) += to.bytes;
    if (to_tier == DRS_TIER_DISK)
        drs_scratch_planes_encode(column->rank->scheduler, column->channels.encode, to, from);
    drs_scheduler_copy(column->rank->scheduler, channel_between(column, channel, to_tier, from_tier), to, from);
    if (from_tier == DRS_TIER_DISK)
        drs_scratch_planes_decode(column->rank->scheduler, column->channels.decode, from, to);
}

void drs_move_kept_planes(drs_column *column, drs_channel *channel, drs_plane_ring to, drs_plane_ring from,
                          drs_planes kept)
{
    if (drs_planes_is_empty(kept))
        return;
    const drs_sizes *sizes = &column->plan->sizes;
    const drs_tier to_tier = to.area->tier, from_tier = from.area->tier;
    const bool uses_disk = to_tier == DRS_TIER_DISK || from_tier == DRS_TIER_DISK;
    const bool needs_staging = uses_disk && to_tier != DRS_TIER_HOST && from_tier != DRS_TIER_HOST;
    const int64_t most_bytes =
        drs_max((uses_disk ? sizes->chunk_bytes : COPY_BYTES) / to.plane_bytes, 1) * to.plane_bytes;
    while (!drs_planes_is_empty(kept)) {
        drs_slice target = drs_ring_slice(&to, kept), source = drs_ring_slice(&from, kept);
        target.bytes = source.bytes = drs_min(drs_min(target.bytes, source.bytes), most_bytes);
        if (needs_staging) {
            drs_area *pool = drs_column_pool(column, from_tier == DRS_TIER_DISK ? DRS_USE_INBOUND : DRS_USE_OUTBOUND);
            const drs_slice staging = drs_area_take(pool, source.bytes, sizes->alignment);
            drs_move_slice(column, channel, staging, source);
            source = staging;
        }
        drs_move_slice(column, channel, target, source);
        kept.low += target.bytes / to.plane_bytes;
    }
}

void drs_move_planes(drs_column *column, drs_channel *channel, int field, drs_plane_ring to, drs_plane_ring from,
                     drs_planes planes)
{
    drs_move_kept_planes(column, channel, to, from, drs_column_kept(column, field, planes));
}

/* A column that is its own neighbour along z finds the margin that its sweep begins with in its home. */
static drs_plane_ring source_of(const drs_column *column, int field, drs_planes *planes)
{
    if (planes->low >= 0 || !drs_plan_wraps_margin(column->plan, &column->problem->fields[field]))
        return drs_column_keeper(column, field, planes);
    const int64_t size = column->problem->grid.size[2], image = drs_wrap(planes->low, size) - planes->low;
    drs_planes there = {planes->low + image, drs_min(planes->high + image, size)};
    drs_plane_ring ring = drs_column_keeper(column, field, &there);
    ring.shift += drs_column_kept(column, field, there).low - drs_column_kept(column, field, *planes).low;
    planes->high = there.high - image;
    return ring;
}

static void move_up(drs_column *column, int field, drs_plane_ring other, drs_planes planes, bool homeward)
{
    for (drs_planes part = planes; part.low < planes.high; part = (drs_planes){part.high, planes.high}) {
        const drs_plane_ring keeper =
            homeward ? drs_column_keeper(column, field, &part) : source_of(column, field, &part);
        drs_move_planes(column, NULL, field, homeward ? keeper : other, homeward ? other : keeper, part);
    }
}

/* In the order of the sweep, so that one slab can follow another. */
static void move_home(drs_column *column, int field, drs_plane_ring other, drs_planes planes, bool homeward)
{
    const int64_t chunk =
        column->descends ? drs_max(COPY_BYTES / drs_column_plane_bytes(column, field), 1) : INT64_MAX / 2;
    for (; planes.low < planes.high; planes.high -= chunk)
        move_up(column, field, other, (drs_planes){drs_max(planes.high - chunk, planes.low), planes.high}, homeward);
}

void drs_move_from_home(drs_column *column, int field, drs_plane_ring to, drs_planes planes)
{
    move_home(column, field, to, planes, false);
}

void drs_move_to_home(drs_column *column, int field, drs_plane_ring from, drs_planes planes)
{
    move_home(column, field, from, planes, true);
}

drs_plane_ring drs_take_staging(drs_column *column, drs_use pool, int field, drs_planes planes)
{
    const drs_planes kept = drs_column_kept(column, field, planes);
    const int64_t count = kept.high - kept.low, plane_bytes = drs_column_plane_bytes(column, field);
    if (count == 0)
        return (drs_plane_ring){0};
    const drs_slice slice =
        drs_area_take(drs_column_pool(column, pool), count * plane_bytes, column->plan->sizes.alignment);
    return (drs_plane_ring){slice.area, slice.offset, plane_bytes, count, -kept.low};
}
