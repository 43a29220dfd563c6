/* Carries out a plan. It owns the fields, wherever they live; values come and go by callback.
 *
 * Calls marked collective succeed on every rank or on none, with the same message. After a failure, only
 * drs_sweep_statistics, drs_sweep_write_trace and drs_sweep_destroy may be called. */
#ifndef DRS_SWEEP_SWEEP_H
#define DRS_SWEEP_SWEEP_H

#include "comm/comm.h"
#include "device/lane.h"
#include "model/sections/reduced.h"
#include "plan/plan.h"
#include "task/timeline.h"

typedef struct drs_sweep drs_sweep;

/* All that this points to must outlive the sweep, except the plan. */
typedef struct {
    drs_comm *comm;
    const drs_problem *problem;
    const drs_plan *plan;
    drs_device *const *devices;
    const char *emit_folder; /* or NULL */
    bool keep_trace;
} drs_sweep_setup;

/* Collective. Sets the devices' budgets, and reserves all memory and scratch space. */
drs_status drs_sweep_create(const drs_sweep_setup *setup, drs_sweep **out, drs_error *err);
/* Collective. */
void drs_sweep_destroy(drs_sweep *sweep);

/* Fills `values` with a box of a field, packed, in the field's element type. The box is inside the grid. It is called
 * on the calling thread, any number of times on each rank, so it must not be collective. */
typedef drs_status drs_box_reader(void *context, int field, const drs_box *cells, void *values, drs_error *err);

typedef struct {
    void *context;
    drs_box_reader *read_input; /* for fields with an `input`; boxes may overlap */
    /* NULL to start from the initial values. Else it gives the updated fields: each cell once, on one rank. */
    drs_box_reader *read_state;
} drs_field_reader;

/* Collective. Gives every stored field its values. Initial values that are not finite give DRS_NOT_FINITE.
 * It may be called again between advances, and starts the figures anew. */
drs_status drs_sweep_load(drs_sweep *sweep, const drs_field_reader *loader, drs_error *err);

/* Collective. Overwrites the cells that this rank owns of a box of an updated field, with values in its element type.
 * Ranks may name different boxes. */
drs_status drs_sweep_store(drs_sweep *sweep, int field, const drs_box *cells, const void *values, drs_error *err);
/* Collective. The other way, for any stored field: each rank gets the cells of the box that it owns, and its other
 * values are left alone. */
drs_status drs_sweep_fetch(drs_sweep *sweep, int field, const drs_box *cells, void *values, drs_error *err);

/* Collective. Reserves room on the devices for copies of forward fields, once: see plan/history/rings.h. The fields
 * must be resident. */
drs_status drs_sweep_reserve_copies(drs_sweep *sweep, int64_t copies, int64_t bytes, drs_error *err);
/* These three move no values, and all ranks call them alike. The first saves a field as the copy with that number, or
 * restores it from there. A field may only be stored to after it has been discarded, which leaves it any values. */
void drs_sweep_copy(drs_sweep *sweep, int field, int64_t copy, bool restores);
void drs_sweep_drop_copies(drs_sweep *sweep, int64_t first);
void drs_sweep_discard(drs_sweep *sweep, int field);
/* Collective. Takes the traces of the backward sources from the problem again. */
drs_status drs_sweep_renew_residuals(drs_sweep *sweep, drs_error *err);

typedef struct {
    int64_t step;
    const drs_view *view; /* the problem's state, or the view of an output or of the monitors */
    drs_tally *tallies;   /* of the monitors or a condition, by result: this rank's values are merged into them */
    /* Of an output with `sum` or `mean`. No other points are wanted. If its view is reduced, this rank's values are
     * added to it. Else they go to take_piece, and never late. */
    drs_reduced_piece *piece;
    void *sink; /* for take_piece */
    /* Its sink wants no points outside the boxes of model/lower/confined.h. A piece may then have only some results,
     * which the observation that comes with it lists. */
    bool is_confined;
    const drs_view *part; /* NULL for all */
    const int *part_results;
    bool is_for_transform; /* the sweep's own: its values are kept, and go to no sink */
} drs_observation;

/* `points` is a box of the region's point numbers, and `values` holds reals, packed, one result after another. Each
 * point comes once, on one rank; pieces of different observations are interleaved. */
typedef drs_status drs_piece_sink(void *context, const drs_observation *observation, const drs_box *points,
                                  const void *values, drs_error *err);

/* The fields were finite at checked_step, and no longer at spoilt_step. All that was observed or sampled before the
 * latter is complete, and is what any other plan would have given. */
typedef struct {
    int64_t checked_step, spoilt_step;
} drs_soundness;

