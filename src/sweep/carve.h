/* Cuts a column's memory and scratch into its areas. plan/buffers.c has counted the same bytes, alignment included. */
#ifndef DRS_SWEEP_CARVE_H
#define DRS_SWEEP_CARVE_H

#include "sweep/column.h"

/* The column has its device and host memory. */
void drs_carve_areas(drs_column *column, int64_t scratch_offset);

/* What a column's home takes in the disk tier. It needs only its problem, plan and place. */
int64_t drs_carve_scratch_bytes(const drs_column *column);

/* Gives each slot its first ring, so that the home lies in the first resident_bytes of the device's memory. */
void drs_carve_reset_slots(drs_column *column);

#endif
