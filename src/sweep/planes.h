/* Moves whole planes between device, host and disk. */
#ifndef DRS_SWEEP_PLANES_H
#define DRS_SWEEP_PLANES_H

#include "sweep/state.h"

/* Goes in chunks, through the column's staging where it must. A copy that involves the device takes `lane`, or the
 * column's lane for uploads or downloads if that is NULL. */
void drs_move_planes(drs_sweep *sweep, drs_column *column, drs_task_lane *lane, drs_plane_ring to, drs_plane_ring from,
                     drs_planes planes);

/* The same from and to a field's home and margins. */
void drs_move_from_home(drs_sweep *sweep, drs_column *column, int field, drs_plane_ring to, drs_planes planes);
void drs_move_to_home(drs_sweep *sweep, drs_column *column, int field, drs_plane_ring from, drs_planes planes);

/* The same for bytes, between two tiers that reach each other. What goes to disk is spoilt in memory. */
void drs_move_slice(drs_sweep *sweep, drs_column *column, drs_task_lane *lane, drs_slice to, drs_slice from);

#endif
