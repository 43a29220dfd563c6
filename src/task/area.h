/* Tracked buffers, wherever they lie, and two ways to use one: as a ring of planes, or as a pool of staging space. */
#ifndef DRS_TASK_AREA_H
#define DRS_TASK_AREA_H

#include "base/box.h"
#include "plan/plan.h"
#include "task/tracker.h"

#include <assert.h>

/* The rows of a plane that scratch keeps: see column/scratch_planes.h. Without rows, it keeps the plane as it is. */
typedef struct {
    int64_t rows, row_bytes;
    int64_t first_byte, pitch_bytes; /* in memory */
    int64_t plane_bytes;             /* on scratch */
} drs_trim;

typedef struct drs_area {
    drs_tier tier;
    char *data; /* in device or pinned host memory */
    int64_t bytes;
    int64_t cursor;  /* as a pool */
    int64_t sharers; /* as a ring: its users, less one (column/held.h) */
    drs_tracker tracker;

    /* On disk. Slices count the bytes that the planes have in memory. */
    int64_t disk_offset, plane_bytes;
    drs_trim trim;
    struct drs_area *checksums; /* a uint32_t for each plane */
} drs_area;

typedef struct {
    drs_area *area;
    int64_t offset, bytes;
} drs_slice;

static inline char *drs_slice_data(drs_slice slice)
{
    return slice.area->data + slice.offset;
}

/* Where whole planes really lie on disk, from the area's disk_offset on. */
static inline drs_slice drs_slice_trimmed(drs_slice planes)
{
    const int64_t whole = planes.area->plane_bytes, trimmed = planes.area->trim.plane_bytes;
    return (drs_slice){planes.area, planes.offset / whole * trimmed, planes.bytes / whole * trimmed};
}

/* The next bytes of a pool, which goes round. The tracker makes a new user wait for the last; the program must be done
 * with a slice before it takes another from the same pool. */
static inline drs_slice drs_area_take(drs_area *area, int64_t bytes, int64_t alignment)
{
    assert(bytes <= area->bytes);
    const int64_t offset = area->cursor + bytes <= area->bytes ? area->cursor : 0;
    area->cursor = drs_round_up(offset + bytes, alignment);
    return (drs_slice){area, offset, bytes};
}

/* Planes low <= z < high. */
typedef struct {
    int64_t low, high;
} drs_planes;

static inline drs_planes drs_planes_of(const drs_box *box)
{
    return (drs_planes){box->low[2], box->high[2]};
}

static inline drs_planes drs_planes_clip(drs_planes planes, drs_planes limits)
{
    return (drs_planes){drs_max(planes.low, limits.low), drs_min(planes.high, limits.high)};
}

static inline bool drs_planes_is_empty(drs_planes planes)
{
    return planes.high <= planes.low;
}

static inline drs_box drs_box_with_planes(drs_box box, drs_planes planes)
{
    box.low[2] = planes.low;
    box.high[2] = planes.high;
    return box;
}

/* Plane z lies at offset + wrap(z + shift, planes) * plane_bytes. */
typedef struct {
    drs_area *area;
    int64_t offset, plane_bytes, planes, shift;
} drs_plane_ring;

/* As many of the planes as lie together, from the first. */
static inline drs_slice drs_ring_slice(const drs_plane_ring *ring, drs_planes planes)
{
    const int64_t first = drs_wrap(planes.low + ring->shift, ring->planes);
    const int64_t count = drs_min(planes.high - planes.low, ring->planes - first);
    return (drs_slice){ring->area, ring->offset + first * ring->plane_bytes, count * ring->plane_bytes};
}

#endif
