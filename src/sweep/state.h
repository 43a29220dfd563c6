/* What the files of this module share. They add tasks to the scheduler; see task/scheduler.h for what that means. */
#ifndef DRS_SWEEP_STATE_H
#define DRS_SWEEP_STATE_H

#include "exchange/exchange.h"
#include "exchange/stretch.h"
#include "spectrum/transform.h"
#include "sweep/access/deferred.h"
#include "sweep/access/parts.h"
#include "sweep/levels.h"

#include <string.h>

/* Where a NaN or an infinity was flagged. */
typedef struct {
    drs_column *column; /* NULL if none was */
    int field;
    drs_plane_ring ring;
    drs_planes planes;
    bool is_sought; /* more of the flagged planes are still to be looked through */
    int64_t after_step, by_step;
    bool has_cell;
    int64_t cell[DRS_AXES];
} drs_blow_up;

typedef struct drs_traversal drs_traversal;

struct drs_sweep {
    drs_comm *comm;
    const drs_problem *problem;
    drs_plan plan;
    drs_demands demands;
    drs_buffer_table table;
    const drs_traversal *traversal;

    drs_rank rank;
    drs_column *columns;     /* the rank's own, without those that have no cells */
    drs_exchange *exchanges; /* by column */
    int column_count;
    bool connected; /* they have imported the memory of other ranks */
    drs_scratch *scratch;
    drs_channel *sink, *caller, *checks;
    drs_deferred deferred;
    drs_part_cache parts;
    drs_transform *transform; /* NULL without spectra */
    drs_depth *fresh;         /* by field: see drs_levels_reuse_copies */

    /* During a call. */
    const drs_advance *advance; /* NULL while fields are loaded, stored or fetched */
    drs_levels levels;
    int64_t unsampled_step; /* that was reached by no launch, and whose probes are wanted; or -1 */
    int64_t checked_step;   /* the last at which the fields will have been checked */
    drs_blow_up blow_up;

    drs_stretch stretch;
    drs_timeline timeline;
    drs_traffic traffic; /* of sweeps and spectra; the rank's also has that of loads and boxes */
    double compiling_s, running_s, output_s, spectra_s, disk_busy_s;
};

/* Adds what the rank has moved since its traffic was `before`. */
void drs_sweep_count_traffic(drs_sweep *sweep, const drs_traffic *before);

/* For all that change fields between sweeps. */
static inline void drs_sweep_forget_halos(drs_sweep *sweep)
{
    memset(sweep->fresh, 0, (size_t)sweep->problem->field_count * sizeof *sweep->fresh);
}

#endif
