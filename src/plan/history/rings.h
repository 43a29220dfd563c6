/* What a history takes on the devices, where it holds on to the rings of resident fields and copies nothing. Rings of
 * one size stand in for each other. */
#ifndef DRS_PLAN_HISTORY_RINGS_H
#define DRS_PLAN_HISTORY_RINGS_H

#include "plan/history/history.h"

/* With the gap to the next. */
static inline int64_t drs_history_ring_stride(int64_t ring_bytes)
{
    return drs_round_up(ring_bytes, DRS_DEVICE_ALIGNMENT) + DRS_RING_STAGGER_BYTES;
}

/* The bytes of a state and of a frame, on each device. */
drs_history_tier drs_history_ring_sizes(const drs_problem *problem, const drs_plan *plan);

/* By field, how many rings of its size to get for that many bytes. Release with free(). */
int64_t *drs_history_ring_counts(const drs_problem *problem, const drs_plan *plan, int64_t bytes);

#endif
