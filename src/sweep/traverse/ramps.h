/* Thick slabs for the two ends of a round with parked carries.
 *
 * Each slab takes the host's carries over PCIe and back. In the middle of a round the disk hides that, and thin slabs
 * leave the most memory for carries. At its ends the disk has nothing to do, but only some levels have carries. A slab
 * there gains or loses planes as it walks, half as fast as carries fall free or are made. So its ring borrows the
 * device's slots from level to level (column/slots.h), and a few slabs do for each ramp:
 *
 *     last level  |\    \ \ \ \ \ \     \     |
 *                 |  \    \ \ \ \ \ \     \   |
 *     level 0     |    \    \ \ \ \ \ \     \ |      the way of the sweep ->
 *
 * Slabs count along that way. */
#ifndef DRS_SWEEP_TRAVERSE_RAMPS_H
#define DRS_SWEEP_TRAVERSE_RAMPS_H

#include "sweep/state.h"

/* The one that begins there. It is the same for all columns. */
drs_planes drs_ramps_slab(const drs_sweep *sweep, const drs_column *column, int64_t low);

/* Whether that one may be thick. */
bool drs_ramps_begin_at(const drs_sweep *sweep, const drs_column *column, int64_t low);

/* These resize the rings: before a part of the slab arrives, before the launch that reads a level, and before a part
 * leaves. */
void drs_ramps_fit_arrival(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes part);
void drs_ramps_fit_launch(const drs_sweep *sweep, drs_column *column, drs_planes slab, const drs_level *source);
void drs_ramps_fit_departure(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes part);

#endif
