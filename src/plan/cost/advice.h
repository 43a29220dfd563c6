/* Would a job do better with another number of ranks on a node, or with more disks or nodes? */
#ifndef DRS_PLAN_COST_ADVICE_H
#define DRS_PLAN_COST_ADVICE_H

#include "plan/plan.h"

#include <stdio.h>

/* Writes a line, if the nodes are alike and each has several GPUs. Plans the job again for each number. */
void drs_plan_put_ranks_per_node(FILE *out, const drs_problem *problem, const drs_plan *plan);

/* Writes a line, if the fields stream from disk: how much faster twice the disks or twice the nodes would be. */
void drs_plan_put_upgrades(FILE *out, const drs_problem *problem, const drs_plan *plan);

#endif
