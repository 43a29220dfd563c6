/* What the files of this module share. They add tasks to the scheduler; see scheduler.h for what that means. */
#ifndef DRS_SWEEP_STATE_H
#define DRS_SWEEP_STATE_H

#include "sweep/held.h"
#include "sweep/stretch.h"

/* Where a NaN or an infinity was flagged. */
typedef struct {
    drs_column *column; /* NULL if none was */
    int field;
    drs_plane_ring ring;
    drs_planes planes;
    int64_t after_step, by_step;
    bool has_cell;
    int64_t cell[DRS_AXES];
} drs_blow_up;

struct drs_sweep {
    drs_comm *comm;
    const drs_problem *problem;
    drs_plan plan;
    drs_demands demands;
    drs_extents extents;

    drs_column *columns; /* the rank's own, without those that have no cells */
    int column_count;
    bool connected; /* they may have imported the memory of other ranks */
    drs_scratch *scratch;
    drs_host_usage host_usage;
    drs_device *workers; /* threads for the lanes below that need one */
    drs_scheduler *scheduler;
    drs_task_lane *sink, *host_copies, *caller, *checks;
    drs_held held;

    /* During a call. */
    const drs_advance *advance; /* NULL while fields are loaded, stored or fetched */
    drs_levels levels;
    int64_t checked_step; /* the last at which the fields will have been checked */
    drs_blow_up blow_up;

    drs_stretch stretch;
    drs_timeline timeline;
    drs_traffic traffic;
    double compiling_s, running_s, output_s, disk_busy_s;
};

#endif
