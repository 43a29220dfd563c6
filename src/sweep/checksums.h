/* Catches scratch space that gives back other bytes than it was given.  */
#ifndef DRS_SWEEP_CHECKSUMS_H
#define DRS_SWEEP_CHECKSUMS_H

#include "sweep/scheduler.h"

/* Remembers the planes that are being written, from their copy in memory. */
void drs_checksums_seal(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory);

/* Fails unless the planes that were just read are those. Later readers of the copy wait for the verdict. */
void drs_checksums_verify(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory);

#endif
