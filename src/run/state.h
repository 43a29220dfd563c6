/* The inside of a drs_run, shared by the files of this folder. Apart from the callbacks, the times and what rank 0
 * alone records, it is the same on every rank. */
#ifndef DRS_RUN_STATE_H
#define DRS_RUN_STATE_H

#include "base/guard.h"
#include "base/memory.h"
#include "io/results.h"
#include "kernel/compile/compile.h"
#include "model/axes.h"
#include "plan/history/history.h"
#include "run/engine.h"
#include "run/start/hardware.h"
#include "run/start/origin.h"

enum {
    DRS_NO_STEP = -1
};

typedef enum {
    DRS_PHASE_EMPTY,
    DRS_PHASE_LOADED,
    DRS_PHASE_RUNNING,
    DRS_PHASE_OVER
} drs_phase;

typedef struct {
    const char **overrides;
    int override_count;
    const char *restart, *report, *trace, *emit;
    bool fresh, verify, keeps_rows;
    drs_caller caller;
} drs_options;

/* The latest step of each kind of record, or DRS_NO_STEP, so that none is made twice. */
typedef struct {
    int64_t *outputs;
    int64_t row, stop_test, samples, checkpoint;
} drs_recorded;

/* What the caller has written to the fields. Its first writes make the run's history its own. */
typedef struct {
    bool is_pending, has_branched;
    uint64_t checksum;
} drs_writes;

typedef struct {
    double created_at_s; /* by drs_clock_s */
    double setup_s;      /* from then to the first step */
    double files_s;      /* beginning files and waiting for them */
    struct {
        double repeating_s, backward_s, copying_s; /* by this rank's clock, without compiling */
        int64_t repeated_steps;
    } way_back;
    drs_compile_meter compiling;
    bool has_said_compiling;
} drs_run_times;

typedef struct {
    bool is_needed;
    uint64_t device, inode;
} drs_folder_id;

struct drs_run {
    drs_guard guard;
    bool is_in_call;
    drs_comm *comm;
    drs_arena arena;
    drs_options options;
    drs_folder_id folder; /* in which relative paths lie */
    drs_messenger messenger;
    struct {
        drs_watcher *function;
        void *context;
        drs_request request; /* the strongest that it has made on this rank */
        bool is_on_duty;     /* within drs_run_advance */
    } watcher;

    drs_phase phase;
    drs_status outcome; /* once it is over */
    drs_error failure;

    drs_problem *problem;
    drs_problem *whole_problem; /* that of the origin, once loading has succeeded */
    drs_origin origin;
    drs_hardware hardware;
    drs_plan plan;
    drs_history_plan history;        /* with [backward] */
    struct drs_copies_store *copies; /* of its fields; made and released with the engine */
    struct drs_resume *resume;       /* its checkpoints, or NULL */
    drs_engine engine;
    drs_engine verifier; /* the interpreter, for --verify */
    bool holds_fields, was_reset;
    drs_claim *checkpoint_claim; /* on rank 0, until the results take it over */
    drs_results *results;

    int64_t first_step, step;
    bool stop_met;
    bool gave_up; /* a stage's condition was not met in the last step */
    drs_stage_record stage_records[DRS_MAX_OPERATIONS];
    drs_recorded recorded;
    drs_writes writes;
    struct {
        double *values;
        int64_t step; /* of the values, or DRS_NO_STEP */
        bool stop_holds;
        bool ring_is_full; /* of the rows that are held: the recorder must catch up */
    } monitors;
    struct drs_loop *loop;       /* once the fields are loaded */
    struct drs_batches *batches; /* with [cases], in place of the engine, the results and the loop */
    drs_run_times times;
};

/* Marks the run as over, and returns `status`. */
static inline drs_status drs_run_close(drs_run *run, drs_status status, const drs_error *err)
{
    run->phase = DRS_PHASE_OVER;
    run->outcome = status;
    if (status != DRS_OK)
        run->failure = *err;
    return status;
}

static inline bool drs_run_ends_early(const drs_run *run)
{
    return run->stop_met || run->gave_up;
}

static inline bool drs_run_at_end(const drs_run *run)
{
    return drs_run_ends_early(run) || run->step == run->problem->steps;
}

static inline bool drs_run_has_nothing_to_do(const drs_run *run)
{
    return run->recorded.checkpoint == run->step && drs_run_at_end(run);
}

static inline int64_t drs_run_cells(const drs_run *run)
{
    return drs_grid_cells(&run->problem->grid);
}

static inline bool drs_run_is_interpreted(const drs_run *run)
{
    return run->hardware.backend == DRS_BACKEND_REFERENCE;
}

static inline double drs_run_gcells_per_second(const drs_run *run, const drs_sweep_figures *figures)
{
    const double updates = (double)drs_run_cells(run) * (double)(run->step - run->first_step);
    return figures->stepping_s > 0 ? updates / figures->stepping_s / 1e9 : 0;
}

#endif
