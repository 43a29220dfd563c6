#include "sweep/planes.h"

#include "sweep/parcels.h"

enum {
    /* Copies run at full speed, and an upload can follow a download closely round a ring. */
    COPY_BYTES = 32 << 20
};

static drs_task_lane *lane_between(drs_sweep *sweep, const drs_column *column, drs_task_lane *lane, drs_tier to,
                                   drs_tier from)
{
    if (from == DRS_TIER_DISK)
        return column->lanes.read;
    if (to == DRS_TIER_DISK)
        return column->lanes.write;
    if (to == DRS_TIER_HOST && from == DRS_TIER_HOST)
        return sweep->host_copies;
    if (lane)
        return lane;
    return to == DRS_TIER_DEVICE ? column->lanes.upload : column->lanes.download;
}

void drs_move_slice(drs_sweep *sweep, drs_column *column, drs_task_lane *lane, drs_slice to, drs_slice from)
{
    drs_traffic *traffic = &sweep->traffic;
    const drs_tier to_tier = to.area->tier, from_tier = from.area->tier;
    if (from_tier == DRS_TIER_DISK)
        traffic->disk_read += drs_slice_trimmed(from).bytes;
    else if (to_tier == DRS_TIER_DISK)
        traffic->disk_written += drs_slice_trimmed(to).bytes;
    else if (to_tier != from_tier)
        *(to_tier == DRS_TIER_DEVICE ? &traffic->to_device : &traffic->from_device) += to.bytes;
    if (to_tier == DRS_TIER_DISK)
        drs_parcels_seal(sweep->scheduler, column->lanes.seal, to, from);
    drs_scheduler_copy(sweep->scheduler, lane_between(sweep, column, lane, to_tier, from_tier), to, from);
    if (from_tier == DRS_TIER_DISK)
        drs_parcels_open(sweep->scheduler, column->lanes.verify, from, to);
}

void drs_move_planes(drs_sweep *sweep, drs_column *column, drs_task_lane *lane, drs_plane_ring to, drs_plane_ring from,
                     drs_planes planes)
{
    const drs_buffers *buffers = &sweep->plan.buffers;
    const drs_tier to_tier = to.area->tier, from_tier = from.area->tier;
    const bool uses_disk = to_tier == DRS_TIER_DISK || from_tier == DRS_TIER_DISK;
    const bool staged = uses_disk && to_tier != DRS_TIER_HOST && from_tier != DRS_TIER_HOST;
    const int64_t most_bytes =
        drs_max((uses_disk ? buffers->chunk_bytes : COPY_BYTES) / to.plane_bytes, 1) * to.plane_bytes;
    while (!drs_planes_is_empty(planes)) {
        drs_slice target = drs_ring_slice(&to, planes), source = drs_ring_slice(&from, planes);
        target.bytes = source.bytes = drs_min(drs_min(target.bytes, source.bytes), most_bytes);
        if (staged) {
            drs_area *pool = from_tier == DRS_TIER_DISK ? column->inbound : column->outbound;
            const drs_slice staging = drs_area_take(pool, source.bytes, buffers->alignment);
            drs_move_slice(sweep, column, lane, staging, source);
            source = staging;
        }
        drs_move_slice(sweep, column, lane, target, source);
        planes.low += target.bytes / to.plane_bytes;
    }
}

static void move_home(drs_sweep *sweep, drs_column *column, int field, drs_plane_ring other, drs_planes planes,
                      bool homeward)
{
    for (drs_planes part = planes; part.low < planes.high; part = (drs_planes){part.high, planes.high}) {
        const drs_plane_ring keeper = drs_column_keeper(column, field, &part);
        drs_move_planes(sweep, column, NULL, homeward ? keeper : other, homeward ? other : keeper, part);
    }
}

void drs_move_from_home(drs_sweep *sweep, drs_column *column, int field, drs_plane_ring to, drs_planes planes)
{
    move_home(sweep, column, field, to, planes, false);
}

void drs_move_to_home(drs_sweep *sweep, drs_column *column, int field, drs_plane_ring from, drs_planes planes)
{
    move_home(sweep, column, field, from, planes, true);
}
