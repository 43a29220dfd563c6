/* How a run with [backward] gets its forward fields again, last step first. Nothing here touches the hardware.
 *
 * What is saved forms a stack. A state is all the forward fields, and steps are taken again from there, by Griewank's
 * binomial schedule. The room above the latest state holds frames, which are only the fields that are read on the way
 * back. So the fewer states are on the stack, the more steps are served by one pass.
 *
 *     state 0 | state 1, of step 0 | state 2 | ... | state k | frame | frame | ...
 *     `-- on slower tiers, being used least --' `-------- on the top tier --------'
 *
 * State 0 is that of the last step. It is kept only if it has to be put back in the end.
 *
 * Streamed fields cross a slow link in every backward step anyway. So in place of frames, that step's sweep may have a
 * lead: it takes some forward steps first, and drops their results. */
#ifndef DRS_PLAN_HISTORY_HISTORY_H
#define DRS_PLAN_HISTORY_HISTORY_H

#include "plan/plan.h"

typedef struct {
    int64_t room_bytes;
    int64_t state_bytes, frame_bytes;
    int64_t free_frames;       /* that take no room if they follow a state on this tier step by step */
    double state_s, frame_s;   /* to save or restore one */
    double reserve_s_per_byte; /* once */
} drs_history_tier;

typedef struct {
    int64_t steps;
    bool keeps_end;
    int64_t state_fields, frame_fields;
    drs_history_tier tiers[DRS_TIERS];
    int64_t most_bytes;      /* on all of them together */
    int64_t most_lead_steps; /* 0 unless the fields are streamed */
    double step_s, call_s;   /* steps in a row share one call */
} drs_history_needs;

typedef struct {
    drs_history_needs needs;
    drs_tier top;
    int64_t slow_states[DRS_TIERS]; /* of the tiers below it */
    int64_t bytes[DRS_TIERS];
    int64_t states;                 /* the most at once, without that of the last step */
    int64_t lead_steps;             /* the most; 0 if it has frames */
    double repeated_steps, extra_s; /* predicted; the latter for those steps and for all copies */
} drs_history_plan;

/* The quickest plan. It has no states if there is no room for one, or no need of any. */
drs_history_plan drs_history_choose(const drs_history_needs *needs);

/* How many fit above that many states, or the steps of a lead, which serve as well. */
int64_t drs_history_frames(const drs_history_plan *plan, int64_t states);
/* With that many on the stack, and `distance` steps from the latest to the step that is wanted: after how many of those
 * to save another state, or 0 for none. */
int64_t drs_history_next_state(const drs_history_plan *plan, int64_t states, int64_t distance);

/* Each tier numbers its copies of single fields from 0. */
typedef struct {
    drs_tier tier;
    int64_t first_copy;
} drs_history_place;

drs_history_place drs_history_state_place(const drs_history_plan *plan, int64_t state);
drs_history_place drs_history_frame_place(const drs_history_plan *plan, int64_t states, int64_t frame);
/* The most that the tier holds at once. */
int64_t drs_history_copies(const drs_history_plan *plan, drs_tier tier);

#endif
