/* What exchanges take of the links and of a device, and how much of that the launches hide. */
#ifndef DRS_PLAN_COST_EXCHANGES_H
#define DRS_PLAN_COST_EXCHANGES_H

#include "plan/demands.h"

static const double drs_host_copy_bytes_per_s = 8e9; /* of one thread */

/* Adds them to the costs of a sketch, which has those of its launches. */
void drs_sketch_cost_exchanges(drs_sketch *sketch);

#endif
