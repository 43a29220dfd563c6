/* Cuts what a sweep exchanges down to what it reads, for each field and face. */
#ifndef DRS_SWEEP_NARROW_H
#define DRS_SWEEP_NARROW_H

#include "sweep/levels.h"

/* For levels that have their exchanges, margins and checks, and along the axes where the plan allows it. */
void drs_levels_narrow_copies(drs_levels *levels, const drs_demands *demands, const drs_plan *plan);

/* Spares a resident sweep's level 0 what is there already. `fresh` says, by field, how deep the halos and margins hold
 * the neighbours' values, before the sweep and then after it. To send ahead, the last level exchanges what level 0
 * needed, since the next sweep is likely to need the same. */
void drs_levels_reuse_copies(drs_levels *levels, int field_count, bool sends_ahead, drs_depth *fresh);

#endif
