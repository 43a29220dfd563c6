/* For sweeps that are longer than the rings could trail: only a slab stays in them, and walks down as it is advanced.
 * Each level's carry is parked when it is made and fetched by the next slab. Coefficients come from a window in host
 * memory, as the slab walks. */
#ifndef DRS_SWEEP_CARRIES_H
#define DRS_SWEEP_CARRIES_H

#include "sweep/state.h"

/* In both, `slab` is the planes that level 0 gains, before they are clipped. */
void drs_carries_fetch(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab);
void drs_carries_park(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab);

drs_plane_ring drs_carries_window(const drs_column *column, int field);

/* Leaves the finished slab in the idle rings, and makes those that were idle ready for a slab that starts at `next`. */
void drs_carries_switch_rings(drs_column *column, const drs_levels *levels, drs_planes slab, int64_t next);

#endif
