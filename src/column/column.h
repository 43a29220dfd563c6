/* One device's share of the grid: its memory, cut by the plan's table of buffers, its channels and its kernels. */
#ifndef DRS_COLUMN_COLUMN_H
#define DRS_COLUMN_COLUMN_H

#include "base/memory.h"
#include "plan/memory/table.h"
#include "store/buffer.h"
#include "task/scheduler.h"

typedef struct {
    drs_channel *compute, *upload, *download;
    drs_channel *fetch, *park; /* carries, which must not queue behind a slab */
    drs_channel *pack, *unpack, *views;
    drs_channel *margins; /* on their way out. They wait for halos to arrive, and others must not queue behind them */
    drs_channel *pull;    /* from the GPUs of other ranks, beside what comes from the host */
    drs_channel *read, *decode, *encode, *write;
    drs_channel *receive, *receipts_in, *receipts_out;
} drs_column_channels;

/* What the columns of a rank share. */
typedef struct {
    const drs_buffer_table *table;
    drs_scheduler *scheduler;
    drs_device *workers; /* threads for the channels that need one */
    drs_channel *host_copies;
    drs_host_usage host_usage;
    drs_traffic traffic;
} drs_rank;

typedef struct {
    const drs_problem *problem;
    const drs_plan *plan;
    drs_rank *rank;
    drs_site site;
    bool descends; /* its sweeps go from the top down */
    drs_device *device;
    drs_kernels *kernels;                               /* for all but stages */
    drs_kernels *operation_kernels[DRS_MAX_OPERATIONS]; /* without stages, the same */
    drs_column_channels channels;
    drs_turn turn;

    char *device_memory;
    struct drs_held *held; /* or NULL */
    drs_buffer host_memory;
    bool pinned;
    drs_area *areas; /* by use and field: see buffers.h */
    /* The rings that fields are in between sweeps, then their spare ones, then their idle ones, then those that stand
     * in for shared ones. They change places. */
    drs_plane_ring *rings;
    int64_t gap_planes; /* that a launch moves a sliding field down its ring */

    /* With parked carries: see sweep/traverse/parked.c. */
    struct drs_slots *slots;
    int64_t ring_planes;     /* that updated fields have for now, beside the gap */
    int64_t windowed_planes; /* of coefficients: the first of the next sweep, that their windows still have */
} drs_column;

/* `column` has its problem, plan, rank, site and device. Its share of scratch starts at `scratch_offset`. */
drs_status drs_column_create(drs_column *column, int64_t scratch_offset, const char *emit_folder, drs_error *err);
/* Once the scheduler is gone. */
void drs_column_release(drs_column *column);

#endif
