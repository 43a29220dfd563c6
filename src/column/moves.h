/* Moves whole planes between device, host and disk. */
#ifndef DRS_COLUMN_MOVES_H
#define DRS_COLUMN_MOVES_H

#include "column/buffers.h"

/* Goes in chunks, through the column's staging where it must. A copy that involves the device takes `channel`, or the
 * column's channel for uploads or downloads if that is NULL. */
void drs_move_planes(drs_column *column, drs_channel *channel, int field, drs_plane_ring to, drs_plane_ring from,
                     drs_planes planes);

/* The same for planes as their field counts them. */
void drs_move_kept_planes(drs_column *column, drs_channel *channel, drs_plane_ring to, drs_plane_ring from,
                          drs_planes kept);

/* The same from and to a field's home and margins. */
void drs_move_from_home(drs_column *column, int field, drs_plane_ring to, drs_planes planes);
void drs_move_to_home(drs_column *column, int field, drs_plane_ring from, drs_planes planes);

/* The same for bytes, between two tiers that reach each other. What goes to disk is spoilt in memory. */
void drs_move_slice(drs_column *column, drs_channel *channel, drs_slice to, drs_slice from);

/* Staging for these planes of a field, from one of the column's pools. It has no area if the field keeps none. */
drs_plane_ring drs_take_staging(drs_column *column, drs_use pool, int field, drs_planes planes);

#endif
