/* Readies planes in host memory for scratch, and for use after it: trims them to the cells that are kept there, and
 * catches scratch space that gives back other bytes than it was given.
 *
 *     in memory    | . a a . . b b . | . c c . . d d . |      . halo or padding
 *     on scratch   | a a b b | c c d d |
 *
 * Planes are trimmed and spread out again in place. */
#ifndef DRS_SWEEP_PARCELS_H
#define DRS_SWEEP_PARCELS_H

#include "sweep/scheduler.h"

/* Comes before the write, and may spoil the copy in memory. */
void drs_parcels_seal(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory);

/* Comes after the read, and fails unless the planes are those that were sealed. Later readers of the copy wait. */
void drs_parcels_open(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory);

#endif