/* Between the two steps, a record is kept if its own values are finite. */
static inline bool drs_is_sound(drs_soundness soundness, int64_t step, bool is_finite)
{
    return step <= soundness.checked_step || (is_finite && step < soundness.spoilt_step);
}

/* Of a stage with a condition. */
typedef struct {
    int64_t runs, iterations;
    bool is_unmet; /* in some run, after the last iteration */
} drs_stage_record;

static inline void drs_stage_record_add(drs_stage_record *record, int64_t iterations, bool holds)
{
    *record = (drs_stage_record){record->runs + 1, record->iterations + iterations, record->is_unmet || !holds};
}

/* On the calling thread, some ten times a second, with the call's work so far in steps. */
typedef drs_status drs_progress_report(void *context, double steps_done, drs_error *err);

typedef struct drs_advance {
    int64_t first_step, steps; /* 0 steps only observe */
    /* Of stages without conditions: those of the first step that are done, and those to take after the last. */
    int64_t iterations_before, iterations_after;
    /* NULL, or for backward lines on streamed fields: forward steps to take first, in the same sweep. Their results
     * never go home, so the forward fields stay as they were. With the rest, at most drs_plan_most_launches. */
    const struct drs_advance *lead;
    const drs_observation *observations; /* the same on every rank, by step, from first_step to the last inclusive */
    int64_t observation_count;
    bool sample_first_step; /* else probes are sampled only after first_step */

    /* None of the callbacks may be collective. A failure abandons the call on every rank. */
    void *context;
    drs_piece_sink *take_piece; /* on one worker thread, and on the late writer */
    /* On the calling thread. `rows` holds row_count rows of probe_count reals, for steps first_row * probe_every
     * onwards; `probes` are numbers in problem->probes. Each sample comes once, on one rank. NULL for none. */
    drs_status (*take_samples)(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *err);
    drs_progress_report *progress; /* or NULL */

    drs_stage_record *stage_records; /* by stage, to be added to; or NULL */
    /* NULL to give up at a NaN at once. Else the call steps on to complete what came before it, and fills this in. */
    drs_soundness *soundness;
    /* NULL, or the one lane to which pieces may be left if there is memory to hold them. It then calls take_piece,
     * with a copy of the observation, after the call has succeeded and while later calls go on. */
    drs_lane *late_writer;
} drs_advance;

static inline bool drs_advance_only_observes(const drs_advance *advance)
{
    return advance->steps == 0 && advance->iterations_after == 0;
}

/* Collective. Takes any number of steps, in as many sweeps as the plan needs (see drs_plan_next_steps), and returns
 * when all callbacks are done, but for late pieces. A NaN or an infinity gives DRS_NOT_FINITE, with the field, a cell
 * and the steps. */
drs_status drs_sweep_advance(drs_sweep *sweep, const drs_advance *advance, drs_error *err);

typedef struct {
    const drs_output *output; /* a spectrum */
    int64_t step;             /* that the fields are at */
    double *sums;             /* by result and shell. This rank's share of |F|^2 is added, undivided */
    /* Without shells, this gets the reals of each point of the file once, on one rank and on any thread. */
    drs_status (*take_part)(void *sink, int result, const drs_box *points, const void *values, drs_error *err);
    void *sink;
    drs_progress_report *progress;
    void *context;
} drs_spectrum_request;

/* Collective. */
drs_status drs_sweep_transform(drs_sweep *sweep, const drs_spectrum_request *request, drs_error *err);

typedef struct {
    /* Time in drs_sweep_advance, of the slowest rank, in three parts. */
    double compiling_s, stepping_s, output_s;
    double spectra_s;                           /* of output_s */
    double device_busy_s, disk_busy_s;          /* means over devices and over ranks */
    double waited_s[DRS_WAIT_COUNT];            /* mean over devices */
    drs_traffic bytes;                          /* in drs_sweep_advance */
    int64_t peak_device_bytes, peak_host_bytes; /* of any one device and rank */
    int64_t exchange_steps;                     /* between exchanges of halos, lately; 0 without any */
    char note[256];                             /* empty, or a slower path that had to be taken, for people */
} drs_sweep_figures;

/* Collective. Totals so far. */
void drs_sweep_statistics(const drs_sweep *sweep, drs_sweep_figures *out);

/* Such as "uploads". */
const char *drs_wait_name(drs_wait wait);

/* Collective. Rank 0 writes the timeline of all ranks, for Perfetto. Needs keep_trace. */
drs_status drs_sweep_write_trace(drs_sweep *sweep, const char *path, drs_error *err);

#endif
