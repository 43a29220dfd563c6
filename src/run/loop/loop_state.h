/* What only the time loop needs of a run. */
#ifndef DRS_RUN_LOOP_LOOP_STATE_H
#define DRS_RUN_LOOP_LOOP_STATE_H

#include "plan/history/cursor.h"
#include "run/loop/pace.h"
#include "run/loop/samples.h"
#include "run/state.h"

typedef struct drs_loop {
    drs_backlog *backlog;
    drs_sample_table *samples;
    drs_snapshot *checkpoint; /* filled at the run's step, and waiting for the records that must precede it */
    double checkpoint_since_s;

    int64_t segment_end;
    int64_t checked_steps;     /* of this job, when its fields were last checked for an instability */
    int64_t *first_not_finite; /* for each output, the first step of a streamed segment with such a value */

    bool has_answered_request;
    bool wants_return;   /* this rank's watcher has asked for the end of this call */
    double watched_at_s; /* by drs_clock_s */

    /* With [backward]. The engine may have been taken into the next step, to save a state there. */
    drs_history_cursor history;
    int64_t iterations_done;
    double turned_at_s; /* by drs_clock_s, or 0 on the way out */

    drs_pace pace;
    double now_s;       /* since the run was created, as last agreed */
    double segments_s;  /* in those that took steps */
    double preparing_s; /* that segments spent on compiling and loading kernels */
} drs_loop;

#endif
