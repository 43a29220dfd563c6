/* A column's buffers, and where the planes of its fields lie in them.
 *
 * Rings count the planes that their field keeps (kernel/layout.h). Calls that take a field take planes of the grid. */
#ifndef DRS_COLUMN_BUFFERS_H
#define DRS_COLUMN_BUFFERS_H

#include "column/column.h"

/* Where a field is during a sweep. */
typedef struct {
    int ring;   /* in the column's rings, as they were when the sweep began */
    int slides; /* how many gaps it has moved, against the way of the sweep */
} drs_place;

/* The ring that a launch writes in place of the field's first one, if that is shared. */
static inline int drs_stand_in_ring(int field_count, int field)
{
    return 3 * field_count + field;
}

/* The column has its device and host memory. */
void drs_column_cut_buffers(drs_column *column, int64_t scratch_offset);
void drs_column_release_buffers(drs_column *column);

/* Gives each field its first ring again, which for a resident one is the buffer that loading leaves alone, and the
 * column the way of its first sweep. */
void drs_column_reset_rings(drs_column *column);

/* Of an updated field's ring, where carries are parked. */
int64_t drs_column_ring_planes(const drs_column *column, int field);

drs_area *drs_column_pool(const drs_column *column, drs_use use);

/* One of a field's buffers, with the first plane that it keeps from `first_plane` on at its start. It has no area if
 * the plan has no such buffer. */
drs_plane_ring drs_column_buffer(const drs_column *column, drs_use use, int field, int64_t first_plane);

/* `places` has one for each field, or is NULL for where they are between sweeps. */
drs_plane_ring drs_column_ring(const drs_column *column, const drs_place *places, int field);
/* Makes that the field's ring at that place. */
void drs_column_set_ring(drs_column *column, drs_place place, int field, drs_plane_ring ring);
/* What kernels are told: `rings` gets one for each field. */
void drs_column_kernel_rings(const drs_column *column, const drs_place *places, drs_field_ring *rings);
drs_field_ring drs_kernel_ring(const drs_plane_ring *ring);

/* Makes `places` those that fields have between sweeps, and `spares` those of their spare rings. */
void drs_column_settle(drs_column *column, const drs_place *places, const drs_place *spares);

/* The planes of the home, which take in the margins unless those are apart in host memory. */
drs_planes drs_column_home_planes(const drs_column *column);
drs_plane_ring drs_column_home(const drs_column *column, int field);
/* The home, the slots or the margin that has the first of the planes, which are cut to those that it has. */
drs_plane_ring drs_column_keeper(const drs_column *column, int field, drs_planes *planes);

int64_t drs_column_plane_bytes(const drs_column *column, int field);
drs_planes drs_column_kept(const drs_column *column, int field, drs_planes planes);

/* Turns planes of the grid into planes that count up along the way of the column's sweep, or back. */
static inline drs_planes drs_column_along(const drs_column *column, drs_planes planes)
{
    return column->descends ? (drs_planes){-planes.high, -planes.low} : planes;
}

static inline drs_planes drs_column_own_along(const drs_column *column)
{
    return drs_column_along(column, drs_planes_of(&column->site.owned));
}

/* Declares that the last task touches these planes of a field. */
void drs_column_touch(const drs_column *column, int field, drs_plane_ring ring, drs_planes planes, drs_access access);

#endif
