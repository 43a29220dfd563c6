/* Walks through the schedule of a history, one action at a time. */
#ifndef DRS_PLAN_HISTORY_CURSOR_H
#define DRS_PLAN_HISTORY_CURSOR_H

#include "plan/history/history.h"

typedef enum {
    DRS_HISTORY_ADVANCE, /* from `step` to the cursor's `at` */
    DRS_HISTORY_SAVE,
    DRS_HISTORY_RESTORE,   /* then the copies above it on the stack are no longer needed */
    DRS_HISTORY_STEP_BACK, /* with a lead from the cursor's `at`, if that is earlier */
    DRS_HISTORY_DONE
} drs_history_verb;

typedef struct {
    drs_history_verb verb;
    int64_t step;
    drs_history_place place;
    bool is_state; /* else a frame */
    bool is_whole; /* else only the fields of a frame are needed */
} drs_history_action;

typedef struct {
    const drs_history_plan *plan;
    int64_t at;           /* the step of the fields that a frame has */
    int64_t wanted, last; /* the next backward step, and the last */
    int64_t *state_steps, state_count;
    int64_t first_frame_step, frame_count;
    bool has_seen_end, has_restored_end;
} drs_history_cursor;

/* The forward run is at step 0. It goes to its last step, and the steps from `first` down to `last` are then served. */
drs_history_cursor drs_history_begin(const drs_history_plan *plan, int64_t first, int64_t last);
/* The cursor moves as if the action were done. */
drs_history_action drs_history_next(drs_history_cursor *cursor);
/* Once it is done, and if it has states: back to step 0. */
drs_history_action drs_history_rewind(drs_history_cursor *cursor);
void drs_history_release(drs_history_cursor *cursor);

#endif
